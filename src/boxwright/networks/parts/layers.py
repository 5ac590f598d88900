"""Convolution blocks shared by extractors, necks and heads."""

from torch import Tensor, nn
from torch.nn import functional


def enlarge(features: Tensor, like: Tensor) -> Tensor:
    """Nearest-neighbour resampling to another map's size."""
    return functional.interpolate(features, size=like.shape[2:])


def separable(before: int, after: int, kernel: int) -> nn.Sequential:
    """A depthwise convolution, then a pointwise one. Batch norm is expected to follow."""
    return nn.Sequential(
        nn.Conv2d(before, before, kernel, padding=kernel // 2, groups=before, bias=False),
        nn.Conv2d(before, after, 1, bias=False),
    )


def lite_conv(before: int, after: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """SSDLite's unit: pointwise for a kernel of 1, else depthwise; then batch norm and ReLU6."""
    groups = before if kernel > 1 else 1
    return nn.Sequential(
        nn.Conv2d(before, after, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(after, eps=1e-3, momentum=0.03),
        nn.ReLU6(inplace=True),
    )


def conv_norm(
    before: int, after: int, kernel: int, stride: int = 1, *, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    """A convolution that keeps the map's size at stride 1, and its batch norm."""
    padding = kernel // 2 * dilation
    conv = nn.Conv2d(before, after, kernel, stride, padding, dilation, groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after))


def norm_relu(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))

"""Convolution blocks shared by extractors, necks and heads."""

from torch import Tensor, nn
from torch.nn import functional


def enlarge(features: Tensor, like: Tensor) -> Tensor:
    """Nearest-neighbour resampling to another map's size."""
    return functional.interpolate(features, size=like.shape[2:])


def shrink(features: Tensor, like: Tensor) -> Tensor:
    """Average pooling to the size of the map at twice the stride, however that was rounded."""
    return enlarge(functional.avg_pool2d(features, 2), like)


def separable(before: int, after: int, kernel: int, stride: int = 1) -> nn.Sequential:
    """A depthwise convolution, then a pointwise one. Batch norm is expected to follow.

    With a stride, padding is expected to come before.
    """
    return nn.Sequential(
        nn.Conv2d(before, before, kernel, stride, kernel // 2 * (stride == 1), 1, before, False),
        nn.Conv2d(before, after, 1, bias=False),
    )


class SamePad(nn.Module):
    """TensorFlow's SAME padding for a 3×3 window at stride 2: an odd pixel goes last."""

    def forward(self, features: Tensor) -> Tensor:
        rows, columns = features.shape[2:]
        # With the value spelt out, the runtime folds the padding into the next layer.
        return functional.pad(features, (columns % 2, 1, rows % 2, 1), value=0.0)


def lite_conv(
    before: int,
    after: int,
    kernel: int,
    stride: int = 1,
    *,
    same: bool = False,
    depthwise: bool = True,
) -> nn.Sequential:
    """SSDLite's unit: pointwise for a kernel of 1, else depthwise; then batch norm and ReLU6."""
    groups = before if depthwise and kernel > 1 else 1
    pad = [SamePad()] if same and stride > 1 else []
    return nn.Sequential(
        *pad,
        nn.Conv2d(before, after, kernel, stride, 0 if pad else kernel // 2, 1, groups, bias=False),
        *norm_relu(after, lite=True),
    )


def conv_norm(
    before: int, after: int, kernel: int, stride: int = 1, *, dilation: int = 1, groups: int = 1
) -> nn.Sequential:
    """A convolution that keeps the map's size at stride 1, and its batch norm."""
    padding = kernel // 2 * dilation
    conv = nn.Conv2d(before, after, kernel, stride, padding, dilation, groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(after))


def norm_relu(channels: int, lite: bool = False) -> nn.Sequential:
    if lite:
        return nn.Sequential(nn.BatchNorm2d(channels, 1e-3, 0.03), nn.ReLU6(inplace=True))
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))

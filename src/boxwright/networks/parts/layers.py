"""Convolution blocks shared by necks and heads."""

from torch import nn


def separable(before: int, after: int, kernel: int) -> nn.Sequential:
    """A depthwise convolution, then a pointwise one. Batch norm is expected to follow."""
    return nn.Sequential(
        nn.Conv2d(before, before, kernel, padding=kernel // 2, groups=before, bias=False),
        nn.Conv2d(before, after, 1, bias=False),
    )


def norm_relu(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))

"""Freezing a pretrained extractor's early layers and batch norms, whatever its family."""

import torch
from timm.layers import BatchNormAct2d
from torch import Tensor, nn

from boxwright.core.specs import ModelSpec
from boxwright.networks.extractors import Extractor


class FoldedConv(nn.Module):
    """A convolution and its frozen batch norm as one, with both still trainable.

    Scaling the kernel instead of the map saves two passes over the map, forward and back.
    """

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm

    def forward(self, features: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        assert norm.running_var is not None and norm.running_mean is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        shift = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
        kernel = conv.weight * scale[:, None, None, None]
        return conv._conv_forward(features, kernel, norm.bias + shift * scale)


def freeze(extractor: Extractor, spec: ModelSpec) -> None:
    """Prepare an extractor for training. Its parameters stay the same objects, under new names."""
    calls = _trace(extractor, spec.input.size)
    for module, _, output in calls:
        side = output.shape[2] if output.dim() == 4 else 1
        # A side of 1 is a squeeze-and-excitation branch, or tokens.
        if side * spec.training.frozen_stride < spec.input.size[0] - 1 and side > 1:
            break
        if side > 1 or isinstance(module, nn.Conv2d):
            module.requires_grad_(False)

    makers = {id(output): module for module, _, output in calls if type(module) is nn.Conv2d}
    names = {module: name for name, module in extractor.named_modules()}
    for norm, features, _ in calls:
        if not isinstance(norm, nn.BatchNorm2d) or not norm.affine:
            continue
        if spec.training.frozen_norm or not norm.weight.requires_grad:
            norm.eval()
            conv = makers.get(id(features))
            if isinstance(conv, nn.Conv2d) and sum(features is read for _, read, _ in calls) == 1:
                if conv.groups == conv.in_channels and conv.kernel_size[1] > 3:
                    # On a CPU, the gradient of a wide depthwise kernel costs ten times the layer.
                    conv.requires_grad_(False)
                    norm.requires_grad_(False)
                rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
                extractor.set_submodule(names[conv], FoldedConv(conv, norm))
                extractor.set_submodule(names[norm], rest)


@torch.no_grad()
def _trace(extractor: Extractor, size: tuple[int, int]) -> list[tuple[nn.Module, Tensor, Tensor]]:
    """Each layer that has weights, with its input and output, in the order that they run."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: object) -> None:
        if inputs and isinstance(output, Tensor):
            calls.append((module, inputs[0], output))

    layers = [m for m in extractor.modules() if next(m.parameters(recurse=False), None) is not None]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    extractor.eval()(torch.zeros(1, 3, *size))
    extractor.train()
    for hook in hooks:
        hook.remove()
    return calls

"""Freezing a pretrained extractor's early layers and batch norms, whatever its family."""

import torch
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn

from boxwright.core.specs import ModelSpec
from boxwright.networks.network import Network
from boxwright.networks.parts.nms import Limits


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
        folded: Tensor = conv._conv_forward(features, kernel, norm.bias + shift * scale)
        return folded


def freeze(network: Network, spec: ModelSpec) -> None:
    """Prepare a network for training. Its parameters stay the same objects, under new names."""
    calls = _trace(network, spec)
    pretrained = {module for part in network.pretrained_parts() for module in part.modules()}
    calls = [call for call in calls if call[0] in pretrained]
    for module, _, output in calls:
        rows = output.shape[2] if output.dim() == 4 else 0
        # A single row is a squeeze-and-excitation branch, which goes with its block.
        if rows != 1 and (rows + 1) * spec.training.frozen_stride <= network.seen_size[0]:
            break
        module.requires_grad_(False)

    makers = {id(output): module for module, _, output in calls if type(module) is nn.Conv2d}
    names = {module: name for name, module in network.named_modules()}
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
                network.set_submodule(names[conv], FoldedConv(conv, norm))
                network.set_submodule(names[norm], rest)


@torch.no_grad()
def _trace(network: Network, spec: ModelSpec) -> list[tuple[nn.Module, Tensor, Tensor]]:
    """Each layer that has weights, with its input and output, in the order that they run."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: object) -> None:
        if inputs and isinstance(output, Tensor):
            calls.append((module, inputs[0], output))

    layers = [m for m in network.modules() if next(m.parameters(recurse=False), None) is not None]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    limits = Limits.of(spec.output)._replace(max_detections=torch.tensor([0]))
    network.eval().detect(
        torch.zeros(1, 3, *spec.input.size), limits, *network.extra_inputs().values()
    )
    network.train()
    for hook in hooks:
        hook.remove()
    return calls

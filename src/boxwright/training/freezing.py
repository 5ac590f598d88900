"""Freezing a pretrained extractor's early layers and batch norms, whatever its family."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from timm.layers.norm_act import BatchNormAct2d
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from boxwright.core.specs import ModelSpec
from boxwright.networks.network import Network
from boxwright.networks.parts.nms import Limits

log = logging.getLogger(__name__)

_PLAIN_NORMS = (nn.BatchNorm2d.forward, BatchNormAct2d.forward)
_ROUNDING = 1e-3  # the most that folding may change a feature map, as a share of its norm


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


class _Call(NamedTuple):
    layer: nn.Module
    features: Tensor
    output: Tensor
    readers: int
    """How many operations read `features`, this layer's included."""


def freeze(network: Network, spec: ModelSpec) -> None:
    """Prepare a network for training. Its parameters stay the same objects, under new names."""
    network.eval()
    pretrained = {module for part in network.pretrained_parts() for module in part.modules()}
    calls = [call for call in _trace(network, spec) if call.layer in pretrained]
    for call in calls:
        rows = call.output.shape[2] if call.output.dim() == 4 else 0
        # A single row is a squeeze-and-excitation branch, which goes with its block.
        if rows != 1 and (rows + 1) * spec.training.frozen_stride <= network.seen_size[0]:
            break
        call.layer.requires_grad_(False)

    norms = [
        norm
        for norm, *_ in calls
        if isinstance(norm, nn.BatchNorm2d)
        and norm.affine
        and (spec.training.frozen_norm or not norm.weight.requires_grad)
    ]
    pairs = [(conv, norm) for conv, norm in _foldable(calls) if norm in norms]
    for conv, norm in pairs:
        if conv.groups == conv.in_channels and conv.kernel_size[1] > 3:
            # On a CPU, the gradient of a wide depthwise kernel costs ten times the layer.
            conv.requires_grad_(False)
            norm.requires_grad_(False)
    _fold(network, pairs)
    network.train()
    for norm in norms:
        norm.eval()


def _foldable(calls: list[_Call]) -> Iterator[tuple[nn.Conv2d, nn.BatchNorm2d]]:
    """Each convolution whose output goes to one batch norm and nowhere else, such as a shortcut."""
    runs = Counter(call.layer for call in calls)
    makers = {id(call.output): call.layer for call in calls}
    for norm, features, _, readers in calls:
        conv = makers.get(id(features))
        plain = isinstance(norm, nn.BatchNorm2d) and type(norm).forward in _PLAIN_NORMS
        if plain and type(conv) is nn.Conv2d and readers == runs[conv] == runs[norm] == 1:
            assert isinstance(norm, nn.BatchNorm2d)
            yield conv, norm


@torch.no_grad()
def _fold(network: Network, pairs: list[tuple[nn.Conv2d, nn.BatchNorm2d]]) -> None:
    """Fold each pair, and undo it all unless the features stay the same."""
    if not pairs:
        return
    image = 255 * torch.rand(1, 3, *network.seen_size, generator=torch.Generator().manual_seed(0))
    before = network.extractor(image := (image - network.pixel_mean) * network.pixel_scale)
    names = {module: name for name, module in network.named_modules()}
    for conv, norm in pairs:
        network.set_submodule(names[conv], FoldedConv(conv, norm))
        rest = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
        network.set_submodule(names[norm], rest)
    try:
        maps = zip(before, network.extractor(image), strict=True)
        same = all((new - old).norm() <= _ROUNDING * old.norm() for old, new in maps)
    except AttributeError:  # a block reads its convolution's settings
        same = False
    if not same:
        log.info("This extractor's batch norms cannot be folded, so it trains a little slower")
        for layer in (layer for pair in pairs for layer in pair):
            network.set_submodule(names[layer], layer)


class _Readers(TorchFunctionMode):
    """Counts the operations that compute something from each tensor."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[int] = Counter()
        self._alive: list[Tensor] = []  # so that no id is used twice

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **kwargs or {})
        if function is Tensor.__setitem__ or _tensors([result]):  # and not just a shape
            read = _tensors([*args, *(kwargs or {}).values()])
            self._alive += read
            self.counts.update(map(id, read))
        return result


def _tensors(values: Sequence[Any]) -> list[Tensor]:
    nested = (_tensors(value) for value in values if isinstance(value, list | tuple))
    return [*(v for v in values if isinstance(v, Tensor)), *(t for part in nested for t in part)]


@torch.no_grad()
def _trace(network: Network, spec: ModelSpec) -> list[_Call]:
    """Each layer that has weights, in the order that they run."""
    calls: list[tuple[nn.Module, Tensor, Tensor]] = []

    def record(module: nn.Module, inputs: tuple[Tensor, ...], output: object) -> None:
        if inputs and isinstance(output, Tensor):
            calls.append((module, inputs[0], output))

    layers = [m for m in network.modules() if next(m.parameters(recurse=False), None) is not None]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    limits = Limits.of(spec.output)._replace(max_detections=torch.tensor([0]))
    readers = _Readers()
    with readers:
        network.detect(
            torch.zeros(1, 3, *spec.input.size), limits, *network.extra_inputs().values()
        )
    for hook in hooks:
        hook.remove()
    return [_Call(layer, read, made, readers.counts[id(read)]) for layer, read, made in calls]

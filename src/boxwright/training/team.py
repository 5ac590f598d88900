"""The processes that share a run under `torchrun`, and the device that this one computes on.

Each takes its part of every batch. Batch norm and the losses' divisors are summed over all of
them, so the gradient is the one that a single process would get from the whole batch.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from boxwright.core.errors import BoxwrightError

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The first process alone writes the run's folder, and its clock sets the schedule."""
        return self.rank == 0

    def agree(self, value: T) -> T:
        """The leader's value."""
        shared = [value]
        if self.size > 1:
            distributed.broadcast_object_list(shared, device=torch.device("cpu"))
        return shared[0]

    def gather(self, value: T) -> list[T]:
        """Every process's value, in order."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def average_gradients(self, weights: Sequence[Tensor]) -> None:
        if self.size == 1:
            return
        parts = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        flat = torch.cat([part.flatten() for part in parts])
        distributed.all_reduce(flat)
        pieces = flat.div_(self.size).split([part.numel() for part in parts])
        for weight, part, piece in zip(weights, parts, pieces, strict=True):
            weight.grad = part.copy_(piece.view(part.shape))


@contextmanager
def join_team(device: str) -> Iterator[Team]:
    if device == "cuda" and not torch.cuda.is_available():
        raise BoxwrightError("--device cuda: torch finds no GPU; is its CUDA build installed?")
    chosen = torch.device("cpu")
    if device != "cpu" and torch.cuda.is_available():
        chosen = torch.device(
            "cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
        )
        if chosen.index >= torch.cuda.device_count():
            raise BoxwrightError(
                "there are more processes than GPUs; start fewer, or pass --device cpu"
            )
        torch.cuda.set_device(chosen)
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Team(chosen)
        return
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("gloo" if chosen.type == "cpu" else "cpu:gloo,cuda:nccl")
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        if ours:
            distributed.destroy_process_group()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        total = values.clone()
        distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        total: Tensor = _Sum.apply(gradient.contiguous())
        return total


class SharedNorm(TorchFunctionMode):
    """Within it, batch norm takes its statistics from all processes. torch's own needs GPUs."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if function is functional.batch_norm and kwargs and kwargs["training"]:
            return _shared_norm(*args, **kwargs)
        return function(*args, **kwargs or {})


def _shared_norm(
    maps: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    weight: Tensor,
    bias: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    values = maps.float().transpose(0, 1).flatten(1)
    count = values.new_full((len(values),), values.shape[1])
    # About a shift that all processes share, so that the squares lose no precision.
    shifted = values - running_mean.clone()[:, None]
    count, first, second = _Sum.apply(torch.stack([count, shifted.sum(1), shifted.square().sum(1)]))
    mean = first / count + running_mean
    variance = (second / count - (first / count).square()).clamp(min=0)
    with torch.no_grad():
        running_mean.lerp_(mean, momentum)
        running_var.lerp_(variance * count / (count - 1).clamp(min=1), momentum)
    scale = weight * (variance + eps).rsqrt()
    shape = (-1, *[1] * (maps.dim() - 2))
    normalised: Tensor = maps * scale.view(shape) + (bias - mean * scale).view(shape)
    return normalised.to(maps.dtype)

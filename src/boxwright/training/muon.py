"""Muon: momentum whose update is made orthogonal, so that every direction of a layer learns."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 4
_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """Unlike torch's own, it takes convolutions, and uses bfloat16 only if `half`.

    Updates are scaled to the size of AdamW's, so the two share learning rates.
    """

    def __init__(self, groups: list[dict[str, Any]], half: bool) -> None:
        super().__init__(groups, {})
        self._half = half

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                pushes = torch.stack([self._push(weight) for weight in weights])
                updates = _orthogonal(pushes, self._half)
                rate = group["lr"] * 0.2 * max(updates.shape[1:]) ** 0.5
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=rate)

    def _push(self, weight: Tensor) -> Tensor:
        """Nesterov momentum, as a matrix."""
        assert weight.grad is not None
        if not self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        return weight.grad.lerp(momentum, _MOMENTUM).flatten(1)


def _orthogonal(matrices: Tensor, half: bool) -> Tensor:
    """Push each matrix's singular values towards 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if half:  # too coarse to carry a Gram matrix from one step to the next
        x = x.bfloat16()
        for _ in range(_ITERATIONS):
            x = _newton_schulz(x, 1)
    else:
        x = _newton_schulz(x, _ITERATIONS)
    return (x.mT if tall else x).float()


def _newton_schulz(x: Tensor, steps: int) -> Tensor:
    """Each step multiplies x by a polynomial of its Gram matrix, so all work on small squares."""
    a, b, c = _NEWTON_SCHULZ
    gram = x @ x.mT
    product = identity = torch.eye(gram.shape[1]).to(x)
    for step in range(steps):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c) + a * identity
        product = factor @ product if step else factor
        if step < steps - 1:
            gram = factor @ gram @ factor
    return product @ x

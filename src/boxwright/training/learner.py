"""The optimisation step, the learning-rate schedule and the running average of the weights."""

import copy
import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from boxwright.core.errors import BoxwrightError, some
from boxwright.core.specs import ModelSpec, TrainingSpec
from boxwright.networks.network import Network
from boxwright.networks.parts.predictors import ClassRows
from boxwright.training.batches import Batch
from boxwright.training.freezing import freeze
from boxwright.training.kernels import FastKernels, has_bfloat16
from boxwright.training.muon import Muon
from boxwright.training.team import SharedNorm, Team

_WARM_UP = 0.05  # of the run
_FINAL_RATE = 0.02
_MAX_GRADIENT_NORM = 10.0
_AVERAGED = 0.05  # the average reaches back over about this share of the steps so far


def rate_at(progress: float) -> float:
    """The share of the full learning rate: a linear rise, then a linear fall."""
    if progress < _WARM_UP:
        return 0.1 + 0.9 * progress / _WARM_UP
    return 1 - (1 - _FINAL_RATE) * (min(progress, 1) - _WARM_UP) / (1 - _WARM_UP)


class Learner:
    """Trains a copy of `network`, and keeps the running average in `network` itself."""

    def __init__(self, network: Network, spec: ModelSpec, team: Team) -> None:
        self._team = team
        self.average = network.eval().requires_grad_(False)
        self._live = copy.deepcopy(network).train().requires_grad_(True)
        # Freezing renames the layers, and moving to a GPU replaces their buffers.
        places = {
            name: (self._live.get_submodule(owner), attribute)
            for name in network.state_dict()
            for owner, _, attribute in [name.rpartition(".")]
        }
        freeze(self._live, spec)
        self._live.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        network.to(team.device)
        self._tensors: dict[str, Tensor] = {name: getattr(*at) for name, at in places.items()}
        self._half = spec.training.mixed_precision and has_bfloat16(team.device)
        self._optimizers = _optimizers(self._live, spec.training, self._half)
        averages = network.state_dict()
        moving = [name for name, tensor in self._tensors.items() if tensor.is_floating_point()]
        self._pairs = [averages[name] for name in moving], [self._tensors[name] for name in moving]

    def gradients(self, batch: Batch) -> tuple[dict[str, Tensor], list[Tensor]]:
        """The terms of the loss, and the weights, which hold their gradients over all processes."""
        device = self._team.device
        images = batch.images.to(device, non_blocking=True).float()
        with (
            torch.autocast(device.type, torch.bfloat16, enabled=self._half),
            FastKernels() if device.type == "cpu" else nullcontext(),
            SharedNorm() if self._team.size > 1 else nullcontext(),
        ):
            losses = self._live.losses(images, [target.to(device) for target in batch.targets])
        torch.stack(list(losses.values())).sum().backward()
        weights: list[Tensor] = [w for w in self._live.parameters() if w.requires_grad]
        self._team.average_gradients(weights)
        return losses, weights

    def step(self, batch: Batch, step: int, progress: float) -> dict[str, float]:
        losses, weights = self.gradients(batch)
        norm = nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=True)
        if not math.isfinite(norm):
            raise BoxwrightError(
                f"the loss is not finite at step {step}, on {some(batch.paths, 8)}; "
                "if their labels are sound, begin again with a lower training.learning_rate"
            )
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["full_rate"] * rate_at(progress)
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_(*self._pairs, 1 / (1 + _AVERAGED * step))
        return {name: loss.item() for name, loss in losses.items()}

    def state(self) -> dict[str, Tensor]:
        state = {f"live/{name}": tensor.detach() for name, tensor in self._tensors.items()}
        state |= self.average.state_dict(prefix="average/")
        for number, optimizer in enumerate(self._optimizers):
            for index, slots in optimizer.state_dict()["state"].items():
                state |= {f"optimizer/{number}/{index}/{slot}": t for slot, t in slots.items()}
        return state

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        for name, average in self.average.state_dict().items():
            average.copy_(state[f"average/{name}"])
            self._tensors[name].copy_(state[f"live/{name}"])
        for key, tensor in state.items():
            if key.startswith("optimizer/"):
                _, number, index, slot = key.split("/")
                optimizer = self._optimizers[int(number)]
                weight = [p for group in optimizer.param_groups for p in group["params"]][
                    int(index)
                ]
                # The fused optimiser needs each slot laid out in memory like its weight.
                laid_out = (
                    torch.empty_like(weight).copy_(tensor)
                    if tensor.dim()
                    else tensor.to(weight.device, copy=True)
                )
                optimizer.state[weight][slot] = laid_out


def _optimizers(network: Network, spec: TrainingSpec, half: bool) -> list[torch.optim.Optimizer]:
    pretrained = {weight for part in network.pretrained_parts() for weight in part.parameters()}
    hidden = {
        layer.weight
        for layer in network.modules()
        if spec.optimizer == "muon"
        and isinstance(layer, nn.Conv2d | nn.Linear)
        and not isinstance(layer, ClassRows)
        and min(layer.weight.shape[:2]) >= 16
    }

    def groups(weights: list[nn.Parameter]) -> list[dict[str, Any]]:
        return [
            {
                "params": chosen,
                "full_rate": spec.extractor_learning_rate if inherited else spec.learning_rate,
                "weight_decay": spec.weight_decay if kernels else 0.0,
            }
            for inherited in (True, False)
            for kernels in (True, False)
            if (
                chosen := [
                    w for w in weights if (w in pretrained, w.dim() > 1) == (inherited, kernels)
                ]
            )
        ]

    trained = [weight for weight in network.parameters() if weight.requires_grad]
    if spec.optimizer == "sgd":
        return [torch.optim.SGD(groups(trained), momentum=0.9)]
    adamw = torch.optim.AdamW(groups([w for w in trained if w not in hidden]), fused=True)
    matrices = groups([weight for weight in trained if weight in hidden])
    return [adamw, Muon(matrices, half)] if matrices else [adamw]

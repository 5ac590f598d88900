"""One stage of the base model's training, on everyday photos and many other domains.

python recipes/base/train.py SETS STAGE.toml OUT [--start WEIGHTS]

SETS is what `gather.py` wrote. Each set teaches only its own classes. The stage saves itself in
OUT every few minutes, and carries on from there if it is run again. It leaves OUT/stage.safetensors
for the next stage to start from, or for `embed.py`.
"""

import argparse
import json
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from boxwright import Dataset
from boxwright.core.boxes import area
from boxwright.core.files import write_bytes
from boxwright.core.memory import keep_freed_memory
from boxwright.core.parallel import ordered_map
from boxwright.core.presets import preset
from boxwright.core.spec_edits import override, resized
from boxwright.networks.parts.predictors import ClassConv
from boxwright.networks.ssd import Ssd
from boxwright.training.batches import Batch, Batches
from boxwright.training.learner import Learner
from boxwright.training.team import Team

MOST_ROWS = 16  # of a domain's classes in one picture's loss, besides those that it shows
WANTED_SIDE = 28  # a domain is enlarged until its median object is this many pixels across
SAVE_SECONDS = 180
NEVER = -30.0  # the logit of a class that a picture's set does not label


class Target(NamedTuple):
    boxes: torch.Tensor
    classes: torch.Tensor
    labelled: torch.Tensor
    """The classes whose absence from `classes` means that they are absent from the picture."""

    def to(self, device):
        return self


class ChosenRows(ClassConv):
    """Scores only the classes in `rows`. Each is a shared "object" row plus its own."""

    def __init__(self, layer):
        super().__init__(layer.in_channels, 1, 1, layer.out_channels, background=False)
        self.weight, self.bias = layer.weight, layer.bias
        self.shared = torch.nn.Parameter(torch.zeros_like(self.weight[:1]))
        self.rows = slice(None)

    def forward(self, maps):
        return functional.conv2d(maps, self.weight[self.rows] + self.shared, self.bias[self.rows])


class ManySets(Ssd):
    """An SSD with the classes of all sets, everyday ones first."""

    CLASS_LAYERS = ("head.classes", "head.shortcut")

    def __init__(self, spec, classes, weights):
        super().__init__(spec, classes, weights)
        for layer in self.CLASS_LAYERS:
            self.set_submodule(layer, ChosenRows(self.get_submodule(layer)))

    def carry_on(self, names, stage, stage_names):
        """Take an earlier stage's weights. A class that it lacks starts anew."""
        own = self.state_dict()
        for key in (
            f"{layer}.{part}" for layer in self.CLASS_LAYERS for part in ("weight", "bias")
        ):
            rows = dict(zip(stage_names, stage[key], strict=True))
            stage[key] = torch.stack([rows.get(name, own[key][i]) for i, name in enumerate(names)])
        self.load_state_dict(stage)

    def losses(self, images, targets):
        rows = torch.cat([target.labelled for target in targets]).unique()
        self.head.classes.rows = self.head.shortcut.rows = rows
        codes, logits, anchors = self(images)
        labelled = torch.stack([torch.isin(rows, target.labelled) for target in targets])
        targets = [t._replace(classes=torch.searchsorted(rows, t.classes)) for t in targets]
        return self.loss(codes, logits + NEVER * ~labelled[:, None], anchors, targets)


class Mix:
    """Batches of everyday pictures and of a few domains each."""

    def __init__(self, folder, spec, stage):
        self.seed, self.draws = stage["seed"], stage["domain_pictures"] // 2
        own = {"batch_size": spec.training.batch_size - 2 * self.draws}
        everyday = Dataset.open(folder / "everyday.json")
        sets = {"everyday": (_rare_repeated(everyday), override(spec, {"training": own}, folder))}
        for path in sorted(folder.glob("domains/*.json")):
            data = Dataset.open(path)
            sets[path.stem] = data, _domain_spec(data, spec)
        self.names = [f"{name}/{c}" for name, (data, _) in sets.items() for c in data.classes]
        self.sets = [Batches(*pair, 1000 * self.seed + n) for n, pair in enumerate(sets.values())]
        self.firsts = np.cumsum([0, *(len(data.classes) for data, _ in sets.values())])
        # A set of four times the pictures is drawn twice as often.
        self.shares = np.sqrt([len(data) for data, _ in sets.values()][1:])

    def make(self, step, progress):
        progress **= 2  # small pictures, which are cheaper, for more of the stage
        rng = np.random.default_rng([self.seed, step])
        domains = 1 + rng.choice(
            len(self.shares), self.draws, False, self.shares / self.shares.sum()
        )
        images, targets, paths = [], [], []
        for number in (0, *domains):
            batch = self.sets[number].make(step, progress)
            first, count = self.firsts[number], self.firsts[number + 1] - self.firsts[number]
            absent = torch.tensor(rng.permutation(count)[: MOST_ROWS if number else None])
            for boxes, classes, *_ in batch.targets:
                targets.append(Target(boxes, first + classes, first + torch.cat([classes, absent])))
            images.append(batch.images)
            paths += batch.paths
        return Batch(torch.cat(images), targets, paths)


def _rare_repeated(data):
    """Pictures of a class that under 3% of them show come more often (Gupta et al., 2019)."""
    shown = np.bincount(np.concatenate([np.unique(s.classes) for s in data])) / len(data)
    repeats = [np.sqrt(0.03 / shown[s.classes].min(initial=0.03)) for s in data]
    counts = np.floor(repeats + np.random.default_rng(0).random(len(data))).astype(int)
    return data.having(s for s, count in zip(data, counts, strict=True) for _ in range(count))


def _domain_spec(data, spec):
    side = spec.input.size[0]
    share = np.median(np.concatenate([np.sqrt(area(s.boxes) / (s.width * s.height)) for s in data]))
    enlarged = int(np.clip(WANTED_SIDE / share, side, 2 * side))
    changes = {"batch_size": 2, "window": side, "cache_megabytes": 0, "augment": {"mosaic": 0.25}}
    return override(resized(spec, enlarged), {"training": changes}, data.source)


def main(sets, stage_file, out, start):
    keep_freed_memory(1024)
    cv2.setNumThreads(0)
    stage = tomllib.loads(stage_file.read_text())
    spec = override(preset("ssd"), stage["spec"], stage_file)
    mix = Mix(sets, spec, stage)
    torch.manual_seed(stage["seed"])
    network = ManySets(spec, len(mix.names), "random" if start else "imagenet")
    seen = 0
    if start:
        weights, names, seen = read_stage(start)
        network.carry_on(mix.names, weights, names)
    learner, state, step = Learner(network, spec, Team(torch.device("cpu"))), out / "state", 0
    if state.exists():
        saved = safetensors.torch.load_file(state)
        step = int(saved.pop("step"))
        learner.restore(saved)

    steps, losses, saved_at = stage["pictures"] // spec.training.batch_size, [], time.monotonic()
    # A thread makes the batches, so that no step waits for the disk.
    for batch in ordered_map(lambda n: mix.make(n, n / steps), range(step, steps), 1):
        losses.append(learner.step(batch, step, step / steps))
        step += 1
        if step == steps or time.monotonic() > saved_at + SAVE_SECONDS:
            means = {name: round(np.mean([t[name] for t in losses]), 3) for name in losses[0]}
            rate = len(losses) * spec.training.batch_size / (time.monotonic() - saved_at)
            print(f"step {step} of {steps}, {rate:.0f} pictures/s", json.dumps(means), flush=True)
            _save(state, learner.state() | {"step": torch.tensor(step)})
            halves = {k: v.half() if v.dim() else v for k, v in network.state_dict().items()}
            facts = {"classes": mix.names, "pictures": seen + step * spec.training.batch_size}
            _save(out / "stage.safetensors", halves, {"stage": json.dumps(facts)})
            losses, saved_at = [], time.monotonic()


def read_stage(path):
    """Its weights, its classes as SET/NAME, and how many pictures it has seen."""
    with safetensors.safe_open(path, "pt") as file:
        facts = json.loads(file.metadata()["stage"])
    weights = {k: v.float() if v.dim() else v for k, v in safetensors.torch.load_file(path).items()}
    return weights, facts["classes"], facts["pictures"]


def _save(path, tensors, metadata=None):
    packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
    write_bytes(path, safetensors.torch.save(packed, metadata))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sets", "stage_file", "out", "--start"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))

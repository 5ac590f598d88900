"""A short run that also saves its first gradient, alone or under torchrun: DATA OUT."""

import os
import sys
import tempfile
from pathlib import Path

from safetensors.torch import save_file

import boxwright
from boxwright.training.learner import Learner

data, out = map(Path, sys.argv[1:])
gradients = Learner.gradients


def save_the_first(learner, batch):
    Learner.gradients = gradients
    losses, weights = gradients(learner, batch)
    if os.environ.get("RANK", "0") == "0":
        found = {str(n): weight.grad.contiguous() for n, weight in enumerate(weights)}
        save_file(found, out / "gradients.safetensors")
    return losses, weights


Learner.gradients = save_the_first
with tempfile.TemporaryDirectory() as folder:
    spec = Path(folder, "spec.toml")
    spec.write_text("training.mixed_precision = false")
    boxwright.train(data, out, val=data, model=spec, epochs=7, size=96)

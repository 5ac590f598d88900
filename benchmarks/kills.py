"""Kill a run twenty times at random moments, resume it, and compare it with one left alone.

python benchmarks/kills.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import BOXWRIGHT, command, row, table

from support import write_shapes  # isort: skip

import boxwright

with tempfile.TemporaryDirectory() as scratch:
    whole, parts, rng = Path(scratch, "whole"), Path(scratch, "parts"), np.random.default_rng(0)
    data = write_shapes(Path(scratch, "data"), 24)
    train = [BOXWRIGHT, "train", data, "--size", "64", "--epochs", "60", "--resume", "--out"]
    began = time.monotonic()
    command(*train, whole)()
    seconds, steps, kills = time.monotonic() - began, [0], 0
    for _ in range(20):
        with subprocess.Popen(
            [*train, parts], stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as run:
            any(line.startswith(b"Training on") for line in run.stderr)
            time.sleep(rng.uniform(0, seconds / 12))
            kills += run.poll() is None
            run.kill()
        if (parts / "model.json").exists():
            steps.append(boxwright.load(parts).info.provenance["steps"])
    command(*train, parts)()
    files = ("model.json", "weights.safetensors", "checkpoint/weights.safetensors")
    same = all((whole / name).read_bytes() == (parts / name).read_bytes() for name in files)
table("Kills", "The model always loaded, and never went back", "Same bytes as a whole run")
row(kills, "yes" if steps == sorted(steps) else "no", "yes" if same else "no")

"""Test AP on eight real data sets after a given time, beside the first release in the same run.

python benchmarks/suite.py [SET...] [--minutes 3] [--release-minutes M] [--held-out] [-- OPTIONS]

Both train at once, each on one core, with the same command. OPTIONS go to this checkout's `train`
alone. To choose settings, pass --held-out: it scores on a part of the training pictures instead.
Linux only.
"""

import argparse
import io
import os
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import mean

from timing import DATA, ROOT, row, table

import boxwright
from boxwright import Dataset

RELEASE = "f1f6ef8"
SETS = ("bccd", "aquarium", "raccoon", "hard-hats", "web-pages", "palms", "fabric", "teeth")


def parts(name, held_out=False):
    """What is trained on, and what is scored."""
    if name == "bccd":
        whole = Dataset.open(DATA / name)
        training, test = whole.split("trainval"), whole.split("test")
    elif name == "aquarium":
        whole = Dataset.open(DATA / name)
        training, test = whole.split("train"), whole.split("val")
    else:
        pattern = "raccoon/data/{}_labels.csv" if name == "raccoon" else f"suite/{name}/{{}}.json"
        training, test = (Dataset.open(DATA / pattern.format(part)) for part in ("train", "test"))
    if not held_out:
        return training, test
    samples, count = random.Random(0).sample(list(training), len(training)), len(training) // 4
    return training.having(samples[count:]), training.having(samples[:count])


def released_source(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


def start(source, core, data, out, minutes, options=()):
    command = ["train", data, "--out", out, "--minutes", minutes, *options]
    return subprocess.Popen(
        [sys.executable, "-m", "boxwright", *map(str, command)],
        env=os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"},
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        stdout=sys.stderr,
    )


def compare(name, release, folder, asked, options):
    training, test = parts(name, asked.held_out)
    training.save(data := folder / "data", "coco")
    first, second, *_ = sorted(os.sched_getaffinity(0))
    ours = Path(boxwright.__file__).parents[1]
    runs = [
        start(ours, first, data, folder / "ours", asked.minutes, options),
        start(release, second, data, folder / "release", asked.release_minutes),
    ]
    if any([run.wait() for run in runs]):  # noqa: C419 (both have to end)
        sys.exit(f"{name}: training failed")
    models = (boxwright.load(folder / model) for model in ("ours", "release"))
    return [
        boxwright.evaluate(model, test, split="all", include_trained=True).ap for model in models
    ]


def main(folder, arguments, options):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--release-minutes", type=float)
    parser.add_argument("--held-out", action="store_true")
    asked = parser.parse_args(arguments)
    asked.release_minutes = asked.release_minutes or asked.minutes

    def show(name, ours, theirs):
        row(name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours - theirs:+.3f}")

    release, figures = released_source(folder), []
    table("Set", f"AP, {asked.minutes:g} min", f"0.1.0, {asked.release_minutes:g} min", "Gain")
    for name in asked.sets:
        figures.append(compare(name, release, folder / name, asked, options))
        show(name, *figures[-1])
    show("**Mean**", *map(mean, zip(*figures, strict=True)))


if __name__ == "__main__":
    split = [*sys.argv, "--"].index("--")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:split], sys.argv[split + 1 :])

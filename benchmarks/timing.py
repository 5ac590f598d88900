"""Timing contenders in turn, so that a busy moment costs them all alike."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

ROOT = Path(__file__).parents[1]
PHOTO = ROOT / "examples" / "cat.jpg"
DATA = Path(os.environ.get("BOXWRIGHT_TEST_DATA", ROOT.parent / "shared" / "data"))
BOXWRIGHT = Path(sys.executable).with_name("boxwright")
sys.path.append(str(ROOT / "tests"))  # for the seeded peers

_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(contenders, rounds, repeats=1, warm=True):
    """Median seconds of each named function. Its first call in each round only warms up."""
    times = {name: [] for name in contenders}
    for number in range(rounds):
        for name, function in contenders.items():
            if warm and (number == 0 or repeats > 1):
                function()
            for _ in range(repeats):
                began = time.perf_counter()
                function()
                times[name].append(time.perf_counter() - began)
    return {name: median(values) for name, values in times.items()}


def table(*columns):
    row(*columns)
    print("|" + "---|" * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def races():
    table("Task", "Boxwright", "Peer", "Its time", "Ratio")


def report(task, seconds):
    """A row for each peer. The first contender is ours."""
    (_, ours), *peers = seconds.items()
    for name, value in peers:
        row(task, duration(ours), name, duration(value), f"**{value / ours:.2f}×**")
    if not peers:
        row(task, duration(ours), "", "", "")


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@contextmanager
def remote(*arguments):
    """A contender in another environment. It does its work once for each line that it reads."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, arguments)), text=True, **pipes) as process:

        def call():
            print(file=process.stdin, flush=True)
            if "done\n" not in iter(process.stdout.readline, ""):
                raise RuntimeError(f"{arguments[0]} stopped")

        yield call


def photos(folder, size, count):
    """Files of the demo photo, with a camera's grain so that they cost as much to decode."""
    grain = np.random.default_rng(0).integers(-6, 7, (size[1], size[0], 1))
    pixels = np.clip(np.array(Image.open(PHOTO).resize(size)) + grain, 0, 255)
    folder.mkdir()
    Image.fromarray(pixels.astype(np.uint8)).save(folder / "0.jpg", quality=90)
    for number in range(1, count):
        (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    return sorted(folder.iterdir())


def command(*arguments):
    return lambda: subprocess.run(list(map(str, arguments)), check=True, capture_output=True)


def voc(name):
    """VOC 2007's labels, with its pictures from the folder that VOC_IMAGES names."""
    import boxwright

    return boxwright.Dataset.open(DATA / "large" / f"voc07_{name}.json", os.environ["VOC_IMAGES"])


def peak_megabytes(*arguments):
    """Through a small parent, since a child's peak starts at its parent's size. Linux only."""
    done = command(sys.executable, "-c", _PEAK, *arguments)()
    return int(done.stdout) / 1024

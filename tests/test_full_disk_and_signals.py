"""A full disk is an error, and a signal keeps what was done and leaves nothing half-written."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import DEMO_PHOTO, command, contents
from test_large_and_moving import write_video

from boxwright import Dataset

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals and limits")


def run_after(preamble, line):
    program = f"{preamble}\nimport boxwright.__main__"
    words = [sys.executable, "-B", "-c", program, *line.split()]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def signal_in(function, name):
    """Code that sends the process a signal when `function` is called for the second time."""
    return f"""
import itertools, signal, {function.rpartition(".")[0]}
signal.signal(signal.SIGINT, signal.default_int_handler)
real, calls = {function}, itertools.count(1)
def signalling(*arguments, **options):
    if next(calls) == 2:
        signal.raise_signal(signal.{name})
    return real(*arguments, **options)
{function} = signalling
"""


@pytest.mark.parametrize("source", ["photos/cat.jpg", "clip.mp4"])
def test_drawing_on_a_full_disk_fails_and_keeps_the_last_drawing(source, here):
    write_video("clip.mp4", list(np.random.default_rng(0).integers(0, 255, (9, 96, 96, 3), "u1")))
    command("detect", source, "--draw", "drawn")
    before = contents(here / "drawn")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))"
    done = run_after(limit, f"detect {source} --draw drawn")
    assert done.returncode == 2 and f"drawn/{Path(source).name}: File too large" in done.stderr
    assert contents(here / "drawn") == before


@pytest.mark.parametrize(
    ("function", "name", "kept"),
    [("json.dumps", "SIGINT", 2), ("json.dumps", "SIGTERM", 2), ("shutil.copyfile", "SIGINT", 4)],
)
def test_a_signal_keeps_the_labels_made_so_far(function, name, kept, here):
    done = run_after(signal_in(function, name), "detect data --labels voc --out new --json -")
    assert done.returncode == 128 + getattr(signal, name) and "Traceback" not in done.stderr
    assert len(Dataset.open("new")) == kept
    assert json.loads(done.stdout.splitlines()[0])["width"] == 128


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_staging_folder(name, here):
    preamble = signal_in("shutil.copyfile", name) + "signal.signal(signal.SIGHUP, signal.SIG_DFL)"
    assert run_after(preamble, "data convert data --to voc --out new").returncode != 0
    assert list(Path("new").iterdir()) == []


def test_a_killed_run_does_not_block_the_next(here):
    shutil.copy(DEMO_PHOTO, "photos/other.jpg")
    line = "detect photos --labels voc --out new"
    assert run_after(signal_in("shutil.copyfile", "SIGKILL"), line).returncode == -signal.SIGKILL
    assert command(*line.split()).returncode == 0 and len(Dataset.open("new")) == 2

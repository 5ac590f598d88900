"""A run survives whatever stops it, and several processes do what one would."""

import errno
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import write_shapes

import boxwright
from boxwright import BoxwrightError
from boxwright.core.model_folder import read_info
from boxwright.core.parallel import container_quota
from boxwright.networks.ssd import Ssd
from boxwright.training import loop
from boxwright.training.learner import Learner
from boxwright.training.run_folder import RunFolder


def outcome(folder):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    weights = [(folder / name / "weights.safetensors").read_bytes() for name in ("", "checkpoint")]
    return [line | {"seconds": 0} for line in lines], read_info(folder), list(map(hash, weights))


@pytest.mark.parametrize("model", ["ssd", "faster-rcnn"])
def test_an_interrupted_run_equals_a_whole_one(model, shapes, tmp_path, monkeypatch):
    options = {"model": model, "epochs": 3, "size": 64, "seed": 5}
    boxwright.train(shapes, tmp_path / "whole", **options)
    step = Learner.step

    def interrupt(self, batch, number, progress):
        if number in (0, 4, 6):  # the last after the hold-out has joined
            signal.raise_signal(signal.SIGINT)
        return step(self, batch, number, progress)

    monkeypatch.setattr(Learner, "step", interrupt)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            boxwright.train(shapes, tmp_path / "parts", resume=True, **options)
        assert boxwright.load(tmp_path / "parts").classes == ("disc", "square")
    with pytest.raises(BoxwrightError, match="another --epochs"):
        boxwright.train(shapes, tmp_path / "parts", epochs=9, resume=True)
    with pytest.raises(BoxwrightError, match="other pictures"):
        boxwright.train(write_shapes(tmp_path / "other", seed=2), tmp_path / "parts", resume=True)
    boxwright.train(shapes, tmp_path / "parts", resume=True)
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_a_full_disk_at_any_write_loses_nothing(shapes, tmp_path, monkeypatch):
    options = {"epochs": 3, "size": 64}
    boxwright.train(shapes, tmp_path / "whole", **options)
    write, rng, reached, failures = Path.write_bytes, np.random.default_rng(0), 0, 0

    def write_until_full(path, content):
        nonlocal room
        if (room := room - 1) < 0:
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    for room in [*rng.permutation(np.arange(0, 16, 1))[:10], 10_000]:  # noqa: B007
        try:
            boxwright.train(shapes, tmp_path / "parts", resume=True, **options)
        except OSError as error:
            assert "parts" in error.filename
            failures += 1
        if (tmp_path / "parts/model.json").exists():
            steps = boxwright.load(tmp_path / "parts").info.provenance["steps"]
            assert steps >= reached
            reached = steps
    assert failures > 6 and outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_two_runs_cannot_share_a_folder(shapes, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(BoxwrightError, match="another run"):
        boxwright.train(shapes, tmp_path, epochs=1)


def test_a_loss_that_is_not_finite_names_the_pictures(shapes, tmp_path, monkeypatch):
    losses = Ssd.losses
    monkeypatch.setattr(Ssd, "losses", lambda *a: {"box": losses(*a)["class"] * torch.nan})
    with pytest.raises(BoxwrightError, match=r"not finite at step 0, on .*\.png"):
        boxwright.train(shapes, tmp_path, epochs=1, size=64)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_container_limits(files, cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert container_quota(tmp_path) == cores


def test_two_processes_get_the_gradient_and_the_figures_of_one(shapes, tmp_path):
    script = Path(__file__).with_name("team_member.py")
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    for name, start in (("one", []), ("two", [*launcher, "--nproc-per-node", "2"])):
        command = [sys.executable, *start, script, shapes, tmp_path / name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
    one, two = (load_file(tmp_path / name / "gradients.safetensors") for name in ("one", "two"))
    one, two = (torch.cat([found[key].flatten() for key in sorted(found)]) for found in (one, two))
    assert (one - two).norm() < 1e-3 * one.norm()
    shared = boxwright.load(tmp_path / "two")
    assert shared.info.metrics["ap"] > 0.1
    assert shared.info.metrics["ap"] == pytest.approx(
        boxwright.evaluate(shared, shapes).ap, abs=1e-6
    )

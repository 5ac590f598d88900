"""A run keeps its final weights unless they are worse by more than chance, and loses no model."""

import errno
import json
import signal
import time
from collections import Counter
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from support import write_shapes

import boxwright
from boxwright import BoxwrightError, Dataset
from boxwright.core.model_folder import read_info
from boxwright.evaluation.predictions import Prediction
from boxwright.training.learner import Learner
from boxwright.training.run_folder import RunFolder

MODEL_FILES = ("model.json", "weights.safetensors", "model.onnx", "report.html", "metrics.jsonl")


def before_step(monkeypatch, action):
    step = Learner.step

    def watched(self, batch, number, progress):
        action(self, batch, number, progress)
        return step(self, batch, number, progress)

    monkeypatch.setattr(Learner, "step", watched)


def contents(folder):
    return {name: hash((folder / name).read_bytes()) for name in MODEL_FILES}


def guesses(data, rng, error):
    """A model whose corners are off by about `error` pixels."""
    return [
        Prediction(
            s.boxes + rng.normal(0, error, s.boxes.shape), rng.random(len(s.boxes)), s.classes
        )
        for s in data
    ]


def test_luck_is_not_taken_for_a_drop_and_a_real_one_is_seen(shapes):
    from boxwright.evaluation.comparison import is_second_worse, mixed_ap
    from boxwright.evaluation.figures import score

    data, rng = Dataset.open(shapes), np.random.default_rng(0)
    for _ in range(10):
        equals = [guesses(data, rng, 2) for _ in range(2)]
        unlucky, lucky = sorted(equals, key=lambda found: score(data, found, "val").ap)
        assert not is_second_worse(mixed_ap(data, lucky, unlucky), len(data))
    good, poor = guesses(data, rng, 1), guesses(data, rng, 3)
    assert is_second_worse(mixed_ap(data, good, poor), len(data))
    assert not is_second_worse(mixed_ap(data, poor, good), len(data))
    few = data.having(data.samples[:3])  # on which any model may lose every time
    assert not is_second_worse(mixed_ap(few, good[:3], poor[:3]), 3)


def test_proposers_are_compared_by_their_recall(shapes):
    from boxwright.evaluation.comparison import is_second_worse, mixed_recall
    from boxwright.evaluation.recall import COUNTS

    data = Dataset.open(shapes)
    good, poor = ([np.full((len(s.boxes), len(COUNTS)), iou) for s in data] for iou in (0.9, 0.6))
    assert is_second_worse(mixed_recall(data, good, poor), len(data))
    assert not is_second_worse(mixed_recall(data, good, [*poor[:2], *good[2:]]), len(data))


def test_a_timed_run_that_is_stopped_leaves_a_model_and_resumes(shapes, tmp_path, monkeypatch):
    before_step(monkeypatch, lambda *a: a[2] == 1 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        boxwright.train(shapes, tmp_path, minutes=60, size=64)
    assert boxwright.load(tmp_path).info.provenance["steps"] == 2
    model = boxwright.train(shapes, tmp_path, resume=True, started=time.monotonic() - 3600)
    assert model.info.provenance["steps"] == 3 and (tmp_path / "report.html").exists()


@pytest.mark.parametrize(("pictures", "keeps_final"), [(3, True), (12, False)])
def test_the_final_weights_give_way_only_to_evidence(
    pictures, keeps_final, shapes, unseen, tmp_path, monkeypatch
):
    def ruin_at_the_end(learner, batch, number, progress):
        if number == 47:
            for weight in learner.average.neck.parameters():
                weight.mul_(torch.zeros(()))

    before_step(monkeypatch, ruin_at_the_end)
    val = Dataset.open(unseen)
    model = boxwright.train(shapes, tmp_path, val=val.having(val[:pictures]), epochs=16, size=64)
    *earlier, last = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    best = max(line["ap"] for line in earlier)
    assert last["step"] == 48 and last["ap"] < best / 2
    assert model.info.metrics["ap"] == (last["ap"] if keeps_final else best)


def test_the_hold_out_is_trained_on_only_after_its_last_score(shapes, tmp_path, monkeypatch):
    drawn = []
    before_step(monkeypatch, lambda _, batch, *__: drawn.append([p.name for p in batch.paths]))
    model = boxwright.train(shapes, tmp_path, epochs=8, size=64)
    scored_at = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[-1])["step"]
    assert 0.75 <= scored_at / len(drawn) < 0.8
    before, after = (Counter(chain(*part)) for part in (drawn[:scored_at], drawn[scored_at:]))
    held = after.keys() - before.keys()
    assert len(held) == model.info.provenance["validation_pictures"] == 24 - len(before)
    assert np.mean([after[name] for name in held]) > 2 * np.mean([after[name] for name in before])
    weights = [
        (tmp_path / name / "weights.safetensors").read_bytes() for name in ("", "checkpoint")
    ]
    assert weights[0] == weights[1] and model.info.provenance["steps"] == len(drawn)


def test_a_run_killed_early_blocks_the_next_only_once_it_has_saved_a_step(
    shapes, tmp_path, monkeypatch
):
    def kill(learner, batch, number, progress):
        if number == last:
            raise SystemExit

    before_step(monkeypatch, kill)
    monkeypatch.setattr("boxwright.training.loop.CHECKPOINT_SECONDS", 0)
    for last in (0, 1):  # noqa: B007
        with pytest.raises(SystemExit):
            boxwright.train(shapes, tmp_path, epochs=500, size=64)
    assert not (tmp_path / "model.json").exists()
    with pytest.raises(BoxwrightError, match=r"already holds a stopped run.*--resume"):
        boxwright.train(shapes, tmp_path, epochs=500, size=64)


def test_overwrite_keeps_the_old_model_until_the_new_one_is_done(shapes, tmp_path, monkeypatch):
    out, other = tmp_path / "out", write_shapes(tmp_path / "other", 12, names=("sun", "tile"))
    boxwright.train(shapes, out, epochs=1, size=64)
    old, options = contents(out), {"epochs": 4, "size": 96}

    def look_and_stop(learner, batch, number, progress):  # a kill here leaves what is seen here
        assert contents(out) == old
        if number == 1:
            signal.raise_signal(signal.SIGINT)

    before_step(monkeypatch, look_and_stop)
    with pytest.raises(KeyboardInterrupt):
        boxwright.train(other, out, overwrite=True, **options)
    assert contents(out) == old

    write = Path.write_bytes

    def fill_the_disk(path, content):
        if path.parent == out:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", fill_the_disk)
        boxwright.train(other, out, resume=True)
    assert contents(out) == old

    assert boxwright.train(other, out, resume=True).classes == ("sun", "tile")
    assert all(new != old[name] for name, new in contents(out).items())
    assert not (out / "checkpoint/scratch").exists()


@pytest.mark.parametrize("name", ["report.html", "metrics.jsonl", "model.json"])
def test_overwrite_spares_a_users_file(name, shapes, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(BoxwrightError, match="would replace this file"):
        boxwright.train(shapes, tmp_path, epochs=1, size=64, overwrite=True)
    assert (tmp_path / name).read_text() == "mine"


def test_a_run_that_the_first_release_stopped_keeps_its_hold_out(shapes, tmp_path, monkeypatch):
    from boxwright.training.partition import Terms, partition

    parts = partition(Dataset.open(shapes), None, Terms(seed=5, inherited=None))
    assert parts.fingerprint.startswith("9ad013f26943044592403c3a")  # as that release computed it

    before_step(monkeypatch, lambda *a: a[2] == 0 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        boxwright.train(shapes, tmp_path, epochs=4, size=64, seed=5)
    state, tensors = (folder := RunFolder(tmp_path)).load()
    facts = {key: state.info.provenance[key] for key in ("start", "training_pictures")}
    state.info = msgspec.structs.replace(state.info, trained_on=None, provenance=facts)
    state.inherited, state.fingerprint, state.validation_pictures = None, parts.fingerprint, 4
    folder.save(state, tensors)
    model = boxwright.train(shapes, tmp_path, resume=True)
    assert boxwright.evaluate(model, shapes).pictures == 4
    assert read_info(tmp_path).provenance["steps"] == 10

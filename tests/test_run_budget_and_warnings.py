"""A run holds its budget or says why not, and is truthful about its start and its result."""

import logging
import time

import msgspec
import numpy as np
import torchvision
from support import write_shapes

import boxwright
from boxwright import Dataset
from boxwright.core.presets import preset
from boxwright.core.spec_edits import resized
from boxwright.data import checks
from boxwright.networks.build import build_network
from boxwright.networks.export import export_graph
from boxwright.training.learner import Learner
from boxwright.training.team import Team


def test_the_log_names_what_was_not_inherited(shapes, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "spec.toml").write_text("neck.channels = 136")
    boxwright.train(shapes, tmp_path / "wide", model=tmp_path / "spec.toml", epochs=1, size=64)
    (line,) = (line for line in caplog.messages if "starting from" in line)
    assert "starting from the extractor of" in line and "random weights for" in line
    assert "% of the neck" in line and "% of the head" in line

    caplog.clear()
    boxwright.train(shapes, tmp_path / "again", model=tmp_path / "wide", epochs=1, size=64)
    assert any(line.endswith("starting from wide") for line in caplog.messages)


def test_a_budget_that_set_up_used_is_named(shapes, tmp_path, caplog):
    model = boxwright.train(shapes, tmp_path, minutes=0.5, size=64, started=time.monotonic() - 40)
    assert "s of the budget of 30 s" in caplog.text and "over its budget" in caplog.text
    assert "undertrained: its run had only one step" in caplog.text
    assert model.info.provenance["steps"] == 1


def test_a_model_that_learnt_nothing_is_called_so(shapes, tmp_path, caplog):
    model = boxwright.train(shapes, tmp_path, weights="random", epochs=1, size=64)
    report, facts = (tmp_path / "report.html").read_text("utf-8"), str(model.info.provenance)
    for text in (caplog.text, report, facts):
        assert "undertrained" in text and "raise --epochs" in text and "AP is near 0" in text


def test_a_short_run_opens_no_more_pictures_than_it_has_time_for(tmp_path, monkeypatch, caplog):
    data = Dataset.open(write_shapes(tmp_path / "data", 300))
    rare = msgspec.structs.replace(data[17], classes=np.array([0, 2]))
    data = data.with_classes([*data.classes, "rare"])
    data = data.having([*data[:17], rare, *data[18:]])
    opened, read_header = [], checks.read_header
    monkeypatch.setattr(
        checks, "read_header", lambda file: opened.append(file) or read_header(file)
    )
    boxwright.train(data, tmp_path / "model", minutes=0.005, size=64)
    assert len(opened) < 100 and rare.file in opened
    assert f"time for only {len(opened)} of the 300" in caplog.text


def test_set_up_runs_no_nms_for_each_of_many_classes(monkeypatch):
    calls, nms = [], torchvision.ops.nms
    monkeypatch.setattr(torchvision.ops, "nms", lambda *a: calls.append(1) or nms(*a))
    spec = resized(preset("ssd"), 64)
    network = build_network(spec, 1000)
    export_graph(network, spec)
    Learner(network, spec, Team(next(network.parameters()).device))
    assert not calls


def test_a_short_run_validates_seldom_and_ends_on_time(monkeypatch):
    from boxwright.core.model_folder import ModelInfo
    from boxwright.training import budget
    from boxwright.training.run_folder import RunState

    now, validated = 5.0, []
    monkeypatch.setattr(budget.time, "monotonic", lambda: now)
    info = ModelInfo(classes=("a",), spec=preset("ssd"))
    state = RunState(info=info, seed=0, minutes=1, epochs=None, fingerprint="")
    clock = budget.Budget(state, steps_per_epoch=30, started=0, may_join=True)
    clock.saving_seconds, clock.validation_seconds = 0.1, 0.8
    while state.progress < 1:
        now += 0.2
        clock.advance(0.2)
        if clock.validation_due():
            with clock.validating():
                now += 0.8
            validated.append(round(state.progress, 2))
            state.joined = clock.join_due()
    assert validated == [0.75] and 58 < now < 59.5

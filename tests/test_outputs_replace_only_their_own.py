"""No option that writes destroys a user's file, and each replaces its own earlier output."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import DEMO_PHOTO, command, contents

import boxwright

WRITERS = {
    "detect photos --json": "out.json",
    "eval data --json": "out.json",
    "data check data --json": "out.json",
    "eval data --report": "out.html",
    "data check data --sheet": "out.html",
}
links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")


@pytest.mark.parametrize("writer", [*WRITERS, "propose photos --json"])
def test_a_users_file_is_never_replaced(writer, here):
    theirs = {
        "index.html": "<!doctype html><title>Mine</title>",
        "weights.safetensors": "\0\1",
        "boxes.jsonl": '{"image": "a.jpg", "width": 3, "height": 3, "objects": []}\n',
        "scores.json": json.dumps({"ap": 0.5}, indent=2),
        "no-objects.txt": "",
    }
    for name, text in theirs.items():
        Path(name).write_text(text)
    before = contents(here)
    for name in (*theirs, "data/labels.json", "data/000.png", "data", "index.html/a.html"):
        done = command(*writer.split(), name)
        assert done.returncode == 2 and done.stderr.count("\n") == 1, name
    assert contents(here) == before


@pytest.mark.parametrize("writer", WRITERS)
def test_output_replaces_its_own_kind_and_no_other(writer, here):
    name = WRITERS[writer]
    assert [command(*writer.split(), name).returncode for _ in range(2)] == [0, 0]
    before = Path(name).read_bytes()
    for other in WRITERS.keys() - {writer}:
        assert command(*other.split(), name).returncode == 2
    assert Path(name).read_bytes() == before


@links
@pytest.mark.parametrize("writer", WRITERS)
def test_a_link_is_followed(writer, here):
    link, real = Path(WRITERS[writer]), Path("real")
    link.symlink_to(real)
    assert command(*writer.split(), link).returncode == 0
    assert link.is_symlink() and real.stat().st_size > 0
    real.write_text("mine")
    assert command(*writer.split(), link).returncode == 2
    assert real.read_text() == "mine"


def test_a_report_from_python_has_the_same_guard(here):
    with pytest.raises(boxwright.BoxwrightError, match="not a report"):
        boxwright.evaluate(boxwright.load(), "data", report="data/labels.json")
    assert len(boxwright.Dataset.open("data")) == 4


def test_drawings_replace_only_drawings(here):
    assert [command("detect", "photos", "--draw", "drawn").returncode for _ in range(2)] == [0, 0]
    shutil.copy(DEMO_PHOTO, "drawn")
    assert command("detect", "photos", "--draw", "drawn").returncode == 2
    assert Path("drawn/cat.jpg").read_bytes() == DEMO_PHOTO.read_bytes()


def test_a_run_without_results_keeps_the_last_runs(here):
    command("detect", "photos", "--json", "found.jsonl")
    Path("broken.jpg").write_text("no picture")
    assert command("detect", "broken.jpg", "--json", "found.jsonl").returncode == 2
    assert "cat.jpg" in Path("found.jsonl").read_text()
    assert command("detect", "photos", "--json", os.devnull).returncode == 0


@pytest.mark.parametrize("name", ["example.py", "model.onnx"])
def test_export_overwrites_only_an_export(name, here):
    line = ["export", "ssd-voc", "--out", "shipped", "--overwrite"]
    assert [command(*line).returncode for _ in range(2)] == [0, 0]
    Path("shipped", name).write_text("mine")
    before = contents(here)
    assert command(*line).returncode == 2 and contents(here) == before


@pytest.mark.parametrize("name", ["model.json", "model.onnx", "weights.safetensors"])
@pytest.mark.parametrize("line", ["import photos/cat.jpg", "export ssd-voc --int8 --data data"])
def test_overwrite_spares_another_programs_model(line, name, here):
    Path("theirs").mkdir()
    Path("theirs", name).write_text('{"format": "layers-model"}')
    assert "would replace" in command(*line.split(), "--out", "theirs", "--overwrite").stderr


@pytest.mark.parametrize("line", ["data convert data --to voc", "detect photos --labels voc"])
def test_a_file_in_the_way_of_a_folder_is_named(line, here):
    done = command(*line.split(), "--out", "data/labels.json/inner")
    assert done.returncode == 2 and "labels.json: is a file, where a folder" in done.stderr

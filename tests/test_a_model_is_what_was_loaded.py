"""A model's files are checked when it is loaded, and what happens to them later changes nothing."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image, ImageSequence
from support import DEMO_PHOTO

import boxwright
from boxwright import BoxwrightError, Detector
from boxwright.core.model_folder import (
    EMBEDDED,
    GRAPH,
    INFO,
    WEIGHTS,
    copy_model,
    read_info,
    write_model,
)
from boxwright.networks.build import load_network


@pytest.fixture
def model(tmp_path):
    copy_model(EMBEDDED, tmp_path / "model")
    return tmp_path / "model"


def blind(weights):
    """Another model's weights, of the same layout."""
    tensors = safetensors.numpy.load(weights)
    tensors["head.classes.bias"] -= 20
    return safetensors.numpy.save(tensors)


def replace_by_blind(model):
    weights, graph = ((model / name).read_bytes() for name in (WEIGHTS, GRAPH))
    write_model(model, read_info(model), blind(weights), graph)


def half_zeroed(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


def saved_again(weights):
    return safetensors.numpy.save(safetensors.numpy.load(weights), {"format": "pt"})


def drop_checksums(model):
    """As the first release saved it."""
    info = json.loads((model / INFO).read_text())
    (model / INFO).write_text(json.dumps({k: v for k, v in info.items() if k != "checksums"}))


@pytest.mark.parametrize("open_model", [boxwright.load, Detector, load_network])
@pytest.mark.parametrize("change", [half_zeroed, blind, saved_again])
def test_other_weights_are_refused(change, open_model, model):
    boxwright.load(model)  # which fills the cache
    (model / WEIGHTS).write_bytes(change((model / WEIGHTS).read_bytes()))
    with pytest.raises(BoxwrightError, match=f"{WEIGHTS} is not the file that was saved"):
        open_model(model)


@pytest.mark.parametrize("change", [half_zeroed, saved_again, lambda weights: weights[:-9000]])
def test_a_model_without_checksums_opens_unless_plainly_damaged(change, model):
    drop_checksums(model)
    assert boxwright.load(model)(DEMO_PHOTO).labels == ["cat"]
    (model / WEIGHTS).write_bytes(change((model / WEIGHTS).read_bytes()))
    with pytest.raises(BoxwrightError, match=f"{WEIGHTS} is not the file that was saved"):
        boxwright.load(model)


def test_a_damaged_cache_is_filled_again(model, cache):
    Detector(model, 1, cached=True)
    (compiled,) = cache.rglob("weights.bin")
    whole = compiled.read_bytes()
    compiled.unlink()
    compiled.write_bytes(half_zeroed(whole))
    assert boxwright.load(model)(DEMO_PHOTO).labels == ["cat"]
    assert compiled.read_bytes() != half_zeroed(whole)


def test_a_kill_between_two_renames_leaves_a_model(model, tmp_path, monkeypatch):
    rename, moments = Path.replace, []

    def noting(source, target):
        moments.append(shutil.copytree(model, tmp_path / str(len(moments))))
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", noting)
    replace_by_blind(model)
    assert [len(Detector(folder)(DEMO_PHOTO)) for folder in moments] == [1, 0, 0]


@pytest.mark.parametrize("cached", [True, False])
@pytest.mark.parametrize("change", [replace_by_blind, shutil.rmtree])
def test_a_detector_outlives_its_folder_and_the_cache(change, cached, model, cache):
    detector = Detector(model, threads=2, cached=cached)
    change(model)
    shutil.rmtree(cache, ignore_errors=True)
    assert [found.labels for found in detector.stream([DEMO_PHOTO] * 8)] == [["cat"]] * 8


def test_export_writes_the_loaded_model_or_nothing(model, tmp_path):
    held, cached = Detector(model), boxwright.load(model)
    wanted = boxwright.export(cached, tmp_path / "before").read_bytes()
    replace_by_blind(model)
    assert boxwright.export(held, tmp_path / "after").read_bytes() == wanted
    with pytest.raises(BoxwrightError, match="has changed since"):
        boxwright.export(cached, tmp_path / "refused")


@pytest.mark.parametrize("open_model", [boxwright.load, Detector])
def test_the_weights_file_is_not_held(open_model, model):
    detector = open_model(model)
    if (maps := Path("/proc/self/maps")).exists():
        assert str(model) not in maps.read_text()
    (model / WEIGHTS).unlink()  # which Windows refuses for a mapped file
    assert detector(DEMO_PHOTO).labels == ["cat"]


def test_stream_takes_each_frame_of_one_image():
    cat, file, detector = Image.open(DEMO_PHOTO), io.BytesIO(), boxwright.load()
    cat.save(file, "TIFF", save_all=True, append_images=[Image.new("RGB", cat.size)] * 2)
    found = list(detector.stream(ImageSequence.Iterator(Image.open(file))))
    assert [each.labels for each in found] == [["cat"], [], []]
    assert np.asarray(found[0].draw()).mean() > 50

    cut, errors = Image.open(io.BytesIO(DEMO_PHOTO.read_bytes()[:3000])), []
    assert len(list(detector.stream([cut, cat], on_error=errors.append))) == len(errors) == 1


def test_stream_names_a_file_that_was_written_over(tmp_path):
    def camera():
        for image in (Image.open(DEMO_PHOTO), Image.new("RGB", (64, 64))):
            image.save(tmp_path / "frame.jpg")
            yield tmp_path / "frame.jpg"

    with pytest.raises(BoxwrightError, match="changed while"):
        list(boxwright.load().stream(camera()))


def test_pruning_the_cache_removes_only_its_own_entries(model, cache):
    theirs = [cache / "compiled" / name / "notes.txt" for name in ("mine", "a" * 32)]
    for path in theirs:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    for seconds in range(7):
        os.utime(model / WEIGHTS, (seconds, seconds))
        boxwright.load(model, threads=1)
    assert all(path.exists() for path in theirs)
    assert len(list(cache.rglob("weights.bin"))) == 6

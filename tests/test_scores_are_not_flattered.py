"""No score is taken on training pictures, or against a model's own labels, without saying so."""

import json
import shutil

import msgspec
import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import cli, write_shapes

import boxwright
from boxwright import Dataset
from boxwright.deployment import int8
from boxwright.training.partition import partition

QUICK = {"epochs": 1, "size": 64}


@pytest.fixture(scope="module")
def model(shapes, tmp_path_factory):
    """Its run is too short for the hold-out to join the training."""
    return boxwright.train(shapes, tmp_path_factory.mktemp("model"), **QUICK)


def held_out(model):
    return model.info.provenance["validation_pictures"]


def names(data):
    return {sample.path.name for sample in data}


def saved_again(source, folder, suffix, zoom=1):
    """The same data set, under other names and in another picture format."""
    labels = json.loads((source / "labels.json").read_text())
    folder.mkdir()
    for image in labels["images"]:
        picture = Image.open(source / image["file_name"])
        size = {"width": picture.width * zoom, "height": picture.height * zoom}
        image |= {"file_name": f"copy-{900 - image['id']}{suffix}", **size}
        picture.resize(tuple(size.values())).save(folder / image["file_name"])
    for note in labels["annotations"]:
        note["bbox"] = [zoom * value for value in note["bbox"]]
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder


def grown(shapes, folder):
    shutil.copytree(shapes, folder / "old")
    write_shapes(folder / "new", 30, seed=7)
    return folder


def test_eval_leaves_out_the_training_pictures(model, shapes, tmp_path):
    done = cli(
        "eval", shapes, "--model", model.folder, "--json", "-", "--report", tmp_path / "r.html"
    )
    result = json.loads(done.stdout)
    assert done.returncode == 0 and result["pictures"] == held_out(model) < 24
    assert result["ap"] == pytest.approx(model.info.metrics["ap"])
    for text in (done.stderr, (tmp_path / "r.html").read_text("utf-8")):
        assert f"Left out {24 - held_out(model)} of 24 pictures" in text
    everything = boxwright.evaluate(model, shapes, include_trained=True)
    assert everything.pictures == 24 and "on training pictures" in everything.caveats[0]


@pytest.mark.parametrize(("suffix", "zoom"), [(".bmp", 1), (".jpg", 1), (".jpg", 3)])
def test_renamed_converted_and_resized_copies_count(suffix, zoom, model, shapes, tmp_path):
    result = boxwright.evaluate(model, saved_again(shapes, tmp_path / "copies", suffix, zoom))
    assert result.pictures - held_out(model) in (0, 1)  # the one with no object is too plain


def test_new_pictures_under_the_same_names_are_scored(model, unseen):
    result = boxwright.evaluate(model, unseen)
    assert (result.pictures, result.left_out, result.caveats) == (12, 0, ())


def test_frames_of_a_fixed_camera_are_not_taken_for_each_other(shapes, tmp_path):
    from boxwright.core.model_folder import TrainedOn
    from boxwright.evaluation.trained_on import Recogniser, extended, identify

    frames, sample = [], Dataset.open(shapes)[0]
    for number in range(20):
        scene = Image.linear_gradient("L")
        ImageDraw.Draw(scene).rectangle((12 * number, 90, 12 * number + 3, 93), fill=0)
        scene.save(path := tmp_path / f"{number}.png")
        frames.append(identify(msgspec.structs.replace(sample, file=str(path)), decode=True))
    known = Recogniser(extended(TrainedOn(), frames[::2]))
    assert [known.knows(frame) for frame in frames] == [True, False] * 10


def test_after_the_hold_out_joined_eval_says_that_nothing_is_left(shapes, tmp_path, caplog):
    model = boxwright.train(shapes, tmp_path, epochs=4, size=64)
    for text in (caplog.text, (tmp_path / "report.html").read_text("utf-8")):
        assert "held-out pictures joined the training" in text
    assert model.info.provenance["training_pictures"] == 24
    caplog.clear()
    assert boxwright.evaluate(model, shapes).pictures == 24
    assert "The score is on training pictures (24 of the 24" in caplog.text


def test_the_int8_check_measures_on_pictures_that_were_not_trained_on(
    model, shapes, tmp_path, monkeypatch
):
    measured = []

    def note_and_stop(detector, data, **_):
        measured.extend(data)
        raise InterruptedError

    monkeypatch.setattr(int8, "evaluate", note_and_stop)
    with pytest.raises(InterruptedError):
        boxwright.quantize(model, shapes, tmp_path)
    assert len(measured) == held_out(model)
    assert names(measured) == names(partition(Dataset.open(shapes), None).val)


def test_fine_tuning_on_a_grown_set_validates_on_no_ancestors_picture(model, shapes, tmp_path):
    data = grown(shapes, tmp_path / "data")
    child = boxwright.train(data, tmp_path / "child", model=model.folder, seed=3, **QUICK)
    # What the child leaves unseen is its hold-out, and it has inherited its parent's record.
    result = boxwright.evaluate(child, data)
    assert result.pictures == held_out(child) and result.ap == child.info.metrics["ap"]

    other = write_shapes(tmp_path / "other", 8, seed=8)
    grandchild = boxwright.train(other, tmp_path / "grandchild", model=child.folder, **QUICK)
    assert boxwright.evaluate(grandchild, data).pictures == held_out(child)


def test_a_pictures_side_does_not_change_as_the_set_grows(tmp_path):
    data = Dataset.open(write_shapes(tmp_path, 200))
    whole = names(partition(data, None).val)
    assert 15 < len(whole) < 45
    for part in (data.samples[:60], data.samples[150:40:-1]):
        assert names(partition(data.having(part), None).val) == whole & names(part)


def test_the_hold_out_spares_the_test_split_and_a_classs_last_picture(shapes):
    data = Dataset.open(shapes)
    rare = min(names(partition(data, None).val))
    changed = [msgspec.structs.replace(s, classes=s.classes * (s.path.name == rare)) for s in data]
    changed[-1] = msgspec.structs.replace(changed[-1], split="test")
    parts = partition(data.having(changed), None)
    assert rare in names(parts.training) and not names(parts.training) & names(parts.val)
    assert names(parts.training) | names(parts.val) == names(data.samples[:-1])


def test_a_users_validation_pictures_that_an_ancestor_saw_are_not_scored(
    model, shapes, unseen, tmp_path
):
    child = boxwright.train(unseen, tmp_path, val=shapes, model=model.folder, epochs=4, size=64)
    assert held_out(child) == held_out(model)
    assert boxwright.evaluate(child, shapes).pictures == held_out(model)  # nor trained on


def test_with_no_new_picture_the_run_says_that_it_scores_training_pictures(
    model, shapes, tmp_path, caplog
):
    data = Dataset.open(shapes)
    seen = data.having(partition(data, None).training)
    child = boxwright.train(seen, tmp_path, model=model.folder, **QUICK)
    assert child.info.provenance["measured"] == ["on training pictures"]
    for text in (caplog.text, (tmp_path / "report.html").read_text("utf-8")):
        assert "The score is on training pictures" in text


def test_a_model_without_a_record_is_said_to_have_none(model, shapes, tmp_path):
    shutil.copytree(model.folder, old := tmp_path / "old")
    described = json.loads((old / "model.json").read_text())
    del described["trained_on"]
    (old / "model.json").write_text(json.dumps(described))
    assert "kept no record" in boxwright.evaluate(boxwright.load(old), shapes).caveats[0]
    child = boxwright.train(shapes, tmp_path / "child", model=old, **QUICK)
    assert "kept no record" in child.info.provenance["caveats"][0]


def test_uncorrected_model_labels_are_named(model, unseen, tmp_path, caplog):
    labelled = tmp_path / "labelled"
    options = ("--score", 0, "--max-detections", 2, "--labels", "coco", "--out", labelled)
    assert cli("detect", unseen, "--model", model.folder, *options).returncode == 0
    child = boxwright.train(labelled, tmp_path / "child", **QUICK)
    assert "12 of 12 pictures are model-labelled" in caplog.text
    assert "model-labelled" in (child.folder / "report.html").read_text("utf-8")
    assert "model-labelled" in boxwright.evaluate(model, labelled).caveats[0]


def test_a_detections_file_that_was_cut_short_is_named(shapes, tmp_path):
    boxes = [{"box": [0, 0, 9, 9], "label": "disc", "score": 0.5}]
    lines = [json.dumps({"image": f"{n:03}.png", "detections": boxes[: n % 2]}) for n in range(24)]
    (found := tmp_path / "found.jsonl").write_text("\n".join(lines[:7]))
    done = cli("eval", shapes, "--detections", found)
    assert "17 of the 24 pictures have no line" in done.stderr and "Scored all" not in done.stderr
    found.write_text("\n".join(lines))
    assert boxwright.evaluate(None, shapes, detections=found).caveats == ()


def test_a_large_jpeg_is_told_from_one_that_differs_in_a_corner(shapes, tmp_path):
    from boxwright.evaluation.trained_on import identify

    pixels = np.random.default_rng(0).integers(0, 256, (900, 900, 3), np.uint8)
    digests, sample = set(), Dataset.open(shapes)[0]
    for row in (0, 250, 700, 890):
        pixels[row : row + 8, :8] = 0
        Image.fromarray(pixels).save(path := tmp_path / "large.jpg")
        digests.add(identify(msgspec.structs.replace(sample, file=str(path)), False).digest)
    assert len(digests) == 4 and path.stat().st_size > 200_000

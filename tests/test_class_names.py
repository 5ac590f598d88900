"""One rule says when two names are one class, in data, training and scoring."""

import json

import pytest
from label_files import picture, text, voc_xml

import boxwright
from boxwright import BoxwrightError, Dataset
from boxwright.training.partition import partition

PAIRS = [("Cat", "cat", True), ("hot dog", "HotDog", True), ("café", "cafe\u0301", True)]
PAIRS += [("A", "a", False), ("cat", "cats", False)]


def labelled(folder, *names, size=(100, 50)):
    picture(folder / "a.jpg", size)
    text(folder / "a.xml", voc_xml(*((name, 1, 1, 9, 9) for name in names)))
    return Dataset.open(folder)


@pytest.mark.parametrize(("first", "second", "same"), PAIRS)
def test_one_set(first, second, same, tmp_path):
    assert len(labelled(tmp_path, first, second).classes) == (1 if same else 2)


@pytest.mark.parametrize(("first", "second", "same"), PAIRS)
def test_training_and_validation_sets(first, second, same, tmp_path):
    training = labelled(tmp_path / "one", first, "zebra")
    val = labelled(tmp_path / "two", second, "zebra", size=(90, 50))
    parts = partition(training, val)
    training, val = parts.training, parts.val
    assert training.classes == val.classes == (first, "zebra", *([] if same else [second]))
    assert val[0].classes.tolist() == [0 if same else 2, 1]


@pytest.mark.parametrize(("first", "second", "same"), PAIRS)
def test_scoring(first, second, same, tmp_path):
    data = labelled(tmp_path / "data", first)
    found = [{"label": second, "score": 1, "box": [1, 1, 9, 9]}]
    text(tmp_path / "found.jsonl", json.dumps({"image": "a.jpg", "detections": found}))
    if same:
        result = boxwright.evaluate(None, data, detections=tmp_path / "found.jsonl")
        assert result.ap == pytest.approx(1)
    else:
        with pytest.raises(BoxwrightError, match="share no class"):
            boxwright.evaluate(None, data, detections=tmp_path / "found.jsonl")

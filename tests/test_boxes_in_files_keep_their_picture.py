"""Proposals and detections in a file are served only for the picture that they name."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support import command

import boxwright
from boxwright import BoxwrightError


def listing(*names, size=(128, 96)):
    """Each picture's one box is as wide as its line's number."""
    lines = [
        {"image": name, "width": size[0], "height": size[1]}
        | {"detections": [{"box": [0, 0, number, 9], "label": "cat", "score": 1}]}
        for number, name in enumerate(names, start=1)
    ]
    Path("boxes.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return boxwright.load_proposer("boxes.jsonl")


@pytest.fixture(autouse=True)
def namesakes(here):
    for number, folder in enumerate(("train", "val/images", "cam1", "cam2")):
        Path("set", folder).mkdir(parents=True)
        Image.new("L", (128, 96), number).save(f"set/{folder}/001.png")
    shutil.copytree("set/cam1", "copy")


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        (["set/train/001.png"], "set/val/images/001.png"),
        (["/moved/train/images/001.png"], "set/val/images/001.png"),
        (["set/cam1/001.png"], "set/cam2/001.png"),
        (["D:\\old\\cam1\\001.png"], "set/cam2/001.png"),
        (["/moved/a/001.png", "/moved/b/001.png"], "copy/001.png"),
    ],
)
def test_a_namesake_gets_no_proposals(written, asked):
    with pytest.raises(BoxwrightError, match=r"no proposals|could be any"):
        listing(*written)(asked)
    with pytest.raises(BoxwrightError, match="no proposals"):
        listing(*written).check([asked])


@pytest.mark.parametrize(
    ("written", "asked"),
    [
        (["set/cam1/001.png", "set/cam2/001.png"], "set/cam2/001.png"),
        (["D:\\old\\cam1\\001.png", "D:\\old\\cam2\\001.png"], "set/cam2/001.png"),
        (["set/cam2/001.png", "set/cam1/001.png"], "copy/001.png"),
        (["/moved/002.png", "/moved/001.jpg"], "set/train/001.png"),
        (["002.png", "001.png"], "set/train/001.png"),
    ],
)
def test_a_moved_or_copied_picture_keeps_its_proposals(written, asked, here):
    assert listing(*written)(here / asked).boxes.tolist() == [[0, 0, 2, 9]]


def test_proposals_for_another_size_are_refused():
    with pytest.raises(BoxwrightError, match="640×480"):
        listing("001.png", size=(640, 480))("set/cam1/001.png")


def test_a_namesakes_detections_are_not_scored():
    listing("set/cam1/001.png")
    done = command("eval", "data", "--detections", "boxes.jsonl")
    assert done.returncode == 2 and "none of its pictures" in done.stderr

"""What Boxwright writes inside a data folder does not change the data."""

import json
import shutil
from pathlib import Path

import pytest
from support import DEMO_PHOTO, command, write_shapes

from boxwright import Dataset
from boxwright.core.model_folder import EMBEDDED


def summary(folder):
    done = command("data", "check", folder, "--json", "-")
    assert done.returncode != 2, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def flat(here):
    """YOLO labels beside their pictures, so that any other picture would be a negative."""
    Dataset.open(write_shapes(here / "many", 30)).save("yolo", "yolo")
    Path("flat").mkdir()
    for path in Path("yolo").glob("*/train/*"):
        shutil.copy(path, "flat")
    Path("flat/classes.txt").write_text("disc\nshapes\n")
    return Path("flat")


@pytest.mark.parametrize(
    "line",
    [
        "detect flat --draw flat/drawn",
        "detect photos/001a.jpg --draw flat",
        *(f"detect data --labels {kind} --out flat/new" for kind in ("coco", "voc", "yolo")),
        "detect photos --labels labelme --out flat/a/b --json flat/a/b/found.jsonl",
        "data convert flat --to coco --out flat/coco",
        "data check flat --json flat/check.json",
    ],
)
def test_output_inside_a_data_set_leaves_it_as_it_was(line, flat):
    shutil.copy(DEMO_PHOTO, "photos/001a.jpg")
    before = summary(flat)
    assert command(*line.split()).returncode == 0
    assert summary(flat) == before


def test_drawings_under_a_folder_of_pictures_are_no_negatives(flat):
    before = summary("yolo")
    assert command("detect", "yolo", "--draw", "yolo/images/train/drawn").returncode == 0
    assert summary("yolo") == before


@pytest.mark.parametrize("place", ["data/my-model", "data"])
def test_a_model_inside_a_data_set_is_no_label_file(place, here):
    before = summary("data")
    for folder in (place, f"{place}/checkpoint"):
        shutil.copytree(EMBEDDED, folder, dirs_exist_ok=True)
    shutil.copytree("photos", f"{place}/checkpoint/scratch")
    assert summary("data") == before
    assert command("detect", "data", "--json", "-").stdout.count("\n") == 4


def test_detect_does_not_detect_in_its_own_output(here):
    command("detect", "photos", "--draw", "photos/drawn", "--labels", "voc", "--out", "photos/new")
    done = command("detect", "photos", "--json", "-")
    assert done.stdout.count("\n") == 1 and "left out" in done.stderr


def test_output_is_read_when_it_is_asked_for(here):
    command("detect", "photos", "--draw", "drawn", "--labels", "labelme", "--out", "all/first")
    command("detect", "data", "--labels", "labelme", "--out", "all/second")
    assert [summary(name)["pictures"] for name in ("all/first", "all")] == [1, 5]
    assert command("detect", "drawn", "--json", "-").stdout.count("\n") == 1


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "labelme"])
def test_labels_are_known_as_a_models_until_they_are_corrected(kind, here):
    from boxwright.data.model_labels import uncorrected

    shutil.copy(DEMO_PHOTO, "photos/other.jpg")
    command("detect", "photos", "--labels", kind, "--out", "new")
    assert len(uncorrected(Dataset.open("new"))) == 2
    assert len(uncorrected(Dataset.open("new", rename={"cat": "pet"}))) == 2
    Dataset.open("new").save("converted", "csv")
    assert len(uncorrected(Dataset.open("converted"))) == 2
    data = Dataset.open("new")
    data[0].boxes[0, 2] -= 5
    assert uncorrected(data) == [data[1]]
    assert uncorrected(Dataset.open("data")) == []


def test_a_page_or_a_note_does_not_hide_the_sets_beside_it(here):
    assert command("data", "convert", "data", "--to", "voc", "--out", "data/voc/a").returncode == 0
    (here / "data/voc/README.txt").write_text("Converted on Monday")
    for _ in range(2):
        done = command("data", "check", "data/voc", "--sheet", "data/voc/sheet.html")
        assert done.returncode == 0 and "voc: 4 pictures" in done.stdout

"""Boxes go to the picture that they name, and a picture to the split that it lies in."""

import pytest
from label_files import coco_json, folder_of, voc_xml

from boxwright import BoxwrightError, Dataset

ROW, BOX = "0 .5 .5 .2 .2", ("cat", 40, 20, 60, 30)


def voc(folder="", path=""):
    return voc_xml(BOX, filename="a.jpg").replace(
        "<filename>", f"<folder>{folder}</folder><path>{path}</path><filename>"
    )


def found(data, root):
    return sorted(
        s.path.relative_to(root).as_posix() for s in data if s.path.exists() and len(s.boxes)
    )


def one_file(kind, names):
    if kind == "coco":
        notes = [{"image_id": n, "bbox": [1, 1, 9, 9]} for n in range(len(names))]
        return {"labels.json": coco_json(*notes, names=names)}
    if kind == "csv":
        return {"labels.csv": "".join(f"{name},1,1,9,9,cat\n" for name in names)}
    box = '<box label="cat" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    images = "".join(f'<image name="{name}">{box}</image>' for name in names)
    return {"labels.xml": f"<annotations>{images}</annotations>"}


@pytest.mark.parametrize("kind", ["coco", "csv", "cvat"])
@pytest.mark.parametrize(
    ("names", "pictures", "wanted"),
    [
        ("cam1/a cam1/b", "cam1/b cam2/a", "cam1/b"),
        ("cam1/a b", "cam2/a cam2/b", "cam2/b"),
        ("left/a right/b", "right/a right/b", "right/b"),
        ("left/images/a left/images/b", "left/images/b right/images/a", "left/images/b"),
        ("train/a train/b", "train/b val/a", "train/b"),
        ("C:/old/a images/b", "images/a images/b", "images/a images/b"),
        ("batch1/a batch2/b", "mine/a mine/b", "mine/a mine/b"),
        ("images/a", "images/logo train/a", "train/a"),
    ],
)
def test_a_missing_picture_is_not_replaced_by_a_namesake(kind, names, pictures, wanted, tmp_path):
    names, pictures, wanted = (
        [f"{n}.jpg" for n in own.split()] for own in (names, pictures, wanted)
    )
    data = Dataset.open(folder_of(tmp_path, one_file(kind, names) | dict.fromkeys(pictures)))
    assert found(data, tmp_path) == wanted


@pytest.mark.parametrize(("suffix", "content"), [("txt", ROW), ("xml", voc())])
@pytest.mark.parametrize(
    ("labels", "pictures", "wanted"),
    [
        ("cam1/a cam1/b", "cam1/b cam2/a", "cam1/b"),
        ("labels/left/a labels/left/b", "images/left/b images/right/a", "images/left/b"),
        ("left/labels/a right/labels/b", "right/images/a right/images/b", "right/images/b"),
        (
            "day_labels/a night_labels/a",
            "day_images/a night_images/a",
            "day_images/a night_images/a",
        ),
        ("labels/a labels2/a", "images/a images2/a", "images/a images2/a"),
        ("labels_v2/a", "shots/a", "shots/a"),
    ],
)
def test_label_folders_keep_to_their_partners(suffix, content, labels, pictures, wanted, tmp_path):
    files = {f"{name}.{suffix}": content for name in labels.split()}
    data = Dataset.open(folder_of(tmp_path, files | {f"{n}.jpg": None for n in pictures.split()}))
    assert found(data, tmp_path) == [f"{name}.jpg" for name in wanted.split()]


@pytest.mark.parametrize("opened", [".", "notes"])
@pytest.mark.parametrize("content", [voc(folder="Night"), voc(path="C:\\old\\Night\\a.jpg")])
def test_voc_says_which_folder(content, opened, tmp_path):
    folder_of(tmp_path, {"Images/a.jpg": None, "Night/a.jpg": None, "notes/a.xml": content})
    assert found(Dataset.open(tmp_path / opened), tmp_path) == ["Night/a.jpg"]


def test_a_picture_beside_its_label_outranks_a_stale_folder(tmp_path):
    folder_of(tmp_path, {"cam1/a.jpg": None, "cam2/a.jpg": None, "cam2/a.xml": voc(folder="cam1")})
    assert found(Dataset.open(tmp_path), tmp_path) == ["cam2/a.jpg"]


@pytest.mark.parametrize("kind", ["voc", "yolo", "coco"])
@pytest.mark.parametrize("layout", ["{}", "{}_set", "training/images/{}", "my_test/pets_{}"])
def test_a_class_may_be_named_like_a_split(kind, layout, tmp_path):
    splits = {
        f"{layout.format(split)}/{name}/a.jpg": split
        for split in ("train", "val", "test")
        for name in ("train", "test_tube", "car")
    }
    suffix, content = {"voc": ("xml", voc()), "yolo": ("txt", ROW)}.get(kind, ("", ""))
    labels = {n[:-3] + suffix: content for n in splits} if suffix else one_file(kind, list(splits))
    data = Dataset.open(folder_of(tmp_path, labels | dict.fromkeys(splits)))
    assert {s.path.relative_to(tmp_path).as_posix(): s.split for s in data} == splits
    if suffix and layout == "{}":
        assert Dataset.open(tmp_path / "test").splits == ()


def test_a_namesake_that_was_ruled_out_is_named_with_a_way_to_use_it(tmp_path):
    labels = coco_json({"bbox": [1, 1, 9, 9]}, names=["batch1/a.jpg"])
    folder_of(tmp_path, {"batch2/a.jpg": None, "labels.json": labels})
    with pytest.raises(BoxwrightError, match=r"a namesake lies in another folder.*--images"):
        Dataset.open(tmp_path)
    assert found(Dataset.open(tmp_path, tmp_path / "batch2"), tmp_path) == ["batch2/a.jpg"]

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import boxes_by_picture, picture, text, voc_xml
from support import write_shapes

from boxwright import BoxwrightError, Dataset


@pytest.mark.parametrize("images", [None, "voc100/images"])
@pytest.mark.parametrize(
    "labels",
    [
        "coco_format_v1",
        "coco_format_v2/instances_v2.json",
        "pascalvoc_format",
        "yolo_format",
        "yolo_format/obj.data",
        "cvat_format",
        "labelme_format",
        "openimages_format",
        "tfrecord_format",
    ],
)
def test_formats_agree_on_voc100(shared, labels, images):
    reference = json.loads((shared / "voc100/labels/coco_format_v2/instances_v2.json").read_text())
    names = {c["id"]: c["name"] for c in reference["categories"]}
    wanted = {
        image["file_name"]: sorted(
            (names[a["category_id"]], x, y, x + w, y + h)
            for a in reference["annotations"]
            if a["image_id"] == image["id"]
            for x, y, w, h in [a["bbox"]]
        )
        for image in reference["images"]
    }
    data = Dataset.open(shared / "voc100/labels" / labels, images and shared / images)
    assert sum(len(sample.boxes) for sample in data) == 273
    assert boxes_by_picture(data) == wanted
    assert all(sample.path.is_file() for sample in data)


def test_bccd_has_its_splits_and_two_empty_boxes(shared):
    data = Dataset.open(shared / "bccd")
    assert [len(data.split(name)) for name in ("train", "val", "test", "trainval")] == [
        205,
        87,
        72,
        292,
    ]
    assert data.classes == ("Platelets", "RBC", "WBC")
    assert ["no width or height" in str(problem) for problem in data.problems] == [True, True]


@pytest.mark.parametrize("path", ["aquarium", "aquarium/data.yaml"])
def test_roboflow_yolo_export(shared, path):
    data = Dataset.open(shared / path)
    assert (len(data.split("train")), len(data.split("valid"))) == (448, 127)
    assert data.classes[:2] == ("fish", "jellyfish")


@pytest.mark.parametrize(
    ("labels", "pictures"),
    [
        ("{}/_annotations.coco.json", "{}"),
        ("annotations/instances_{}2017.json", "{}2017"),
        ("{}.json", "images/{}"),
    ],
)
def test_coco_splits_with_the_same_names_and_other_class_orders(labels, pictures, tmp_path):
    for split, order in (("train", "ab"), ("val", "ba")):
        picture(tmp_path / pictures.format(split) / "1.jpg")
        content = {
            "images": [{"id": 0, "file_name": "1.jpg"}],
            "categories": [{"id": i, "name": name} for i, name in enumerate(order)],
            "annotations": [{"image_id": 0, "category_id": 0, "bbox": [1, 2, 3, 4]}],
        }
        text(tmp_path / labels.format(split), "\ufeff" + json.dumps(content))
    data = Dataset.open(tmp_path)
    for split, name in (("train", "a"), ("val", "b")):
        assert boxes_by_picture(data.split(split)) == {"1.jpg": [(name, 1, 2, 4, 6)]}
        assert data.split(split)[0].path == tmp_path / pictures.format(split) / "1.jpg"


def test_bad_boxes_are_named_and_their_picture_kept(tmp_path):
    picture(tmp_path / "a.JPG")
    picture(tmp_path / "empty.png")
    boxes = [(30, 20, 10, 5), (5, 5, 5, 9), (200, 0, 210, 9), (90, 40, 120, "60,5"), ("x", 0, 9, 9)]
    text(tmp_path / "a.xml", voc_xml(*(("cat", *box) for box in boxes)))
    text(tmp_path / "empty.xml", voc_xml())
    data = Dataset.open(tmp_path)
    kept = [("cat", 10, 5, 30, 20), ("cat", 90, 40, 100, 50)]
    assert boxes_by_picture(data) == {"a.JPG": kept, "empty.png": []}
    faults = ["swapped", "no width", "lies outside", "cut to fit", "not made of numbers"]
    for problem, fault in zip(data.problems, faults, strict=True):
        assert "a.xml" in problem.place and fault in problem.message


@given(
    st.sampled_from([" ", "\t", ",", ", ", ";", "  "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.lists(
        st.tuples(st.integers(0, 1), st.integers(0, 60), st.integers(0, 20)), min_size=1, max_size=4
    ),
)
def test_yolo_lines_as_people_save_them(tmp_path_factory, separator, end, mark, objects):
    folder = tmp_path_factory.mktemp("yolo")
    picture(folder / "images/a.jpg")
    picture(folder / "images/negative.jpg")
    rows = [(c, (x + 10) / 100, (y + 5) / 50, 0.2, 0.2) for c, x, y in objects]
    text(folder / "labels/a.txt", mark + "".join(separator.join(map(str, r)) + end for r in rows))
    text(folder / "classes.txt", f"{mark}cat{end}dog{end}")
    wanted = sorted((("cat", "dog")[c], x, y, x + 20, y + 10) for c, x, y in objects)
    assert boxes_by_picture(Dataset.open(folder)) == {"a.jpg": wanted, "negative.jpg": []}


def test_yolo_config_of_a_moved_set_with_polygons(tmp_path):
    for split in ("train", "val"):
        picture(tmp_path / f"images/{split}/a.jpg")
        text(tmp_path / f"labels/{split}/a.txt", "1 0.1 0.2 0.5 0.2 0.3 0.8")
    config = "train: C:\\old\\images\\train\nval: images/val\ntest:\nnames:\n  0: yes\n  1: no\n"
    text(tmp_path / "data.yaml", config)
    data = Dataset.open(tmp_path)
    assert data.splits == ("train", "val")
    assert boxes_by_picture(data) == {"a.jpg": [("no", 10, 10, 50, 40)]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("5 .5 .5 .1 .1", "line 2: class 5"),
        ("0 50 25 10 10", "line 2: these look like pixels"),
    ],
)
def test_yolo_mistakes_name_their_line(line, message, tmp_path):
    picture(tmp_path / "a.jpg")
    text(tmp_path / "a.txt", f"0 .5 .5 .1 .1\n{line}")
    text(tmp_path / "obj.names", "cat")
    with pytest.raises(BoxwrightError, match=message):
        Dataset.open(tmp_path)


def test_two_formats_need_a_choice(tmp_path):
    write_shapes(tmp_path, 3)
    text(tmp_path / "000.xml", voc_xml(("cat", 1, 1, 9, 9)))
    with pytest.raises(BoxwrightError, match="several formats"):
        Dataset.open(tmp_path)
    assert len(Dataset.open(tmp_path, format="coco")) == 3


def test_pictures_elsewhere(tmp_path):
    write_shapes(tmp_path / "far/away", 3)
    (tmp_path / "near").mkdir()
    shutil.move(tmp_path / "far/away/labels.json", tmp_path / "near")
    assert not Dataset.open(tmp_path / "near")[0].path.exists()
    assert Dataset.open(tmp_path / "near", images=tmp_path / "far")[0].path.exists()


@given(st.integers(0, 2**31))
def test_damaged_label_files_are_read_or_refused(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("fuzz")
    picture(folder / "a.jpg")
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 50}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
    }
    samples = {
        "a.json": json.dumps(coco),
        "a.xml": voc_xml(("cat", 1, 2, 3, 4)),
        "a.txt": "0 .5 .5 .2 .2\n" * 3,
        "a.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,3,4\n",
        "cvat.xml": '<annotations><image name="a.jpg"><box label="cat" xtl="1" ytl="2" xbr="3" '
        'ybr="4" rotation="5"/><polygon label="cat" points="1,2;3,4;5,9"/></image></annotations>',
        "a.JSON": '{"shapes": [{"label": "cat", "points": [[1, 2], [3, 4]]}], "imageWidth": 100}',
    }
    name = rng.choice(list(samples))
    content = bytearray(samples[name].encode())
    content[rng.integers(len(content))] = rng.choice(list(b'\xff\x00-9e<"{ '))
    (folder / name).write_bytes(content)
    try:
        (sample,) = Dataset.open(folder)
    except BoxwrightError as error:
        assert str(folder) in str(error)
    else:
        assert (sample.boxes[:, 2:] > sample.boxes[:, :2]).all()

"""Data as people really have it: saved by other tools, flawed, or past the limits."""

import csv
import io
import json
import shutil
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import boxes_by_picture, picture, text, voc_xml
from PIL import Image
from pycocotools.coco import COCO
from support import cli, contents, write_shapes

import boxwright
from boxwright import BoxwrightError, Dataset
from boxwright.core.images import file_bytes, read_pixels
from boxwright.data.checks import check_pictures
from boxwright.data.formats import WRITERS
from boxwright.training.partition import partition

NAMES = ["cat", "<script>", "=1+1", "'=x", 'a "b", c', "no", "007", "猫", "a&b\\n"]
BOX = st.tuples(st.sampled_from(NAMES), *[st.integers(0, 80).map(lambda n: n / 4)] * 4)


def write_coco(folder, images, annotations, categories):
    content = {"images": images, "annotations": annotations, "categories": categories}
    text(folder / "labels.json", json.dumps(content))


def exactly(data):
    return sorted(
        (
            s.split or "",
            sorted(
                (data.classes[c], *b)
                for c, b in zip(s.classes, s.boxes.round(3).tolist(), strict=True)
            ),
        )
        for s in data
    )


@pytest.mark.parametrize("to", WRITERS)
@settings(max_examples=12)
@given(st.lists(st.lists(BOX, max_size=3), min_size=3, max_size=3).filter(any))
def test_round_trips_keep_boxes_names_and_splits(tmp_path_factory, to, objects):
    folder = tmp_path_factory.mktemp("trip")
    for place, boxes in zip(("train/a", "train/é x/A", "val/a"), objects, strict=True):
        picture(folder / f"in/{place}.jpg")
        shapes = [
            {"label": n, "points": [[x, y], [x + w + 2, y + h + 2]]} for n, x, y, w, h in boxes
        ]
        text(folder / f"in/{place}.json", json.dumps({"shapes": shapes}))
    data = Dataset.open(folder / "in")
    data.save(folder / "out", to)
    again = Dataset.open(folder / "out")
    assert (again.format, exactly(again)) == (to, exactly(data))
    assert all(read_pixels(sample.file).shape == (50, 100, 3) for sample in again)


def test_convert_command_on_voc100(shared, tmp_path):
    source = shared / "voc100/labels/pascalvoc_format"
    assert cli("data", "convert", source, "--to", "coco", "--out", tmp_path).returncode == 0
    assert len(COCO(tmp_path / "annotations.json").anns) == 273
    assert (
        "already holds" in cli("data", "convert", source, "--to", "coco", "--out", tmp_path).stderr
    )
    done = cli(
        "data", "convert", source, "--to", "yolo", "--out", tmp_path / "yolo", "--no-pictures"
    )
    assert "yolo cannot hold difficult flags: 38 objects" in done.stderr


@pytest.mark.parametrize("to", WRITERS)
def test_a_label_file_cannot_write_outside(to, tmp_path):
    far = str(tmp_path / "far.jpg")
    names = ["../../../up.jpg", "..\\..\\back.jpg", far, "..", "con.jpg"]
    images = [{"id": n, "file_name": name, "width": 9, "height": 9} for n, name in enumerate(names)]
    write_coco(tmp_path / "a/b/in", images, [], [{"id": 1, "name": "../cat"}])
    for name in ("up.jpg", "back.jpg", "far.jpg"):
        picture(tmp_path / "a/b/in" / name, (9, 9))
    before, out = contents(tmp_path), tmp_path / "a/b/out"
    Dataset.open(tmp_path / "a/b/in").save(out, to)
    assert {p: c for p, c in contents(tmp_path).items() if out not in p.parents} == before
    assert sum(file_bytes(sample.file) > 0 for sample in Dataset.open(out)) == 3


@given(
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.sampled_from([[], [["My labels"], []], [["sep=;"]]]),
    st.permutations(range(8)),
    st.booleans(),
)
def test_csv_as_spreadsheets_save_it(
    tmp_path_factory, separator, end, quoting, case, title, order, comma
):
    folder, buffer = tmp_path_factory.mktemp("csv"), io.StringIO()
    picture(folder / "a b.jpg")
    header = map(case, ["filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"])
    rows = [
        list(header),
        [""] * 8,
        ["C:\\old\\a b.JPG", 100, 50, "cat", "1,2" if comma else 1.2, 2, 30, 40],
    ]
    writer = csv.writer(buffer, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows(title + [[row[index] for index in order] for row in rows])
    text(folder / "labels.CSV", "\ufeff" + buffer.getvalue())
    assert exactly(Dataset.open(folder)) == [("", [("cat", 1.2, 2, 30, 40)])]


def test_coco_with_mixed_ids_repeats_and_roboflows_parent(tmp_path):
    picture(tmp_path / "a.jpg")
    images = [{"id": "7", "file_name": "a.jpg"}, {"id": 0, "file_name": "a.jpg"}]
    notes = [
        {"id": 1, "image_id": key, "category_id": "50", "bbox": [1, 2, 3, key + 1]}
        for key in (7, 0)
    ]
    parent = {"id": 0, "name": "pets", "supercategory": "none"}
    write_coco(
        tmp_path, images, notes, [parent, {"id": 50, "name": "cat", "supercategory": "pets"}]
    )
    data = Dataset.open(tmp_path)
    assert data.classes == ("cat",)
    assert boxes_by_picture(data) == {"a.jpg": [("cat", 1, 2, 4, 3), ("cat", 1, 2, 4, 10)]}
    write_coco(tmp_path, [*images, {"id": 0, "file_name": "b.jpg"}], notes, [parent])
    with pytest.raises(BoxwrightError, match="could belong to either"):
        Dataset.open(tmp_path)


def test_voc_parts_are_not_objects(tmp_path):
    picture(tmp_path / "a.jpg")
    part = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    part += "<difficult>Unspecified</difficult>"
    text(
        tmp_path / "a.xml",
        "\ufeff" + voc_xml(("man", 1.5, 2, 30, 40)).replace("<bndbox>", part + "<bndbox>"),
    )
    assert exactly(data := Dataset.open(tmp_path)) == [("", [("man", 1.5, 2, 30, 40)])]
    assert not data[0].difficult.any()


def test_shapes_become_their_bounding_boxes(tmp_path):
    picture(tmp_path / "a.jpg")
    shapes = (
        '<box label="a" xtl="30" ytl="20" xbr="60" ybr="30" rotation="90"/>'
        '<points label="b" points="1,1"/>'
        '<ellipse label="b" cx="20" cy="20" rx="10" ry="5"/>'
        '<polygon label="c" points="1,9;5,2;8,4"/>'
    )
    text(tmp_path / "cvat.xml", f'<annotations><image name="a.jpg">{shapes}</image></annotations>')
    wanted = [("a", 40, 10, 50, 40), ("b", 10, 15, 30, 25), ("c", 1, 2, 8, 9)]
    assert boxes_by_picture(Dataset.open(tmp_path)) == {"a.jpg": wanted}
    circle = {"label": "a", "shape_type": "circle", "points": [[20, 20], [23, 24]]}
    text(tmp_path / "a.json", json.dumps({"shapes": [circle], "imagePath": "..\\old\\b.jpg"}))
    assert boxes_by_picture(Dataset.open(tmp_path / "a.json")) == {"a.jpg": [("a", 15, 15, 25, 25)]}


def test_classes_are_merged_renamed_and_picked(tmp_path):
    picture(tmp_path / "a.jpg")
    names = ["Hot dog", "hot  dog", "Hot dog", "couch", "sofa", "A", "a"]
    text(tmp_path / "a.xml", voc_xml(*((name, 1, 1, 9, 9) for name in names)))
    data = Dataset.open(tmp_path)
    assert data.classes == ("A", "Hot dog", "a", "couch", "sofa") and "case or spacing" in str(
        data.problems[0]
    )
    data = Dataset.open(tmp_path, rename={"Couch": "sofa"}, classes=["sofa"])
    assert (data.classes, data[0].classes.tolist()) == (("sofa",), [0, 0])
    assert len(Dataset.open(tmp_path, rename={"Hot dog": "x", "hot  dog": "y"}).classes) == 6
    with pytest.raises(BoxwrightError, match="no class cow"):
        Dataset.open(tmp_path, classes=["cow"])


@pytest.mark.parametrize("orientation", [5, 6, 7, 8, "resized"])
def test_boxes_follow_a_turned_or_resized_picture(orientation, tmp_path):
    pixels, exif = np.zeros((40, 80, 3), np.uint8), Image.Exif()
    pixels[4:14, 10:30], exif[274] = 255, 1 if orientation == "resized" else orientation
    image = Image.fromarray(pixels)
    (image.reduce(2) if orientation == "resized" else image).save(tmp_path / "a.png", exif=exif)
    images = [{"id": 1, "file_name": "a.png", "width": 80, "height": 40}]
    write_coco(
        tmp_path,
        images,
        [{"image_id": 1, "category_id": 1, "bbox": [10, 4, 20, 10]}],
        [{"id": 1, "name": "a"}],
    )
    data = check_pictures(Dataset.open(tmp_path), decode=True)
    assert data[0].boxes.tolist() == [
        list(Image.fromarray(read_pixels(tmp_path / "a.png")).getbbox())
    ]
    assert "to fit" in data.problems[0].message


def test_check_names_every_problem_and_train_drops_the_leak(tmp_path):
    for split, seed in (("train", 0), ("test", 1)):
        write_shapes(tmp_path / split, 9, seed=seed)
    shutil.copy(tmp_path / "test/000.png", tmp_path / "train/000.png")
    (tmp_path / "train/001.png").unlink()
    (tmp_path / "train/002.png").write_bytes((tmp_path / "train/002.png").read_bytes()[:900])
    picture(tmp_path / "train/003.png", (50, 90))
    done = cli("data", "check", tmp_path, "--json", "-")
    summary = json.loads(done.stdout)
    assert done.returncode == 1 and summary["classes"]["disc"] == {"train": 4, "test": 8}
    messages = {problem["place"][-7:]: problem["message"] for problem in summary["problems"]}
    for number, words in enumerate(
        ["of the test split", "no such file", "cannot be read", "is 50×90"]
    ):
        assert words in messages[f"00{number}.png"]
    parts = partition(Dataset.open(tmp_path), None)
    assert min(s.path.name for s in (*parts.training, *parts.val)) == "004.png"
    assert cli("data", "check", tmp_path / "test").returncode == 0


def test_twelve_bit_colour_and_arrays(tmp_path):
    import cv2

    eight = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    twelve = np.rint(eight / 255 * 4095).astype(np.uint16)
    for name in ("a.png", "a.tif"):
        cv2.imwrite(str(tmp_path / name), twelve[..., ::-1])
        assert (read_pixels(tmp_path / name) == eight).all()
    assert (read_pixels(twelve) == eight).all()


def test_crowded_pictures_can_score_one(tmp_path):
    boxes = [[x, y, 4, 4] for x in range(0, 100, 5) for y in range(0, 50, 5)]
    notes = [{"image_id": 0, "category_id": 0, "bbox": box, "score": 0.5} for box in boxes]
    write_coco(
        tmp_path / "data",
        [{"id": 0, "file_name": "a.jpg", "width": 100, "height": 50}],
        notes,
        [{"id": 0, "name": "a"}],
    )
    for found, wanted in ((notes, 1), ([], 0)):
        text(tmp_path / "found.json", json.dumps(found))
        result = boxwright.evaluate(None, tmp_path / "data", detections=tmp_path / "found.json")
        assert (result.ap, result.max_detections) == (pytest.approx(wanted), 300)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("a.json", '{"images": [], "categories": [], "a": ' + "[" * 200_000, "not valid COCO"),
        ("a.json", '{"shapes": [], "a": ' + "[" * 200_000, "not valid LabelMe"),
        ("data.yaml", "names: " + "[" * 200_000, "nested"),
        ("a.xml", None, "over the limit"),
        ("a.json", None, "over the limit"),
    ],
    ids=range(6),
)
def test_label_files_past_a_limit_are_refused(name, content, message, tmp_path):
    text(tmp_path / name, content or "<annotation>")
    if content is None:
        with (tmp_path / name).open("r+b") as file:
            file.truncate(5 << 30)  # sparse
    with pytest.raises(BoxwrightError, match=message):
        Dataset.open(tmp_path)
    (tmp_path / name).unlink()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [17_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(side, tmp_path):
    picture(tmp_path / "a.png")
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(BoxwrightError, match="250 megapixels"):
        read_pixels(bytes(content))


def coco_of(names, categories=("cat",)):
    images = [
        {"id": n, "file_name": name, "width": 100, "height": 50} for n, name in enumerate(names)
    ]
    notes = [{"image_id": n, "category_id": 0, "bbox": [n, 0, 9, 9]} for n in range(len(names))]
    listed = [{"id": n, "name": name} for n, name in enumerate(categories)]
    return json.dumps({"images": images, "annotations": notes, "categories": listed})


ROW, CAT = "0 .5 .5 .2 .2", [("cat", 40, 20, 60, 30)]
PIECE = {"label": "cat", "group_id": 1}
LAYOUTS = {
    "a namesake of a missing picture": (
        {"two/a.jpg": None, "a.json": coco_of(["one/a.jpg", "two/a.jpg"])},
        [("two/a.jpg", None, [("cat", 1, 0, 10, 9)])],
    ),
    "a copy of the label file": (
        {"a.jpg": None, "a.json": coco_of(["a.jpg"]), "a - Copy.json": coco_of(["a.jpg"])},
        [("a.jpg", None, [("cat", 0, 0, 9, 9)])],
    ),
    "Darknet's folder": (
        {"obj/a.jpg": None, "obj/a.txt": f"{ROW}\n0 .5", "coco.names": "person", "n.txt": "cat"}
        | {"obj.data": "names = data/n.txt\nvalid = data/test.txt", "test.txt": "data/obj/a.jpg"},
        [("obj/a.jpg", "val", CAT)],
    ),
    "keypoints": (
        {"a.jpg": None, "a.txt": f"{ROW} .1 .1", "data.yaml": "names: [cat]\nkpt_shape: [1, 2]"},
        [("a.jpg", None, CAT)],
    ),
    "drawings beside the pictures": (
        {"images/a.png": None, "drawn/a.jpg": None, "labels/a.txt": ROW, "classes.txt": "cat"},
        [("images/a.png", None, CAT)],
    ),
    "nested VOC with other files": (
        {
            f"{v}/a.{end}": content
            for v in "xy"
            for end, content in (("jpg", None), ("xml", voc_xml(*CAT)))
        }
        | {"ImageSets/Main/train.txt": "x/a", "ImageSets/Main/val.txt": "y/a"}
        | {"params.yaml": "class_names: [cat]", "sizes.csv": "1920x1080"},
        [("x/a.jpg", "train", CAT), ("y/a.jpg", "val", CAT)],
    ),
    "an object in two pieces": (
        {
            "a.jpg": None,
            "a.json": json.dumps(
                {"shapes": [PIECE | {"points": [[x, 20], [x + 5, 30]]} for x in (40, 55)]}
            ),
        },
        [("a.jpg", None, CAT)],
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_untidy_folders(name, tmp_path):
    files, wanted = LAYOUTS[name]
    for path, content in files.items():
        picture(tmp_path / path) if content is None else text(tmp_path / path, content)
    data = Dataset.open(tmp_path)
    boxes = [boxes_by_picture(data.having([s]))[s.path.name] for s in data]
    places = [s.path.relative_to(tmp_path).as_posix() for s in data]
    assert list(zip(places, (s.split for s in data), boxes, strict=True)) == wanted


def test_results_go_by_the_ids_of_the_split_that_is_scored(tmp_path):
    text(tmp_path / "data/test.json", coco_of(["a.jpg"], ("cat", "dog")))
    text(tmp_path / "data/val.json", coco_of(["b.jpg"], ("dog", "cat")))
    text(
        tmp_path / "found.json",
        '[{"image_id": 0, "category_id": 0, "bbox": [0, 0, 9, 9], "score": 1}]',
    )
    result = boxwright.evaluate(
        None, tmp_path / "data", split="test", detections=tmp_path / "found.json"
    )
    assert result.ap == pytest.approx(1)


def test_outputs_never_replace_pictures_or_labels(tmp_path):
    write_shapes(tmp_path, 2)
    picture(tmp_path / "a.tif"), picture(tmp_path / "a.jpg")
    assert "would replace" in cli("detect", tmp_path / "a.tif", "--draw", tmp_path).stderr
    labels = (tmp_path / "labels.json").read_bytes()
    done = cli("data", "check", tmp_path, "--json", tmp_path / "labels.json")
    assert done.returncode == 2 and "would replace" in done.stderr
    assert (tmp_path / "labels.json").read_bytes() == labels
    for _ in range(2):
        assert cli("detect", tmp_path, "--draw", tmp_path / "drawn").returncode == 0

"""Turned boxes, polygons, masks and odd numbers give the right box, in every format."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_files import boxes_by_picture, coco_json, folder_of, problems_of, voc_xml
from pycocotools import mask as coco_mask

from boxwright import BoxwrightError, Dataset
from boxwright.data import shapes
from boxwright.data.masks import around_brush, around_coco_mask
from boxwright.data.numbers import number

CAT = [("cat", 45, 5, 55, 45)]  # 40×10 about (50, 25), after a quarter turn
LYING = voc_xml(("cat", 30, 20, 70, 30))
HEADER = "filename,class,xmin,ymin,xmax,ymax"
ROW = "0 .5 .5 .1 .8"


def voc(inside):
    return f"<annotation><object><name>cat</name>{inside}</object></annotation>"


def points(*pairs):
    return "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in pairs)


def studio(value):
    result = [{"from_name": "label", "value": value}]
    return [{"data": {"image": "a.jpg"}, "annotations": [{"result": result}]}]


ROTATION = "<attribute><name>rotation</name><value>90.0</value></attribute>"
SAME_BOX = {
    "CVAT's COCO": (
        "a.json",
        coco_json({"bbox": [30, 20, 40, 10], "attributes": {"rotation": 90}}),
    ),
    "COCO with a rotation": ("a.json", coco_json({"bbox": [30, 20, 40, 10], "rotation": -90})),
    "COCO, degrees": ("a.json", coco_json({"bbox": [30, 20, 40, 10, 90]})),
    "COCO, radians": ("a.json", coco_json({"bbox": [30, 20, 40, 10, 1.5708]})),
    "Detectron2": ("a.json", coco_json({"bbox": [50, 25, 40, 10, 90], "bbox_mode": 4})),
    "COCO by its centre": ("a.json", coco_json({"bbox": [50, 25, 10, 40, 180]})),
    "COCO with a score": ("a.json", coco_json({"bbox": [45, 5, 10, 40, 0.9]})),
    "COCO polygon": ("a.json", coco_json({"segmentation": [[45, 5, 50, 9], [55, 45, 50, 9]]})),
    "COCO, empty box": ("a.json", coco_json({"bbox": [0] * 4, "segmentation": [[45, 5, 55, 45]]})),
    "COCO with NaN": ("a.json", coco_json({"bbox": [45, 5, 10, 40], "area": math.nan})),
    "COCO in shares": ("a.json", coco_json({"bbox": [0.45, 0.1, 0.1, 0.8]})),
    "CVAT's VOC": (
        "a.xml",
        LYING.replace("</object>", f"<attributes>{ROTATION}</attributes></object>"),
    ),
    "CVAT's LabelMe": (
        "a.xml",
        voc(f"<polygon>{points((30, 20), (70, 30))}</polygon><attributes>rotation=90</attributes>"),
    ),
    "VOC with an angle": ("a.xml", LYING.replace("</bndbox>", "<angle>1.5708</angle></bndbox>")),
    "roLabelImg": (
        "a.xml",
        voc("<robndbox><cx>50</cx><cy>25</cy><w>40</w><h>10</h><angle>1.5708</angle></robndbox>"),
    ),
    "VOC polygon": ("a.xml", voc("<polygon><x1>45</x1><y1>45</y1><x2>55</x2><y2>5</y2></polygon>")),
    "VOC in shares": ("a.xml", voc_xml(("cat", 0.45, 0.1, 0.55, 0.9))),
    "LabelMe in shares": (
        "a.json",
        {"shapes": [{"label": "cat", "points": [[0.45, 0.1], [0.55, 0.9]]}]},
    ),
    "CSV with an angle": ("a.csv", f"{HEADER},angle\na.jpg,cat,.3,.4,.7,.6,90"),
    "CSV with corners": ("a.csv", "file,x1,y1,x2,y2,x3,y3,x4,y4,label\na,50,5,55,9,50,45,45,9,cat"),
    "YOLO, degrees": ("a.txt", "0 .5 .5 .4 .2 90"),
    "YOLO, radians": ("a.txt", "0 .5 .5 .4 .2 -1.5708"),
    "YOLO with a confidence": ("a.txt", f"{ROW} .87"),
    "YOLO with a track": ("a.txt", f"{ROW} 2"),
    "YOLO with both": ("a.txt", f"{ROW} .87 12"),
    "YOLO polygon with a confidence": ("a.txt", "0 .45 .1 .55 .1 .5 .9 .87"),
    "YOLO corners": ("a.txt", "0 .45 .1 .55 .1 .55 .9 .45 .9"),
    "YOLO pentagon": ("a.txt", "0 .45 .5 .46 .9 .55 .7 .55 .3 .5 .1"),
    "YOLO pose": ("a.txt", f"{ROW} .5 .2 2 0 0 0"),
    "YOLO pose, all there": ("a.txt", f"{ROW} .5 .2 .48 .6 .52 .8"),
    "np.savetxt": ("a.txt", " ".join(f"{n:.18e}" for n in (0, 0.5, 0.5, 0.1, 0.8))),
    "printed NumPy": ("a.txt", "[np.int64(0), np.float32(0.5), 0.5, 0.1, 0.8]"),
    "a printed array": ("a.txt", "[0.  0.5 0.5 0.1 0.8]"),
    "DOTA": ("a.txt", "imagesource:GoogleEarth\ngsd:0.1\n50 5 55 9 50 45 45 9 cat 0"),
    "Label Studio": (
        "a.json",
        studio({"x": 55, "y": 10, "width": 40, "height": 20, "rotation": 90, "labels": ["cat"]}),
    ),
    "its ellipse": (
        "a.json",
        studio({"x": 50, "y": 50, "radiusX": 20, "radiusY": 10, "rotation": 90, "labels": ["cat"]}),
    ),
    "its polygon": ("a.json", studio({"points": [[45, 10], [55, 90]], "polygonlabels": ["cat"]})),
}


@pytest.mark.parametrize("name", SAME_BOX)
def test_every_way_to_write_one_box(name, tmp_path):
    file, content = SAME_BOX[name]
    folder_of(tmp_path, {"a.jpg": None, file: content, "classes.txt": "cat"})
    assert boxes_by_picture(Dataset.open(tmp_path)) == {"a.jpg": CAT}


@given(st.floats(-7, 7), st.floats(1, 99), st.floats(1, 99))
def test_turned_shapes_against_their_outlines(turn, width, height):
    def around(outline, pivot):
        turned = (outline - pivot) * np.exp(1j * turn) + pivot
        return turned.real.min(), turned.imag.min(), turned.real.max(), turned.imag.max()

    box, corner = shapes.from_corner(3, 5, width, height), 3 + 5j
    corners = corner + np.array([0, width, width + height * 1j, height * 1j])
    assert shapes.around_turned(box, turn) == pytest.approx(around(corners, corners.mean()))
    assert shapes.around_turned_at_corner(box, turn) == pytest.approx(around(corners, corner))
    steps = np.linspace(0, 2 * np.pi, 5000)
    ellipse = corner + width * np.cos(steps) + 1j * height * np.sin(steps)
    wanted = pytest.approx(around(ellipse, corner), abs=0.01)
    assert shapes.around_ellipse(3, 5, width, height, turn) == wanted


@given(st.integers(0, 2**31))
def test_masks_against_their_pixels(seed):
    rng, mask = np.random.default_rng(seed), np.zeros((37, 41), np.uint8, "F")
    for x, y, width, height in rng.integers((0, 0, 1, 1), (41, 37, 50, 50), (3, 4)):
        mask[y : y + height, x : x + width] = 255
    ys, xs = np.nonzero(mask)
    wanted = (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)
    assert around_coco_mask(coco_mask.encode(mask // 255)["counts"].decode(), 37) == wanted

    def runs(values):
        return np.diff(np.flatnonzero(np.diff(values, prepend=-1, append=-1))).tolist()

    assert around_coco_mask([0] * bool(mask[0, 0]) + runs(mask.ravel("F")), 37) == wanted
    # A brush: the count of values, their 8 bits, four widths of 16 bits, then each repeated run.
    values = np.repeat(mask.ravel(), 4)
    bits = f"{len(values):032b}00111" + "1111" * 4
    for end, length in zip(np.cumsum(runs(values)), runs(values), strict=True):
        bits += f"100{length - 1:016b}{values[end - 1]:08b}"
    assert around_brush(np.packbits(list(map(int, bits))).tobytes(), 41) == wanted


@pytest.mark.parametrize("written", ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1'234.5"])
def test_numbers_with_both_marks(written):
    assert number(written) == 1234.5


@pytest.mark.parametrize("mark", ",.")
@pytest.mark.parametrize("file", ["a.xml", "a.csv"])
def test_thousands_marks(mark, file, tmp_path):
    box, width = (900, f"1{mark}010", f"1{mark}200", f"1{mark}050"), f"2{mark}000"
    size = f"<size><width>{width}</width><height>1{mark}100</height></size><object>"
    cells = ",".join(f'"{cell}"' for cell in (*box, width, f"1{mark}100"))
    contents = {
        "a.xml": voc_xml(("cat", *box)).replace("<object>", size),
        "a.csv": f"{HEADER},width,height\na.jpg,cat,{cells}",
    }
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": (2000, 1100), file: contents[file]}))
    assert boxes_by_picture(data) == {"a.jpg": [("cat", 900, 1010, 1200, 1050)]}


def test_three_decimals_stay_decimals(tmp_path):
    files = {"a.jpg": (2000, 1100), "a.xml": voc_xml(("cat", "1.250", 2, "40.500", 30))}
    assert Dataset.open(folder_of(tmp_path, files))[0].boxes.tolist() == [[1.25, 2, 40.5, 30]]


def test_a_slip_of_the_mouse_is_no_share_and_other_units_are_refused(tmp_path):
    files = {"a.jpg": None, "a.xml": LYING, "b.jpg": None, "b.xml": voc_xml(("cat", 0, 0, 1, 1))}
    assert Dataset.open(folder_of(tmp_path / "slip", files))[1].boxes.tolist() == [[0, 0, 1, 1]]
    centres = coco_json(*[{"bbox": [0.8, 0.7, 0.4, 0.5]}] * 3)
    with pytest.raises(BoxwrightError, match="another unit"):
        Dataset.open(folder_of(tmp_path / "centres", {"a.jpg": None, "a.json": centres}))


SOUND = {"image_id": 1, "bbox": [45, 5, 10, 40]}
LOST = {
    "coco": {"a.json": coco_json({"bbox": [math.nan] * 4}, SOUND, names=("a.jpg", "b.jpg"))},
    "coco, no box": {"a.json": coco_json({"bbox": []}, SOUND, names=("a.jpg", "b.jpg"))},
    "yolo": {"a.txt": "0 .5 .5 oops .1", "b.txt": ROW, "classes.txt": "cat"},
    "yolo, zeros": {"a.txt": "0 0 0 0 0", "b.txt": ROW, "classes.txt": "cat"},
    "voc": {"a.xml": voc(""), "b.xml": voc_xml(*CAT)},
    "csv": {"a.csv": f"{HEADER}\na.jpg,cat,?,1,2,3\nb.jpg,cat,45,5,55,45"},
    "keras": {"_annotations.txt": "a.jpg 1,2,3\nb.jpg 45,5,55,45,0", "_classes.txt": "cat"},
}


@pytest.mark.parametrize("name", LOST)
def test_a_picture_that_lost_its_box_is_no_negative(name, tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "b.jpg": None} | LOST[name]))
    assert boxes_by_picture(data) == {"b.jpg": CAT}
    assert "no box is left in a.jpg" in problems_of(data)


def test_x_anylabeling_difficult(tmp_path):
    box = {"label": "cat", "points": [[1, 1], [9, 9]]}
    content = {"shapes": [box | {"difficult": True}, box | {"difficult": None}]}
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.json": content}))
    assert data[0].difficult.tolist() == [True, False]


def test_a_speck_among_sound_boxes_is_kept_unremarked(tmp_path):
    files = {"a.jpg": None, "a.xml": voc_xml(*CAT, ("cat", 7, 7, 7.5, 7.5))}
    data = Dataset.open(folder_of(tmp_path, files))
    assert (len(data[0].boxes), data.problems) == (2, [])


@pytest.mark.parametrize(
    "rows",
    [
        f"{ROW} .52 .48",
        f"{ROW} .48 .3 .52 .7",
        f"{ROW} .48 .3 .9 .52 .7 .8 .77",  # as a model writes it, with confidences
        f"{ROW} .48 .3 2 .52 .7 2\n{ROW} .5 .5 2",
    ],
)
def test_a_few_poses_without_a_description(rows, tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.txt": rows}))
    assert set(boxes_by_picture(data)["a.jpg"]) == {("0", 45, 5, 55, 45)}


def test_a_polygon_on_the_edge_holds_no_visibilities(tmp_path):
    files = {"a.jpg": None, "a.txt": "0 .5 .5 .6 .7 .3 .9 0 .4 .2 0", "data.yaml": "names: [cat]"}
    data = Dataset.open(folder_of(tmp_path, files))
    assert boxes_by_picture(data) == {"a.jpg": [("cat", 0, 0, 60, 45)]}


def test_a_triangle_that_could_be_a_pose_is_named(tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.txt": "0 .5 .3 .7 .6 .3 .6"}))
    assert boxes_by_picture(data) == {"a.jpg": [("0", 30, 15, 70, 30)]}
    assert "taken for triangles" in problems_of(data)


def test_labelimg_obb(tmp_path):
    files = {"a.txt": "YOLO_OBB\n0 50.0 25.0 40.0 10.0 -90.0\n", "b.txt": "YOLO_OBB\n"}
    files |= {"a.jpg": None, "b.jpg": None, "classes.txt": "cat"}
    data = Dataset.open(folder_of(tmp_path, files))
    assert boxes_by_picture(data) == {"a.jpg": CAT, "b.jpg": []}
    assert not data.problems


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", coco_json({"bbox": [45, 5, 10, 40], "angle": "front"})),
        ("a.csv", f"{HEADER},angle\na.jpg,cat,45,5,55,45,front"),
    ],
)
def test_an_angle_in_words_costs_no_box(name, content, tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, name: content}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}


def test_small_angles_beside_a_zero_are_no_confidences(tmp_path):
    rows = f"{ROW} 0\n0 .5 .5 .2 .4 0.785398"
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.txt": rows}))
    assert boxes_by_picture(data) == {"a.jpg": [("0", 36, 11, 64, 39), ("0", 45, 5, 55, 45)]}


@pytest.mark.parametrize(
    ("cells", "box"),
    [
        ("1,200;200.5;1,500.5;400", [1200, 200.5, 1500.5, 400]),
        ("1.200;200,5;1.500,5;400", [1200, 200.5, 1500.5, 400]),
        ("10;1.250;300;1900", [10, 1.25, 300, 1900]),  # 1900 shows that thousands have no mark
    ],
)
def test_thousands_marks_among_other_numbers(cells, box, tmp_path):
    table = f"{HEADER.replace(',', ';')}\na.png;cat;{cells}"
    data = Dataset.open(folder_of(tmp_path, {"a.png": (2000, 2000), "a.csv": table}))
    assert data[0].boxes.tolist() == [box]


@pytest.mark.parametrize(
    "content",
    [
        coco_json({"segmentation": [[[45, 5], [55, 9], [50, 45]]]}),
        coco_json({"bbox": [45, 5, 10, 40], "category_id": "1.0"}),
    ],
)
def test_coco_as_scripts_write_it(content, tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.json": content}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}


def test_a_coco_class_may_be_a_number(tmp_path):
    content = coco_json({"bbox": [45, 5, 10, 40]}) | {"categories": [{"id": 1, "name": 7}]}
    assert Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.json": content})).classes == ("7",)


@pytest.mark.parametrize(
    ("train", "val"), [({"score": 1}, {"score": 0.9}), ({"attributes": {"score": 1}}, {})]
)
def test_coco_labels_may_carry_confidences(train, val, tmp_path):
    box = {"bbox": [45, 5, 10, 40]}
    files = {
        "train.json": coco_json(box | train),
        "val.json": coco_json(box | val, names=["b.jpg"]),
    }
    data = Dataset.open(folder_of(tmp_path, files | {"a.jpg": None, "b.jpg": None}))
    assert boxes_by_picture(data) == {"a.jpg": CAT, "b.jpg": CAT}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "a.jpg,45,5,55,45,cat,0.9"),
        ("a.csv", "a.jpg,45,5,55,45,0.9,cat"),
        ("a.csv", "a.jpg,30,20,70,30,90,cat"),
        ("_annotations.txt", "a.jpg 45,5,55,45,0,0.9"),
    ],
)
def test_one_more_number_in_a_list_without_a_header(name, content, tmp_path):
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "_classes.txt": "cat", name: content}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}


def test_a_voc_object_with_two_boxes(tmp_path):
    two = voc_xml(CAT[0], ("cat", 60, 5, 70, 9)).replace("</object><object><name>cat</name>", "")
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.xml": two}))
    assert boxes_by_picture(data) == {"a.jpg": [*CAT, ("cat", 60, 5, 70, 9)]}


@pytest.mark.parametrize(
    ("count", "size", "first", "said"),
    [
        (10, (400, 200), [2, 20, 360, 160], "taken for per cent"),
        (3, (400, 200), [0.5, 10, 90, 80], "if they are per cent"),
        (2, (400, 200), [0.5, 10, 90, 80], None),
        (10, (120, 100), [0.5, 10, 90, 80], None),
    ],
)
def test_per_cent_in_a_format_of_pixels(count, size, first, said, tmp_path):
    rows = [f"a.jpg,cat,{n}.5,10,90,80" for n in range(count)]
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": size, "a.csv": "\n".join([HEADER, *rows])}))
    assert data[0].boxes[0].tolist() == pytest.approx(first)
    assert said in problems_of(data) if said else not data.problems


def test_one_text_file_with_a_pictures_name_does_not_hide_a_table(tmp_path):
    table = f"{HEADER}\na.jpg,cat,45,5,55,45\nb.jpg,cat,45,5,55,45"
    files = {"a.jpg": None, "b.jpg": None, "a.txt": "1 .2 .3 .4 .5", "labels.csv": table}
    assert boxes_by_picture(Dataset.open(folder_of(tmp_path, files))) == {
        "a.jpg": CAT,
        "b.jpg": CAT,
    }


@pytest.mark.parametrize(
    "note",
    [
        {"type": "bbox", "bbox": [30, 20, 40, 10], "attributes": {"rotation": 90.0}},
        {"type": "polygon", "points": [45, 5, 55, 9, 50, 45]},
        {"type": "ellipse", "points": [30, 20, 70, 30], "attributes": {"rotation": 90.0}},
        {"type": "mask", "rle": {"size": [50, 100], "counts": [2255, *[40, 10] * 10]}},
    ],
)
def test_datumaro(note, tmp_path):
    notes = [{"type": "label", "label_id": 0}, note | {"label_id": 1}]
    labels = [{"name": name, "parent": "", "attributes": []} for name in ("day", "cat")]
    content = {
        "info": {},
        "categories": {"label": {"labels": labels, "attributes": []}, "points": {"items": []}},
        "items": [{"id": "a", "annotations": notes, "image": {"path": "a.jpg", "size": [50, 100]}}],
    }
    files = {"annotations/Train.json": content, "images/Train/a.jpg": None, "images/x/a.jpg": None}
    data = Dataset.open(folder_of(tmp_path, files))
    assert boxes_by_picture(data) == {"a.jpg": CAT}
    assert (data[0].split, data[0].path.parent.name, data.problems) == ("train", "Train", [])


@pytest.mark.parametrize("xy", [[2, 45, 5, 10, 40], [4, 50, 25, 5, 20], [7, 45, 5, 55, 9, 50, 45]])
def test_via_3(xy, tmp_path):
    project = {
        "project": {"pid": "__VIA_PROJECT_ID__", "vid_list": ["1"]},
        "attribute": {"1": {"aname": "animal", "options": {"0": "dog", "1": "cat"}}},
        "file": {"7": {"fid": "7", "fname": "a.jpg"}},
        "metadata": {
            "1_a": {"vid": "1", "z": [], "xy": xy, "av": {"1": "1"}},
            "1_b": {"vid": "1", "z": [], "xy": [], "av": {}},
        },
        "view": {"1": {"fid_list": [7]}},
    }
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "via.json": project}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}


def test_via_with_an_embedded_picture_and_a_lost_number(tmp_path):
    rect = {"name": "rect", "x": 45, "y": 5, "width": 10, "height": 40}
    regions = [
        {"shape_attributes": shape, "region_attributes": {"class": "cat"}}
        for shape in (rect, rect | {"x": None})
    ]
    content = {"a": {"filename": "a.jpg", "base64_img_data": "A" * 9000, "regions": regions}}
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "via.json": content}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}
    assert "not made of numbers" in problems_of(data)


def test_labelimgs_empty_create_ml_file_is_a_negative(tmp_path):
    note = {"label": "cat", "coordinates": {"x": 50, "y": 25, "width": 10, "height": 40}}
    files = {"a.jpg": None, "b.jpg": None}
    for stem, notes in (("a", [note]), ("b", [])):
        files[f"{stem}.json"] = [{"image": f"{stem}.jpg", "verified": False, "annotations": notes}]
    assert boxes_by_picture(Dataset.open(folder_of(tmp_path, files))) == {"a.jpg": CAT, "b.jpg": []}


def test_a_label_studio_class_may_be_a_choice(tmp_path):
    tasks = studio({"x": 45, "y": 10, "width": 10, "height": 80, "choices": ["cat"]})
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.json": tasks}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}


def test_label_studio_numbers_as_text(tmp_path):
    value = {"x": "45", "y": "10", "width": "10", "height": "80", "rotation": "0"}
    tasks = studio(value | {"labels": ["cat"], "original_width": "100", "original_height": "50"})
    data = Dataset.open(folder_of(tmp_path, {"a.jpg": None, "a.json": tasks}))
    assert boxes_by_picture(data) == {"a.jpg": CAT}

"""Each tool's export is recognised and read, in a folder or a zip, and in its encoding."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from label_files import boxes_by_picture, coco_json, folder_of, problems_of, voc_xml
from support import cli

from boxwright import BoxwrightError, Dataset
from boxwright.data.summary import summarise

CAT = [("cat", 40, 20, 60, 30)]
ROW = "0 .5 .5 .2 .2"
CSV = "filename,class,xmin,ymin,xmax,ymax\na b.jpg,cat,40,20,60,30\n"
REGION = {"x": 40, "y": 40, "width": 20, "height": 20}
SIZE = {"original_width": 100, "original_height": 50}
VIA = {
    "filename": "a b.jpg",
    "regions": [
        {
            "shape_attributes": {"name": "ellipse", "cx": 50, "cy": 25, "rx": 10, "ry": 5},
            "region_attributes": {"quality": "good", "Type": {"cat": True, "dog": False}},
        }
    ],
}
TWO_TOOLS = [
    {"id": "r", "from_name": "box", "value": REGION} | SIZE,
    {"id": "r", "from_name": "label", "value": REGION | {"labels": ["cat"]}} | SIZE,
    {"id": "s", "from_name": "weather", "value": {"choices": ["rain"]}},
]
CENTRE = {"label": "cat", "coordinates": {"x": 50, "y": 25, "width": 20, "height": 10}}
EXPORTS = {
    "label-studio": {
        "project.json": [
            {
                "data": {"image": "/data/upload/3/0fa91c07-a_b.jpg"},
                "annotations": [{"result": TWO_TOOLS}, {"result": [], "was_cancelled": True}],
            }
        ]
    },
    "label-studio min": {
        "project.json": [
            {
                "photo": "s3://bucket/a%20b.jpg",
                "box": [REGION | SIZE | {"rectanglelabels": ["cat"]}],
            }
        ]
    },
    "yolo from Label Studio": {"labels/0fa91c07__a%20b.txt": ROW, "classes.txt": "cat"},
    "yolo with nc": {"a b.txt": ROW, "data.yaml": "train: .\nnc: 1", "obj.names": "cat"},
    "createml": {"_annotations.createml.json": [{"image": "a b.jpg", "annotations": [CENTRE]}]},
    "createml from Apple": {"a.json": [{"imagefilename": "a b.jpg", "annotation": [CENTRE]}]},
    "via": {"via.json": {"a b.jpg9": VIA}},
    "via 1": {"via.json": {"a b.jpg9": VIA | {"regions": {"0": VIA["regions"][0]}}}},
    "via project": {"via.json": {"_via_settings": {}, "_via_img_metadata": {"a b.jpg9": VIA}}},
    "via table": {
        "via.csv": "filename,file_size,file_attributes,region_count,region_id,"
        'region_shape_attributes,region_attributes\na b.jpg,9,"{}",1,0,"{""name"":""rect"",'
        '""x"":40,""y"":20,""width"":20,""height"":10}","{""kind"":""cat""}"\n'
    },
    "csv from makesense": {
        "a.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,"
        "image_height\ncat,40,20,20,10,a b.jpg,100,50"
    },
    "csv from older makesense": {"a.csv": "cat,40,20,20,10,a b.jpg,100,50"},
    "csv for RetinaNet": {"_annotations.csv": "\na b.jpg,40,20,60,30,cat\n", "ids.csv": "cat,0"},
    "csv from FiftyOne": {
        "labels/detections.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\n"
        "a b,xclick,/m/01,1,.4,.6,.4,.6\nelsewhere,xclick,/m/02,1,0,1,0,1",
        "labels/relationships.csv": "ImageID,LabelName1,LabelName2,XMin1,XMax1\n",
        "metadata/classes.csv": "/m/01,cat\n/m/02,dog",
    },
    "keras": {"_annotations.txt": "a b.jpg 40,20,60,30,1\n", "_classes.txt": "dog\ncat"},
    "keras by another name": {"labels.txt": "a b.jpg 40,20,60,30,0", "obj.names": "cat"},
    "dota": {"labelTxt/a b.txt": "40 20 60 20 60 30 40 30 cat 1", "data.yaml": "names: [cat]"},
    "csv beside strays": {
        "a.csv": CSV,
        "anchors.txt": "1 .1 .2 .3 .4",
        "a b.txt": "7 51.5 30.1 240 12",
        "old.yaml": "names: [dog]",
        "spots.json": [{"coordinates": [1, 2]}],
        "drawing.json": {"shapes": ["round"]},
    },
    "coco": {"a.json": coco_json({"bbox": [40, 20, 20, 10]}, names=["a b.jpg"]) | {"info": SIZE}},
    "voc": {"a b.xml": '<?xml version="1.0" encoding="utf-8"?>' + voc_xml(*CAT)},
    "labelme": {"a b.json": {"shapes": [{"label": "cat", "points": [[40, 20], [60, 30]]}]}},
}


def export(name, folder):
    return folder_of(folder, {"a b.jpg": None} | EXPORTS[name])


@pytest.mark.parametrize("way", ["folder", "zip", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name, way, tmp_path):
    path = export(name, tmp_path / "set")
    if way == "zip":
        path = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    for file in EXPORTS[name] if way.startswith("utf") else ():
        (path / file).write_bytes(("\ufeff" + (path / file).read_text()).encode(way))
    data = Dataset.open(path)
    assert (data.format, boxes_by_picture(data)) == (name.split()[0], {"a b.jpg": CAT})


@pytest.mark.parametrize("name", EXPORTS)
@given(seed=st.integers(0, 2**31))
def test_damaged_exports_are_read_or_refused(name, tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), export(name, tmp_path_factory.mktemp("fuzz"))
    file = folder / next(iter(EXPORTS[name]))
    content = bytearray(file.read_bytes())
    content[rng.integers(len(content))] = rng.choice(list(b'\xff\x00-9e,"[ '))
    file.write_bytes(content)
    try:
        assert all((s.boxes[:, 2:] > s.boxes[:, :2]).all() for s in Dataset.open(folder))
    except BoxwrightError as error:
        assert str(folder) in str(error)


def test_label_studio_is_written_with_its_configuration(tmp_path):
    Dataset.open(export("voc", tmp_path / "in")).save(tmp_path / "out", "labelstudio")
    (task,) = json.loads((tmp_path / "out/tasks.json").read_text())
    (result,) = task["annotations"][0]["result"]
    assert task["data"] == {"image": "/data/local-files/?d=images/a%20b.jpg"}
    assert result["value"] == REGION | {"rotation": 0, "rectanglelabels": ["cat"]}
    assert '<Label value="cat" />' in (tmp_path / "out/label_config.xml").read_text()


def test_label_studio_tasks_that_wait_are_no_negatives(tmp_path):
    notes = {"a b": [{"result": TWO_TOOLS}], "empty": [{"result": []}], "waiting": []}
    tasks = [{"data": {"image": f"{n}.jpg"}, "annotations": own} for n, own in notes.items()]
    data = Dataset.open(folder_of(tmp_path, {f"{n}.jpg": None for n in notes} | {"a.json": tasks}))
    assert boxes_by_picture(data) == {"a b.jpg": CAT, "empty.jpg": []}
    assert "waiting.jpg" in problems_of(data)


def test_a_zip_of_labels_finds_the_pictures_beside_it(tmp_path):
    with zipfile.ZipFile(folder_of(tmp_path, {"in/a b.jpg": None}) / "in/labels.zip", "w") as file:
        file.writestr("../../labels.csv", CSV)
    assert boxes_by_picture(Dataset.open(tmp_path / "in/labels.zip")) == {"a b.jpg": CAT}
    assert not list(tmp_path.rglob("*.csv"))


def test_zips_that_are_damaged_or_too_large_are_refused(tmp_path, cache):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as file:
        file.writestr("a.csv", CSV)
        file.infolist()[0].file_size = 1 << 30
    with pytest.raises(BoxwrightError, match="over the limit"):
        Dataset.open(path)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(BoxwrightError, match="cannot be unzipped"):
        Dataset.open(path)
    assert not list((cache / "unpacked").iterdir())


@pytest.mark.parametrize(
    ("encoding", "name"), [("GBK", "螺栓"), ("Shift_JIS", "ねこ"), ("windows-1251", "кот")]
)
def test_xml_is_read_as_it_declares(encoding, name, tmp_path):
    content = f"<?xml version='1.0' encoding='{encoding}'?>" + voc_xml((name, 1, 1, 9, 9))
    folder_of(tmp_path, {"a.jpg": None, "a.xml": content.encode(encoding)})
    assert Dataset.open(tmp_path).classes == (name,)


@pytest.mark.parametrize("suffix", ["xml", "json"])
def test_an_undeclared_code_page_costs_only_the_file_whose_class_it_hides(suffix, tmp_path):
    def label(name, picture):
        content = {
            "shapes": [{"label": name, "points": [[40, 20], [60, 30]]}],
            "imagePath": picture,
        }
        xml = voc_xml((name, *CAT[0][1:]), filename=picture)
        return (xml if suffix == "xml" else json.dumps(content, ensure_ascii=False)).encode(
            "cp1252"
        )

    files = {f"a.{suffix}": label("cat", "Imágenes/a.jpg"), f"b.{suffix}": label("niño", "b.jpg")}
    folder = folder_of(tmp_path / "in", files | {"a.jpg": None, "b.jpg": None})
    done = cli("data", "convert", folder, "--to", "coco", "--out", tmp_path / "out")
    assert done.returncode == 1 and f"b.{suffix}" in done.stderr and "as UTF-8" in done.stderr
    assert boxes_by_picture(Dataset.open(tmp_path / "out")) == {"a.jpg": CAT}


@pytest.mark.parametrize("ids", [("10", "2"), ("1.0e+01", "2.000")])
@pytest.mark.parametrize("kind", ["yolo", "csv"])
def test_numbered_classes_keep_their_numbers(ids, kind, tmp_path):
    files = {"a.txt": "".join(f"{n} .5 .5 .2 .2\n" for n in ids)}
    if kind == "csv":
        files = {"a.csv": "".join(f"a.jpg,40,20,60,30,{n}\n" for n in ids)}
    data = Dataset.open(folder_of(tmp_path / "in", files | {"a.jpg": None}))
    data.save(tmp_path / "out", "yolo")
    lines = (tmp_path / "out/labels/train/a.txt").read_text().splitlines()
    assert data.classes == ("2", "10") and [line.split()[0] for line in lines] == ["10", "2"]
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"][10] == "10"


def test_a_count_of_classes_and_lists_that_grew(tmp_path):
    files = {"a.jpg": None, "a.txt": ROW}
    counted = folder_of(tmp_path / "a/counted", files | {"data.yaml": "train: .\nnc: 3"})
    grown = folder_of(tmp_path / "b/grown", files | {"classes.txt": "a", "x/classes.txt": "a\nb"})
    assert (Dataset.open(counted).classes, Dataset.open(grown).classes) == (
        tuple("012"),
        tuple("ab"),
    )


@pytest.mark.parametrize("config", [{}, {"data.yaml": "train: images\nnames: [cat]"}])
@pytest.mark.parametrize(("labelled", "kept"), [(2, 3), (8, 11)])
def test_many_pictures_without_label_files_are_not_taught(config, labelled, kept, tmp_path):
    files = {f"images/{n}.jpg": None for n in range(11)} | {"labels/10.txt": ""} | config
    data = Dataset.open(
        folder_of(tmp_path, files | {f"labels/{n}.txt": ROW for n in range(labelled)})
    )
    assert len(data) == kept and boxes_by_picture(data)["10.jpg"] == []
    assert ("8 of 11 pictures have no label file" in problems_of(data)) == (kept == 3)


def test_a_split_that_the_description_forgot(tmp_path):
    files = {"data.yaml": "train: train/images\nnames: [cat]"}
    for split in ("train", "test"):
        files |= {f"{split}/images/a.jpg": None, f"{split}/labels/a.txt": ROW}
    assert Dataset.open(folder_of(tmp_path, files)).splits == ("train", "test")
    assert Dataset.open(tmp_path / "data.yaml").splits == ("train",)


@pytest.mark.parametrize("copy", ["all.json", "trainval.json", "test/labels.json"])
def test_a_file_that_repeats_others_is_one_problem(copy, tmp_path):
    names = {"train": ["a.jpg", "b.jpg"], "val": ["c.jpg", "d.jpg"]}
    files = {f"{s}/{n}": (100 + ord(n[0]), 50) for s in names for n in names[s]}
    labels = {f"{split}/labels.json": own for split, own in names.items()}
    labels[copy] = names["train"] + ([] if "/" in copy else names["val"])
    for path, own in labels.items():
        files[path] = coco_json(names=own) | {
            "images": [
                {"id": n, "file_name": n, "width": 100 + ord(n[0]), "height": 50} for n in own
            ]
        }
    summary, data = summarise(Dataset.open(folder_of(tmp_path, files)))
    assert [sample.split for sample in data] == ["train", "train", "val", "val"]
    assert [problem.place for problem in summary.problems] == [str(tmp_path / copy)]


def test_what_looked_like_labels_is_named(tmp_path):
    files = {"a.jpg": None, "boxes.json": {"boxes": []}, "boxes.csv": "a,b", "boxes.xlsx": ""}
    with pytest.raises(BoxwrightError, match=r"json: not the JSON.*csv: no row.*xlsx: save"):
        Dataset.open(folder_of(tmp_path, files))


def test_pictures_of_other_kinds_are_a_problem(tmp_path):
    (export("voc", tmp_path) / "b.NEF").touch()
    assert "b.NEF: this kind of picture is not read" in problems_of(Dataset.open(tmp_path))

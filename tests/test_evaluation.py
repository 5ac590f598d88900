import json

import numpy as np
import pytest
from label_files import picture
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import write_shapes

import boxwright
from boxwright import BoxwrightError, Dataset


def write_lines(path, found):
    """`found` maps picture names to (box, label, score)."""
    records = [
        {
            "image": name,
            "detections": [dict(zip(("box", "label", "score"), d, strict=True)) for d in rows],
        }
        for name, rows in found.items()
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def one_picture(folder, boxes, difficult=()):
    annotations = [
        {"image_id": 1, "category_id": 7, "bbox": box, "difficult": int(index in difficult)}
        for index, box in enumerate(boxes)
    ]
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 200}],
        "categories": [{"id": 7, "name": "cat"}, {"id": 9, "name": "unused"}],
        "annotations": annotations,
    }
    (folder / "labels.json").write_text(json.dumps(content))
    return Dataset.open(folder / "labels.json")


@pytest.mark.parametrize("labels", ["v1/instances_default.json", "v2/instances_v2.json"])
@pytest.mark.parametrize("crowds", [False, True])
def test_coco_figures_equal_pycocotools(shared, labels, crowds, tmp_path):
    content = json.loads((shared / f"voc100/labels/coco_format_{labels}").read_text())
    for annotation in content["annotations"][:: 7 if crowds else 1000]:
        annotation.update(iscrowd=int(crowds), area=annotation["area"] / 2)
    (tmp_path / "labels.json").write_text(json.dumps({"info": {}} | content))
    given = shared / "voc100/detections/coco_dets.json"
    theirs = json.loads(given.read_text())
    image_ids = {image["file_name"]: image["id"] for image in content["images"]}
    class_ids = {category["name"]: category["id"] for category in content["categories"]}
    results = [
        {
            "image_id": image_ids[theirs["images"][d["image_id"]]["file_name"]],
            "category_id": class_ids[theirs["categories"][d["category_id"]]["name"]],
            "bbox": d["bbox"],
            "score": d["score"],
        }
        for d in theirs["annotations"]
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    truth = COCO(tmp_path / "labels.json")
    oracle = COCOeval(truth, truth.loadRes(results), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()

    for detections in (given, tmp_path / "results.json"):
        r = boxwright.evaluate(None, tmp_path / "labels.json", detections=detections)
        ours = [r.ap, r.ap50, r.ap75, r.ap_small, r.ap_medium, r.ap_large, r.ar]
        assert r.ap > 0.2
        np.testing.assert_allclose(ours, oracle.stats[[0, 1, 2, 3, 4, 5, 8]], atol=1e-6, rtol=0)
        person = oracle.eval["precision"][
            :, :, oracle.params.catIds.index(class_ids["person"]), 0, -1
        ]
        assert r.per_class["person"].ap == pytest.approx(person.mean(), abs=1e-6)


def test_voc_figures_of_a_worked_example(tmp_path):
    data = one_picture(tmp_path, [[40 * n, 0, 30, 30] for n in range(5)], difficult=[4])
    # A hit, a duplicate, the difficult one, a hit, a miss, a hit. One object is never found.
    places = [(0, 0.9), (1, 0.8), (160, 0.7), (40, 0.6), (100, 0.5), (80, 0.4)]
    rows = [([x, 0, x + 30, 30], "cat", score) for x, score in places]
    result = boxwright.evaluate(None, data, detections=write_lines(tmp_path / "d", {"a.jpg": rows}))
    # Precision is 1, 2/3 and 3/5 at recall 1/4, 1/2 and 3/4.
    assert result.voc_ap_all_point == pytest.approx((1 + 2 / 3 + 3 / 5) / 4)
    assert result.voc_ap_11_point == pytest.approx((3 * 1 + 3 * 2 / 3 + 2 * 3 / 5) / 11)
    assert result.best_threshold == pytest.approx(0.2)
    assert (result.per_class["cat"].objects, result.per_class["unused"].ap) == (4, None)


def test_perfect_detections_score_one_and_none_score_zero(tmp_path):
    data = Dataset.open(write_shapes(tmp_path / "data"))
    perfect = {
        f"elsewhere\\{s.path.name}": [
            (box, data.classes[label].upper(), 1.0)
            for box, label in zip(s.boxes.tolist(), s.classes, strict=True)
        ]
        for s in data
    }
    for found, wanted in ((perfect, 1), ({name: [] for name in perfect}, 0)):
        result = boxwright.evaluate(None, data, detections=write_lines(tmp_path / "d", found))
        assert (result.ap, result.voc_ap_11_point, result.voc_ap_all_point) == pytest.approx(
            [wanted] * 3
        )
        assert (result.split, result.pictures) == ("all", 12)


def test_what_would_score_zero_by_mistake_is_refused(tmp_path):
    data = Dataset.open(write_shapes(tmp_path / "data"))
    with pytest.raises(BoxwrightError, match="share no class"):
        boxwright.evaluate(boxwright.load(), data)
    other = write_lines(tmp_path / "d", {"other.png": [([0, 0, 9, 9], "disc", 1)]})
    with pytest.raises(BoxwrightError, match="none of its pictures"):
        boxwright.evaluate(None, data, detections=other)
    other.write_text('{"image": "000.png", "detections": []}\n{"image": 3}')
    with pytest.raises(BoxwrightError, match="line 2"):
        boxwright.evaluate(None, data, detections=other)


def test_recall_of_a_worked_example(tmp_path):
    data = one_picture(tmp_path, [[0, 0, 40, 40], [100, 0, 40, 40], [0, 100, 9, 9]], difficult=[2])
    picture(tmp_path / "a.jpg", (200, 200))
    misses = [([50, 50, 60, 60], "object", 0.5)] * 8
    rows = [([100, 0, 140, 24], "object", 0.1), *misses, ([0, 0, 40, 40], "object", 0.9)]
    proposer = boxwright.load_proposer(write_lines(tmp_path / "p", {"a.jpg": rows}))
    result = boxwright.evaluate_proposals(proposer, data)
    assert [result.recall["0.5"][count] for count in ("1", "5", "10", "1000")] == [0.5, 0.5, 1, 1]
    assert result.recall["0.7"]["1000"] == result.auc["0.7"] == pytest.approx(0.5)
    assert result.average_recall["10"] == pytest.approx(0.5 + 0.5 * 3 / 10)
    # A step from 0.5 to 1, drawn as a slope between 5 and 10 boxes.
    assert result.auc["0.5"] == pytest.approx(1 - 0.5 * np.log(50) / 2 / np.log(2000))

import json

import numpy as np
import pytest
from label_files import picture, text
from support import cli, write_shapes

from boxwright import Dataset
from boxwright.evaluation import errors
from boxwright.evaluation.predictions import Prediction

NAMES = ("<script>document.title='ran'</script>", "=1+1")


def test_a_worked_example_of_every_error(tmp_path):
    picture(tmp_path / "a.jpg", (200, 50))
    objects = [("a", 0), ("a", 20), ("a", 40), ("a", 60), ("b", 80)]
    shapes = [{"label": name, "points": [[x, 0], [x + 10, 10]]} for name, x in objects]
    text(tmp_path / "a.json", json.dumps({"shapes": shapes}))
    data = Dataset.open(tmp_path)
    # background, right, duplicate, poor box, wrong class, right; the object at 60 is missed
    lefts, classes = [150, 0, 1, 25, 40, 80], np.array([0, 0, 0, 0, 1, 1])
    found = Prediction(
        np.array([[x, 0, x + 10, 10.0] for x in lefts]), np.linspace(0.9, 0.4, 6), classes
    )
    verdict = errors.judge(data[0], found)
    costs = {cost.kind: cost for cost in errors.error_costs(data, [found], [verdict])}
    assert [cost.count for cost in costs.values()] == [1] * 5
    # Class a starts at 1/2 × 1/4, and class b at 1/2.
    gains = {
        "background": 1 / 8,
        "duplicate": 0,
        "poor box": 1 / 8,
        "wrong class": 1 / 10 + 1 / 2,
        "missed": 1 / 24,
    }
    assert {kind: 2 * cost.ap50 for kind, cost in costs.items()} == pytest.approx(gains)
    assert errors.confusion(data, [verdict]).tolist() == [[1, 1, 2], [0, 1, 0], [3, 0, 0]]


def test_pages_load_nothing_and_names_stay_text(page, tmp_path):
    data = Dataset.open(write_shapes(tmp_path / "<b>data", 6, NAMES))
    lines = [
        {
            "image": s.path.name,
            "detections": [
                {"box": box, "label": NAMES[0], "score": 0.5} for box in s.boxes.tolist()
            ],
        }
        for s in data
    ]
    text(tmp_path / "found.jsonl", "\n".join(map(json.dumps, lines)))
    done = cli(
        "eval",
        data.source,
        "--detections",
        tmp_path / "found.jsonl",
        "--report",
        tmp_path / "a.html",
    )
    assert done.returncode == 0, done.stderr
    assert cli("data", "check", data.source, "--sheet", tmp_path / "b.html").returncode == 0
    for name, pictures in (("a.html", 5), ("b.html", 6)):
        page.goto((tmp_path / name).as_uri())
        assert page.title().startswith("<b>data") and page.locator("script").count() == 0
        assert all(label in page.text_content("body") for label in NAMES)
        assert page.locator("svg image").count() == pictures
    assert [url for url in page.asked if not url.startswith(("data:", tmp_path.as_uri()))] == []

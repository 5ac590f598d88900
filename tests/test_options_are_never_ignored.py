"""An option has its effect, or is refused."""

import numpy as np
import pytest
import typer
from support import DEMO_PHOTO, command, contents

import boxwright
from boxwright import BoxwrightError
from boxwright.cli import app
from boxwright.core.images import read_pixels


def single_options():
    commands = typer.main.get_command(app).commands
    named = [*commands.items(), *((f"data {n}", c) for n, c in commands["data"].commands.items())]
    return [
        (name, option.opts[0])
        for name, each in named
        for option in each.params
        if option.param_type_name == "option" and not (option.multiple or option.is_flag)
    ]


def test_no_option_is_taken_twice_or_empty(here):
    assert len(single_options()) > 60
    for name, option in single_options():
        # With --help, nothing runs even if the option is let through.
        twice = command(*name.split(), option, "1", option, "2", "--help")
        assert twice.returncode == 2 and f"{option} is given 2 times" in twice.stderr
        assert f"{option} is empty" in command(*name.split(), option, "", "--help").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export ssd-voc --out new --format tflite", "only ONNX"),
        ("export ssd-voc --out new --classes cat", "--classes goes with"),
        ("export ssd-voc --out new --rename cat=pet", "--rename goes with"),
        ("detect photos --out new", "for --labels"),
        ("data check data --rename cat=a --rename cat=b", "two values"),
        ("data convert data --to tfrecord --out new --no-pictures", "holds its pictures"),
        ("eval data --detections found.jsonl --tile 64", "--tile is for a model"),
        ("eval data --detections found.jsonl --device cuda", "--device is for"),
        ("propose photos --beta 0.5 --set beta=0.6", "two values"),
        ("propose photos --method found.jsonl --model deepbox", "takes no --model"),
    ],
)
def test_an_option_without_effect_is_refused(line, message, here):
    command("detect", "photos", "--json", "found.jsonl")
    before, done = contents(here), command(*line.split())
    assert done.returncode == 2 and message in done.stderr
    assert contents(here) == before


def test_max_detections_bounds_a_tiled_picture_and_keeps_the_best():
    detector, cats = boxwright.load(), np.tile(read_pixels(DEMO_PHOTO), (2, 2, 1))
    every, few = (detector(cats, score=0, tile=500, max_detections=most) for most in (None, 3))
    assert len(every) > 3
    np.testing.assert_array_equal(few.boxes, every.boxes[:3])
    with pytest.raises(BoxwrightError, match="from 1 to"):
        detector(cats, max_detections=np.int64(0))


def test_filter_knows_the_models_classes():
    found = boxwright.load()(DEMO_PHOTO)
    assert (found.filter("Cat").labels, found.filter("dog").labels) == (["cat"], [])
    for wrong in ("people", ["cat", "people"], [15]):
        with pytest.raises(BoxwrightError, match=r"no class .*person"):
            found.filter(score=0.99).filter(wrong)

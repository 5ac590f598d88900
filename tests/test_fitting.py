"""A spec follows the data and the budget, but for what the user set."""

import msgspec
import numpy as np
import pytest

from boxwright import Dataset
from boxwright.training.fitting import fitted_to
from boxwright.training.request import Request

MINUTE, HOUR = 2500, 250_000  # pictures


@pytest.fixture
def fit(shapes, tmp_path):
    """The spec for 300 pictures, from their height and width and those of their objects."""
    data = Dataset.open(shapes)

    def fit(frame, side, pictures, model=None, objects=1, size=None, weights=None):
        boxes = np.array([[0.0, 0, side[1], side[0]]] * objects)
        sample = msgspec.structs.replace(data[0], boxes=boxes, height=frame[0], width=frame[1])
        options = (model, weights, None, None, size, True, 0, False, False, None, "cpu")
        return fitted_to(data.having([sample] * 300), Request(tmp_path, *options).start(), pictures)

    return fit


def test_crowded_pictures_raise_the_caps(fit):
    spec = fit((900, 900), (30, 30), MINUTE, "faster-rcnn", objects=150)
    assert (spec.output.max_detections, spec.rpn.proposals) == (300, 600)


@pytest.mark.parametrize("pictures", [MINUTE, HOUR])
def test_large_objects_get_the_usual_area_in_the_pictures_shape(fit, pictures):
    assert fit((900, 900), (300, 200), pictures).input.size == (320, 320)
    assert fit((1080, 1440), (300, 200), pictures).input.size == (288, 384)
    assert fit((4000, 50), (900, 40), pictures).input.size == (544, 192)


def test_small_objects_get_more_pixels_as_the_time_allows(fit):
    sides = [fit((2000, 2000), (40, 40), n).input.size[0] for n in (100, MINUTE, 5 * MINUTE, HOUR)]
    assert sides == [320, 384, 576, 768]
    assert fit((2000, 2000), (125, 125), HOUR).input.size == (512, 512)  # 32 pixels each
    assert fit((300, 300), (5, 5), HOUR).input.size == (448, 448)


def test_lines_of_text_get_height_and_no_width(fit):
    assert fit((1000, 1000), (40, 300), HOUR).input.size == (800, 320)


def test_a_long_run_trains_more_layers_more_gently_on_harder_views(fit):
    short, long = (fit((900, 900), (300, 200), n).training for n in (MINUTE, HOUR))
    assert long.frozen_stride < short.frozen_stride and long.learning_rate < short.learning_rate
    assert long.augment.mosaic > short.augment.mosaic and long.augment.zoom > short.augment.zoom


def test_imagenet_weights_keep_the_presets_low_rate(fit):
    base, fresh = (fit((900, 900), (300, 200), MINUTE, weights=w) for w in (None, "imagenet"))
    assert fresh.training.extractor_learning_rate < base.training.extractor_learning_rate


def test_what_the_user_set_stays(fit, tmp_path):
    (path := tmp_path / "spec.toml").write_text(
        "training.learning_rate = 0.001\ntraining.augment.mosaic = 0\ntraining.start_scale = 1"
    )
    training = fit((2000, 2000), (40, 40), HOUR, path).training
    assert (training.learning_rate, training.augment.mosaic, training.start_scale) == (0.001, 0, 1)
    assert training.augment.zoom > 1.5
    assert fit((1080, 1920), (20, 20), HOUR, size=256).input.size == (256, 256)

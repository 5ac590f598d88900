"""What a training batch shows."""

import numpy as np
import pytest
from PIL import Image

from boxwright import Dataset
from boxwright.core.presets import preset
from boxwright.core.spec_edits import override
from boxwright.engine.preprocess import prepare
from boxwright.training.batches import Batches


@pytest.fixture
def noise(tmp_path):
    """Each resize makes something else of noise."""
    pixels = np.random.default_rng(0).integers(0, 256, (420, 500, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    (tmp_path / "a.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,thing,50,84,250,336")
    return pixels, Dataset.open(tmp_path)


@pytest.mark.parametrize("rule", ["tensorflow", "torchvision"])
@pytest.mark.parametrize("kind", ["none", "jitter"])
def test_an_imported_model_learns_from_what_its_own_resize_gives(rule, kind, noise):
    pixels, data = noise
    still = {"kind": kind, "flip": False, "zoom": 1, "colour": 0, "mosaic": 0}
    changes = {"input": {"size": (96, 96), "resize": rule}, "training": {"augment": still}}
    spec = override(preset("ssd"), changes, "test")
    images, targets, _ = Batches(data, spec, seed=0).make(0, 0)
    np.testing.assert_allclose(images[0], prepare(pixels, spec.input)[0], atol=0.5)
    np.testing.assert_allclose(targets[0].boxes, [[9.6, 19.2, 48, 76.8]], rtol=1e-5)


def test_a_window_shows_objects_at_the_size_of_the_whole_input(noise):
    changes = {"window": 256, "start_scale": 0.5, "augment": {"zoom": 1, "mosaic": 0}}
    spec = override(preset("ssd"), {"input": {"size": (288, 512)}, "training": changes}, "test")
    batches = Batches(noise[1], spec, seed=0)
    assert batches.make(0, 0).images.shape[2:] == (96, 192)
    late = [batches.make(step, 1) for step in range(10)]
    assert {batch.images.shape[2:] for batch in late} == {(192, 352)}
    widths = [box[2] - box[0] for batch in late for t in batch.targets for box in t.boxes]
    assert max(widths) == pytest.approx(512 * 200 / 500, abs=0.5)

"""From a TF Object Detection API model to a model folder."""

import logging
from collections.abc import Sequence
from pathlib import Path

from boxwright.core.errors import BoxwrightError
from boxwright.core.spec_edits import override
from boxwright.core.specs import SsdSpec
from boxwright.data.tensorflow.label_map import read_label_map
from boxwright.importers.saving import save_import, unused_class
from boxwright.importers.tfod.config import read_pipeline
from boxwright.importers.tfod.layout import find_config, find_names, find_weights
from boxwright.importers.tfod.variables import read_variables
from boxwright.importers.tfod.weights import fill
from boxwright.networks.build import build_network

log = logging.getLogger(__name__)

_RESNET = [level / 255 for level in (123.68, 116.779, 103.939)], [1 / 255] * 3
_MOBILENET = [0.5] * 3, [0.5] * 3


def convert(
    path: Path, out: Path, classes: Sequence[str] | Path | None, clip_before_nms: bool
) -> None:
    weights = find_weights(path)
    config = find_config(path, weights)
    pipeline = read_pipeline(config)
    log.info("Importing %s with %s", weights, config)
    variables = read_variables(weights, pipeline.moving_averages)
    names = _class_names(classes or find_names(config, pipeline.label_maps), pipeline.classes)

    one_stage = isinstance(pipeline.spec, SsdSpec)
    clipping = {"clip_after_nms": not clip_before_nms}
    spec = override(
        pipeline.spec,
        {
            "output": clipping,
            "training": {"augment": {"flip": pipeline.training["augment"]["flip"]}},
        }
        | ({} if one_stage else {"rpn": clipping}),
        config,
    )
    network = build_network(spec, len(names))
    network.set_normalisation(*(_MOBILENET if one_stage else _RESNET))
    fill(network, pipeline.spec, variables, weights)
    save_import(network, spec, names, out, "TensorFlow Object Detection API", pipeline.architecture)


def _class_names(given: Sequence[str] | Path | None, count: int) -> tuple[str, ...]:
    if given is None:
        log.warning("No label map was found, so classes go by their ids; pass it as --classes")
        return tuple(str(number) for number in range(1, count + 1))
    if isinstance(given, Path):
        log.info("Class names are from %s", given)
        by_id = read_label_map(given).names
        if max(by_id) > count:
            raise BoxwrightError(f"{given}: has the id {max(by_id)}, but num_classes is {count}")
        given = [by_id.get(number, unused_class(number)) for number in range(1, count + 1)]
    if len(given) != count or len(set(given)) != count:
        raise BoxwrightError(f"the model needs {count} class names, all different")
    return tuple(given)

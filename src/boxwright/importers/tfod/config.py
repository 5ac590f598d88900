"""A `pipeline.config` as a model spec, and its training settings as changes to that spec."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from boxwright.core.errors import BoxwrightError
from boxwright.core.spec_edits import override
from boxwright.core.specs import FasterRcnnSpec, SsdSpec
from boxwright.data.tensorflow.text import Message, read_message
from boxwright.importers.tfod import faster_rcnn_config, ssd_config
from boxwright.importers.tfod.fields import bounded, one_of

_LARGEST_BATCH = 32  # a larger one was meant for a pod of TPUs, as was its learning rate
_OPTIMIZERS = {"momentum_optimizer": "sgd", "adam_optimizer": "adamw"}
_PEAK_RATES = {
    "constant_learning_rate": "learning_rate",
    "exponential_decay_learning_rate": "initial_learning_rate",
    "manual_step_learning_rate": "initial_learning_rate",
    "cosine_decay_learning_rate": "learning_rate_base",
}


@dataclass(frozen=True)
class Pipeline:
    spec: SsdSpec | FasterRcnnSpec
    architecture: str
    classes: int
    label_maps: list[str]
    """The paths that it gives, which are often stale."""
    moving_averages: bool
    """Whether an export takes the weights' moving averages."""
    training: dict[str, Any]
    """The training settings that have a counterpart, as changes to `spec.training`."""
    left: list[str]
    """The training settings that have none."""


def is_config(path: Path) -> bool:
    return path.suffix.lower() in (".config", ".pbtxt") and path.is_file()


def read_pipeline(path: Path) -> Pipeline:
    config = read_message(path)
    if "graph_rewriter" in config:
        raise config.error("graph_rewriter (quantized training) is not supported", "graph_rewriter")
    kind, model = one_of(config, "model", ("ssd", "faster_rcnn"))
    spec = (
        ssd_config.ssd_spec(model) if kind == "ssd" else faster_rcnn_config.faster_rcnn_spec(model)
    )
    classes = bounded(model, "num_classes", 0, 1, 20_000)
    for name, line in model.unread(f"{kind}."):
        raise BoxwrightError(f"{path}, line {line}: {name} is not supported")
    override(spec, {}, path)  # checks every value's range

    settings = config.child("train_config")
    training = _training(settings)
    if kind == "ssd":
        training["frozen_norm"] = model.get("freeze_batchnorm", False)
        if training.get("batch_size") == 1:
            training["batch_size"] = 2  # the batch norm of a 1×1 map needs two pictures
    else:
        trainable = model.child("feature_extractor").get("batch_norm_trainable", False)
        training["frozen_norm"] = not trainable
    losses = (ssd_config if kind == "ssd" else faster_rcnn_config).LOSS_FIELDS
    readers = (*config.children("train_input_reader"), *config.children("eval_input_reader"))
    return Pipeline(
        spec,
        model.child("feature_extractor").get("type", ""),
        classes,
        [name for reader in readers for name in reader.values("label_map_path", str)],
        any(c.get("use_moving_averages", False) for c in config.children("eval_config")),
        training,
        [
            *dict.fromkeys(name for name, _ in settings.unread()),
            *(name for name in losses if name in model),
            *(item.name for item in config.fields if item.name.endswith("_input_reader")),
        ],
    )


def _training(settings: Message) -> dict[str, Any]:
    options = settings.children("data_augmentation_options")

    def asks_for(name: str) -> bool:
        return bool([option.child(name) for option in options if name in option])

    changes: dict[str, Any] = {
        "augment": {
            "flip": asks_for("random_horizontal_flip"),
            "kind": "ssd" if asks_for("ssd_random_crop") else "none",
        }
    }
    if settings.peek("batch_size", 1) > _LARGEST_BATCH:
        return changes
    if "batch_size" in settings:
        changes["batch_size"] = bounded(settings, "batch_size", 1, 1, _LARGEST_BATCH)
    optimizers = settings.child("optimizer")
    for name in _OPTIMIZERS.keys() & {item.name for item in optimizers.fields}:
        schedules = optimizers.child(name).child("learning_rate")
        for schedule in _PEAK_RATES.keys() & {item.name for item in schedules.fields}:
            block = schedules.child(schedule)
            steps = [step.peek("learning_rate", 0.002) for step in block.children("schedule")]
            if (rate := max([block.get(_PEAK_RATES[schedule], 0.002), *steps])) <= 0:
                continue
            changes |= {"optimizer": _OPTIMIZERS[name], "weight_decay": 0}
            changes |= {"learning_rate": rate, "extractor_learning_rate": rate}
    return changes

"""A trained model's variables by name, from a TF1 or TF2 checkpoint or a frozen graph."""

import io
import math
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_bytes
from boxwright.data.tensorflow.messages import MESSAGES
from boxwright.importers.tfod.bundle import FLOAT32, Bundle, read_varint

Variables = Mapping[str, Callable[[], NDArray[np.float32]]]

_AVERAGE = "/ExponentialMovingAverage"
# What a checkpoint holds besides the model.
_BOOKKEEPING = re.compile(
    r"/(Momentum|RMSProp|Adam|ExponentialMovingAverage)(_1)?$|\.OPTIMIZER_SLOT|^optimizer/"
    r"|^(global_step|step|save_counter|beta[12]_power|_CHECKPOINTABLE_OBJECT_GRAPH)\b"
)
_WEIGHT = re.compile(r"/(\w*weights|biases|gamma|beta|moving_mean|moving_variance)$")
_MAX_GRAPH_BYTES = 2 << 30  # protobuf's own limit
_MAX_REPEATED = 1 << 16


def read_variables(path: Path, moving_averages: bool) -> Variables:
    if path.suffix.lower() == ".pb":
        return _frozen(path)
    bundle = Bundle(path)
    names, found = bundle.variable_names(), {}
    for key in bundle.entries:
        if not _BOOKKEEPING.search(key):
            averaged = moving_averages and key + _AVERAGE in bundle.entries
            name = names.get(key) or key
            if name in found:
                raise BoxwrightError(f"{path}: holds two variables called {name}")
            found[name] = partial(bundle.tensor, key + _AVERAGE * averaged)
    return found


def _frozen(path: Path) -> Variables:
    """A graph is a row of fields, mostly nodes. Taking each by itself gives errors a place."""
    content = read_bytes(path, _MAX_GRAPH_BYTES)
    stream, found = io.BytesIO(content), {}
    while (offset := stream.tell()) < len(content):
        try:
            tag, length = read_varint(stream), read_varint(stream)
            field = stream.read(length if tag & 7 == 2 else 0)
            if tag & 7 not in (0, 2) or (tag & 7 == 2 and len(field) < length):
                raise ValueError("this node is cut off or damaged")
            node = MESSAGES["Node"].FromString(field if tag >> 3 == 1 else b"")
        except (ValueError, DecodeError) as error:
            raise BoxwrightError(f"{path}, offset {offset}: not a frozen graph: {error}") from None
        if node.op == "Const" and _WEIGHT.search(node.name):
            for attribute in node.attr:
                if attribute.key == "value":
                    place = f"{path}, offset {offset}: {node.name}"
                    found[node.name] = partial(_constant, attribute.value.tensor, place)
    return found


def _constant(tensor: Any, place: str) -> NDArray[np.float32]:
    shape = [dimension.size for dimension in tensor.shape.dim]
    count = math.prod(shape)
    if tensor.dtype == FLOAT32 and min(shape, default=1) > 0 and len(shape) <= 4:
        if len(tensor.content) == 4 * count:
            return np.frombuffer(tensor.content, "<f4").reshape(shape)
        if not tensor.content and 0 <= count - len(tensor.floats) <= _MAX_REPEATED:
            listed = np.array(tensor.floats or [0], np.float32)  # the last value repeats
            return np.pad(listed, (0, count - len(listed)), "edge").reshape(shape)
    raise BoxwrightError(f"{place} is not a whole float32 tensor")

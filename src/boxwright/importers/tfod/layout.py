"""Finding the config, the weights and the label map in a folder as users have it."""

import re
from pathlib import Path, PureWindowsPath

from boxwright.core.errors import BoxwrightError, some
from boxwright.data.tensorflow.label_map import find_label_map
from boxwright.data.tensorflow.text import read_message

_SAVED_MODEL = ("saved_model", "fingerprint", "keras_metadata")


def is_tensorflow(path: Path) -> bool:
    """A folder, a config, a frozen graph, or a checkpoint by any of its names."""
    named = path.suffix.lower() in (".config", ".pb", ".index", ".meta")
    return named or path.is_dir() or Path(f"{path}.index").is_file()


def find_weights(path: Path) -> Path:
    """A checkpoint's index, or a frozen graph. Of several checkpoints, the latest."""
    if path.suffix.lower() == ".pb" and path.stem not in _SAVED_MODEL:
        return path
    for index in (Path(f"{path}.index"), path.with_suffix(".index")):
        if not path.is_dir() and index.is_file():
            return index
    folder = path if path.is_dir() else path.parent
    for home in (folder, folder / "checkpoint"):
        if indexes := sorted(home.glob("*.index"), key=_step):
            return _latest_named(home) or indexes[-1]
    graphs = [graph for graph in folder.glob("*.pb") if graph.stem not in _SAVED_MODEL]
    if not graphs:
        raise BoxwrightError(
            f"{folder}: holds no checkpoint and no frozen graph; a SavedModel is not read, "
            "but the exporter leaves a checkpoint beside it"
        )
    usual = [graph for graph in graphs if graph.name == "frozen_inference_graph.pb"] or graphs
    if len(usual) != 1:
        raise BoxwrightError(f"{folder}: holds several graphs ({some(usual)}); name one")
    return usual[0]


def find_config(path: Path, weights: Path) -> Path:
    if path.suffix.lower() == ".config":
        return path
    for folder in (weights.parent, weights.absolute().parent.parent):
        configs = sorted(folder.glob("*.config"))
        usual = [config for config in configs if config.name == "pipeline.config"] or configs
        if len(usual) > 1:
            raise BoxwrightError(f"{folder}: holds several configs ({some(usual)}); name one")
        if usual:
            return usual[0]
    raise BoxwrightError(f"{weights}: no pipeline.config lies beside it, or one folder up")


def find_names(config: Path, written: list[str]) -> Path | None:
    """The label map: where the config says, under that name nearby, or the only one beside it."""
    home = config.absolute().parent
    for name in map(PureWindowsPath, written):
        for folder in (home, *home.parents[:2]):
            for candidate in (folder / name.as_posix(), folder / name.name):
                if candidate.is_file():
                    return candidate
    return find_label_map([home])


def _step(index: Path) -> int:
    return int(["0", *re.findall(r"\d{1,18}", index.stem)][-1])


def _latest_named(folder: Path) -> Path | None:
    """The file called `checkpoint` names the latest, often by a path on another machine."""
    if not (folder / "checkpoint").is_file():
        return None
    written = read_message(folder / "checkpoint").get("model_checkpoint_path", "")
    index = folder / f"{PureWindowsPath(written).name}.index"
    return index if index.is_file() else None

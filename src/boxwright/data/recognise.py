"""Which format a folder's labels are in, or why none was found."""

from pathlib import Path

from boxwright.core.errors import BoxwrightError, some
from boxwright.data.formats import DERIVED, DOUBTS, READERS, format_named
from boxwright.data.formats.source import Source

# Why a file that may hold labels was not read, by its ending.
_REASONS = {
    (".json",): "not the JSON of COCO, LabelMe, Label Studio, Datumaro, CreateML or VIA",
    (".xml",): "the root is neither VOC's <annotation> nor CVAT's <annotations>",
    (".csv", ".tsv"): "no row names the columns filename, class, xmin, ymin, xmax and ymax",
    (".txt",): "no line is a row of YOLO (class x y width height), DOTA or YOLO Keras",
    (".yaml", ".yml"): "no class names, and no nc with a train entry",
    (".jsonl", ".ndjson", ".manifest"): "JSON Lines labels are not read; export COCO or YOLO",
    (".xlsx", ".xls", ".ods", ".parquet"): "save the table as CSV",
    (".mat", ".npy", ".npz", ".pkl", ".h5"): "arrays are not read as labels; export COCO or CSV",
    (".zip",): "a zip inside a folder is not opened; name the zip itself",
    (".tar", ".tgz", ".gz", ".7z", ".rar"): "unpack it first",
}


def recognise(source: Source, place: object, wanted: str | None) -> tuple[str, list[Path]]:
    """The format's name, and its files. `place` is the data as the user named it."""
    if wanted is not None and format_named(wanted) not in READERS:
        raise BoxwrightError(f"unknown format {wanted}; choose from {', '.join(READERS)}")
    found = _formats_in(source, [format_named(wanted)] if wanted else list(READERS))
    if not found and wanted and (others := _formats_in(source, list(READERS))):
        raise BoxwrightError(f"{place}: no labels found in {wanted}, only {_examples(others)}")
    if not found:
        raise BoxwrightError(f"{place}: no labels found{_passed_over(source)}")
    if len(found) > 1:
        strays = [name for name in found if name in DOUBTS and DOUBTS[name](source)]
        for unlikely in (*strays, *reversed(DERIVED)):
            found = {name: found[name] for name in found if name != unlikely} or found
    if len(found) > 1:
        raise BoxwrightError(
            f"{place}: holds labels in several formats ({_examples(found)}); "
            "choose one with --format"
        )
    return found.popitem()


def _formats_in(source: Source, names: list[str]) -> dict[str, list[Path]]:
    return {name: files for name in names if (files := READERS[name].label_files(source))}


def _examples(found: dict[str, list[Path]]) -> str:
    return "; ".join(f"{name}: {files[0]}" for name, files in found.items())


def _passed_over(source: Source) -> str:
    notes = [
        f". {some((path.relative_to(source.root) for path in files), 3)}: {reason}"
        for endings, reason in _REASONS.items()
        if (files := source.ending(*endings))
    ]
    return "".join(notes) or f" (looked for {', '.join(READERS)})"

"""Putting a model into a folder that may hold an earlier one, or a user's own files."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import is_partial, staging_in
from boxwright.core.interrupts import uninterrupted
from boxwright.core.model_folder import (
    CHECKPOINT,
    EDGE_BOXES_SETTINGS,
    GRAPH,
    INFO,
    INNER,
    METRICS_FILE,
    REPORT_FILE,
    SCRATCH,
    STATE,
    WEIGHTS,
    ModelFiles,
    write_model,
)
from boxwright.core.outputs import METRICS, MODEL, REPORT, check_output


def check_model_output(out: Path, overwrite: bool) -> None:
    """Refuse unless `out` has no model's files, or holds Boxwright's model and may lose it."""
    check_output(out / INFO, MODEL)
    if (out / INFO).exists():
        if not overwrite:
            raise BoxwrightError(
                f"{out}: already holds a model; choose another --out, or --overwrite"
            )
    elif not any(map(is_partial, out.glob(".*"))):  # which a killed write would have left
        for path in (out / WEIGHTS, out / GRAPH):
            if path.exists():
                raise BoxwrightError(
                    f"{path}: writing would replace this file, which is no part of a Boxwright "
                    "model; choose another --out, or move the file"
                )


def replace_model(
    out: Path,
    model: ModelFiles,
    save_proposer: Callable[[Path], None] | None = None,
    *,
    keep_checkpoint: bool = False,
) -> None:
    """Write a model, and only then remove what belonged to the one before."""
    with staging_in(out) as staging:
        if save_proposer:
            save_proposer(staging)
        with uninterrupted():
            write_model(out, *model)
            remove_belongings(out, keep_checkpoint=keep_checkpoint)
            for path in sorted(path for path in staging.rglob("*") if path.is_file()):
                target = out / INNER / path.relative_to(staging)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)


def remove_belongings(model: Path, *, keep_checkpoint: bool = False) -> None:
    """Its report, metrics, checkpoint and proposer. A user's files among them stay."""
    for path, kind in ((model / REPORT_FILE, REPORT), (model / METRICS_FILE, METRICS)):
        if path.is_file() and kind.matches(path):
            path.unlink()
    for folder in (model / INNER,) if keep_checkpoint else (model / CHECKPOINT, model / INNER):
        own = any((folder / name).is_file() for name in (STATE, EDGE_BOXES_SETTINGS))
        if not (own or ((folder / INFO).is_file() and MODEL.matches(folder / INFO))):
            continue
        if folder.is_symlink():  # what it leads to is another model's as well
            folder.unlink()
            continue
        remove_belongings(folder)
        shutil.rmtree(folder / SCRATCH, ignore_errors=True)
        for name in (STATE, INFO, EDGE_BOXES_SETTINGS, WEIGHTS, GRAPH):
            (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()

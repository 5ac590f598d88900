"""Deriving one spec from another."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from boxwright.core import specs as s
from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_text


def read_spec_file(path: Path) -> tuple[str | None, dict[str, Any]]:
    """The model that a TOML spec file starts from, and the fields that it changes."""
    try:
        changes = tomllib.loads(read_text(path, 1 << 20))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BoxwrightError(f"{path}: not a TOML spec file: {error}") from None
    return (str(changes.pop("base")) if "base" in changes else None), changes


def override(spec: s.ModelSpec, changes: Mapping[str, Any], source: object) -> s.ModelSpec:
    """`spec` with nested `changes` applied and checked. `source` is named in errors."""
    try:
        changed: s.ModelSpec = msgspec.convert(
            _merge(msgspec.to_builtins(spec), changes), s.ModelSpec
        )
    except msgspec.ValidationError as error:
        raise BoxwrightError(f"{source}: {error}") from None
    return changed


def resized(spec: s.ModelSpec, side: int) -> s.ModelSpec:
    """`spec` for another input size. Anchors keep their size in pixels, as the weights expect."""
    first, second = spec.input.size
    size = (side, round(second * side / first) if spec.input.keep_aspect else side)
    changes: dict[str, Any] = {"input": {"size": size}}
    if isinstance(spec, s.SsdSpec) and size != spec.input.size:
        changes["anchors"] = {"steps": "even"}
    return override(spec, changes, f"size {side}")


def _merge(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    if base.keys() >= {"kind"} and changes.get("kind", base["kind"]) != base["kind"]:
        return changes  # another kind of part has other fields
    return {**base, **{key: _merge(base.get(key), value) for key, value in changes.items()}}

"""Telling the JSON formats apart, and reading any of them."""

import json
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import MAX_LABEL_BYTES, check_size, mentions, read_utf8, start_of

T = TypeVar("T")

UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)


def json_format(path: Path) -> str | None:
    """By its keys. Nothing is parsed, so a damaged file is still read, and named."""
    check_size(path, MAX_LABEL_BYTES)
    start = start_of(path)
    keys = set(re.findall(rb'"(\w+)"\s*:', start))
    if b"shapes" in keys:
        return "labelme"
    if keys & {b"from_name", b"original_width", b"was_cancelled", b"annotation_id", b"file_upload"}:
        return "label-studio"
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"["):
        if b"data" in keys and mentions(path, b'"original_width"', b'"result"'):
            return "label-studio"
        return "createml" if mentions(path, b'"coordinates"') and b"geometry" not in keys else None
    if keys >= {b"filename", b"regions"} or keys & {b"_via_settings", b"_via_img_metadata"}:
        return "via"
    if mentions(path, b'"images"') and mentions(path, b'"annotations"', b'"categories"'):
        return "coco"
    return "labelme" if mentions(path, b'"shapes"') else None


def read_json(path: Path, kind: type[T], title: str) -> T:
    return decode_json(read_utf8(path), path, kind, title)


def decode_json(content: bytes | str, path: Path, kind: type[T], title: str) -> T:
    """Python writes NaN and Infinity, which JSON lacks. Each is read as null."""
    try:
        try:
            return msgspec.json.decode(content, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            content = msgspec.json.encode(json.loads(content))
            return msgspec.json.decode(content, type=kind, strict=False)
    except UNREADABLE as error:
        raise BoxwrightError(f"{path}: not valid {title} JSON: {error}") from None

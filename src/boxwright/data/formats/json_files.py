"""Telling the JSON formats apart, and reading any of them."""

import json
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from boxwright.core.errors import BoxwrightError, EncodingError
from boxwright.core.files import MAX_LABEL_BYTES, check_size, mentions, read_utf8, start_of

T = TypeVar("T")

UNREADABLE = (msgspec.DecodeError, ValueError, RecursionError)
_VIA_KEYS = {b"_via_settings", b"_via_img_metadata", b"base64_img_data", b"vid_list", b"aname"}


def json_format(path: Path) -> str | None:
    """By its keys. Nothing is parsed, so a damaged file is still read, and named."""
    check_size(path, MAX_LABEL_BYTES)
    start = start_of(path)
    keys = set(re.findall(rb'"(\w+)"\s*:', start))
    if b"shapes" in keys:
        return "labelme"
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"["):
        is_task = b"data" in keys and mentions(path, b'"from_name"', b'"result"')
        if is_task or keys & {b"from_name", b"original_width", b"annotation_id"}:
            return "label-studio"
        if keys == {b"image", b"verified", b"annotations"}:  # labelImg's, with no boxes
            return "createml"
        is_picture = keys & {b"image", b"imagefilename"}
        return "createml" if is_picture and mentions(path, b'"coordinates"') else None
    if keys & {b"from_name", b"was_cancelled"} and mentions(path, b'"data"'):
        return "label-studio"
    if keys >= {b"filename", b"regions"} or keys & _VIA_KEYS:
        return "via"
    if re.search(rb'"categories"\s*:\s*\{', start) and mentions(path, b'"items"'):
        return "datumaro"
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
    except UnicodeDecodeError:
        raise EncodingError(f"{path}: is not UTF-8 text; save the file as UTF-8") from None
    except UNREADABLE as error:
        raise BoxwrightError(f"{path}: not valid {title} JSON: {error}") from None

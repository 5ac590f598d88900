"""The framing of a TFRecord file: each record's length and content, with a checksum for each."""

import struct
from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from boxwright.core.errors import BoxwrightError

MAX_RECORD_BYTES = 1 << 29
HEADER_BYTES = 12


def checksum(content: bytes) -> int:
    """CRC-32C, masked as TensorFlow and LevelDB mask it."""
    crc: int = google_crc32c.value(content)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(content: bytes) -> bytes:
    length = struct.pack("<Q", len(content))
    return b"".join(part + struct.pack("<I", checksum(part)) for part in (length, content))


def is_header(start: bytes) -> bool:
    return len(start) == HEADER_BYTES and checksum(start[:8]) == int.from_bytes(start[8:], "little")


def read_records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each record's offset in the file, and its content."""
    offset, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while header := file.read(HEADER_BYTES):
            place, length = f"{path}, offset {offset}", int.from_bytes(header[:8], "little")
            if offset == 0 and header.startswith(b"\x1f\x8b") and not is_header(header):
                raise BoxwrightError(f"{place}: is compressed; unpack it with gunzip first")
            if len(header) == HEADER_BYTES and not is_header(header):
                raise BoxwrightError(f"{place}: the record's length fails its checksum")
            if offset + HEADER_BYTES + length + 4 > size:
                raise BoxwrightError(f"{place}: the file is cut off in this record")
            if length > MAX_RECORD_BYTES:
                raise BoxwrightError(f"{place}: the record is over {MAX_RECORD_BYTES >> 20} MB")
            content = file.read(length)
            if checksum(content) != int.from_bytes(file.read(4), "little"):
                raise BoxwrightError(f"{place}: the record fails its checksum")
            yield offset, content
            offset = file.tell()

"""Telling a model's own files from damaged or foreign ones."""

import re
import zlib

import msgspec

# A weight in a graph, as protobuf lays it out: its name, then its file, offset and length.
_REFERENCE = re.compile(
    rb"network\.([\w.]+)j.\n\x08location\x12.[\w.]+j.\n\x06offset\x12.(\d+)j.\n\x06length\x12.(\d+)",
    re.S,
)
_HOLE = 0.04  # of a file: no trained or imported model has so many zeros in a row
_SMALLEST_HOLE = 1 << 16


class _Tensor(msgspec.Struct):
    data_offsets: tuple[int, int] | None = None


def checksum(content: bytes) -> str:
    """Against accidents, not forgery. It is several times as fast as SHA-256."""
    return f"crc32:{zlib.crc32(content):08x}"


def has_hole(content: bytes) -> bool:
    """Whether a long stretch is zeros, as after a broken copy. For files without a checksum."""
    return bytes(max(_SMALLEST_HOLE, int(_HOLE * len(content)))) in content


def fits_offsets(weights: bytes, graph: bytes) -> bool:
    """Whether each tensor lies where the graph looks for it. For files without a checksum."""
    start = 8 + int.from_bytes(weights[:8], "little")
    try:
        header = msgspec.json.decode(weights[8:start], type=dict[str, _Tensor])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return all(
        header.get(name.decode(), _Tensor()).data_offsets == (first, first + int(length))
        and start + first + int(length) <= len(weights)
        for name, offset, length in _REFERENCE.findall(graph)
        for first in [int(offset) - start]
    )

"""TensorFlow's checkpoints: an index, which is a LevelDB table, and shards of raw tensors."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cramjam
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_bytes
from boxwright.data.tensorflow.messages import MESSAGES
from boxwright.data.tensorflow.records import checksum

FLOAT32 = 1
_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER = 48
_MAX_INDEX_BYTES = 64 << 20


class Bundle:
    def __init__(self, index: Path) -> None:
        self.path = index
        table = read_bytes(index, _MAX_INDEX_BYTES)
        self._offset = max(0, len(table) - _FOOTER)  # where the reader is, for errors
        try:
            if len(table) < _FOOTER or not table.endswith(_MAGIC):
                raise ValueError("it does not end as an index does, so it may be cut off")
            footer = io.BytesIO(table[-_FOOTER:])
            _, _, *handle = (read_varint(footer) for _ in range(4))
            handles = [io.BytesIO(value) for _, value in self._block(table, *handle)]
            places = sorted({(read_varint(h), read_varint(h)) for h in handles})
            if sum(size for _, size in places) > len(table):
                raise ValueError("its blocks overlap")
            rows = {key: value for place in places for key, value in self._block(table, *place)}
            header = MESSAGES["BundleHeader"].FromString(rows.pop(b"", b""))
            self.entries = {
                key.decode(errors="replace"): MESSAGES["BundleEntry"].FromString(value)
                for key, value in rows.items()
            }
            if header.big_endian:
                raise ValueError("it is big-endian")
        except (ValueError, DecodeError, cramjam.DecompressionError) as error:
            raise BoxwrightError(
                f"{index}, offset {self._offset}: not a sound checkpoint index: {error}"
            ) from None
        self._shards: int = header.shards

    def tensor(self, key: str) -> NDArray[np.float32]:
        entry = self.entries[key]
        shape = [dimension.size for dimension in entry.shape.dim]
        if entry.dtype != FLOAT32 or entry.slices or 4 * math.prod(shape) != entry.size:
            raise BoxwrightError(f"{self.path}: {key} is not one whole float32 tensor")
        content, place = self._content(entry, key)
        if checksum(content) != entry.checksum or min(shape, default=0) < 0:
            raise BoxwrightError(f"{place}: {key} fails its checksum")
        return np.frombuffer(content, "<f4").reshape(shape)

    def variable_names(self) -> dict[str, str]:
        """A TF2 checkpoint is keyed by paths through objects. This has each variable's own name."""
        key = "_CHECKPOINTABLE_OBJECT_GRAPH"
        if key not in self.entries:
            return {}
        content, place = self._content(self.entries[key], key)
        try:
            stream = io.BytesIO(content)
            length = read_varint(stream)
            # The checksum covers the length as four bytes, and all that follows it.
            if checksum(length.to_bytes(4, "little") + (rest := stream.read())) != (
                self.entries[key].checksum
            ):
                raise ValueError("it fails its checksum")
            nodes = MESSAGES["ObjectGraph"].FromString(rest[4:]).nodes
        except (ValueError, OverflowError, DecodeError) as error:
            raise BoxwrightError(f"{place}: the list of variables is damaged: {error}") from None
        return {v.checkpoint_key: v.full_name for node in nodes for v in node.attributes}

    def _content(self, entry: Any, key: str) -> tuple[bytes, str]:
        shard = self.path.with_suffix(f".data-{entry.shard:05}-of-{self._shards:05}")
        if not shard.is_file():
            raise BoxwrightError(f"{shard}: is missing, and {self.path.name} needs it")
        place = f"{shard}, offset {entry.offset}"
        if entry.offset + entry.size > shard.stat().st_size:
            raise BoxwrightError(f"{place}: the file is cut off before the end of {key}")
        with shard.open("rb") as file:
            file.seek(entry.offset)
            return file.read(entry.size), place

    def _block(self, table: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
        self._offset = offset
        stored, crc = table[offset : offset + size + 1], table[offset + size + 1 :][:4]
        if len(crc) < 4 or checksum(stored) != int.from_bytes(crc, "little"):
            raise ValueError("this block fails its checksum")
        block = stored[:-1]
        if stored[-1]:
            if cramjam.snappy.decompress_raw_len(block) > _MAX_INDEX_BYTES:
                raise ValueError("this block is too large")
            block = bytes(cramjam.snappy.decompress_raw(block))
        end = len(block) - 4 * (1 + int.from_bytes(block[-4:], "little"))  # restart points follow
        stream, key = io.BytesIO(block), b""
        while stream.tell() < end:
            shared, own, length = (read_varint(stream) for _ in range(3))
            if shared + own > 4096 or length > end:
                raise ValueError("an entry is too long")
            key = key[:shared] + stream.read(own)
            yield key, stream.read(length)


def read_varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        if not (byte := stream.read(1)):
            break
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise ValueError("a number is cut off")

"""Protobuf's text format, as in `pipeline.config` and label maps, read without a schema."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import read_text

T = TypeVar("T", bool, int, float, str)

MAX_BYTES = 8 << 20
MAX_DEPTH = 50
_TOKEN = re.compile(
    r"""(?P<blank>(?:\s|\#[^\n]*)++)|(?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
    r"""|(?P<word>[\w.+-]++)|(?P<mark>.)"""
)
_CLOSING = {"{": "}", "<": ">"}
_TRUTH = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass
class Field:
    name: str
    value: "str | Message"
    line: int
    read: bool = False


@dataclass
class Message:
    """It remembers which fields were asked for, so that a caller can name the others."""

    path: Path
    line: int = 1
    fields: list[Field] = field(default_factory=list)

    def __contains__(self, name: str) -> bool:
        return any(item.name == name for item in self.fields)

    def error(self, problem: str, name: str | None = None) -> BoxwrightError:
        line = next((item.line for item in self.fields if item.name == name), self.line)
        return BoxwrightError(f"{self.path}, line {line}: {problem}")

    def get(self, name: str, default: T) -> T:
        """The field's value, of the default's type."""
        return self._single(name, self.values(name, type(default)) or [default])

    def peek(self, name: str, default: T) -> T:
        """The same, without counting the field as read."""
        copies = [replace(item) for item in self.fields if item.name == name]
        return Message(self.path, self.line, copies).get(name, default)

    def values(self, name: str, kind: type[T]) -> list[T]:
        found = []
        for item in self._take(name):
            try:
                found.append(_convert(item.value, kind))
            except (ValueError, KeyError):
                place = f"{self.path}, line {item.line}"
                raise BoxwrightError(f"{place}: {name} should be {_KINDS[kind]}") from None
        return found

    def child(self, name: str) -> "Message":
        """An empty one if it is absent, as in protobuf."""
        children = self.children(name) or [Message(self.path, self.line)]
        if len(children) > 1:
            raise children[1].error(f"{name} is given twice")
        return children[0]

    def children(self, name: str) -> list["Message"]:
        values = [item.value for item in self._take(name)]
        if not all(isinstance(value, Message) for value in values):
            raise self.error(f"{name} should be a block in braces", name)
        return cast(list[Message], values)

    def skip(self, *names: str) -> None:
        """Count these fields, and all within them, as read."""
        for item in (item for name in names for item in self._take(name)):
            if isinstance(item.value, Message):
                item.value.skip(*{inner.name for inner in item.value.fields})

    def unread(self, prefix: str = "") -> Iterator[tuple[str, int]]:
        """The dotted name and line of each field that was never asked for."""
        for item in self.fields:
            if not item.read:
                yield prefix + item.name, item.line
            elif isinstance(item.value, Message):
                yield from item.value.unread(f"{prefix}{item.name}.")

    def _take(self, name: str) -> list[Field]:
        found = [item for item in self.fields if item.name == name]
        for item in found:
            item.read = True
        return found

    def _single(self, name: str, values: list[T]) -> T:
        if len(set(values)) > 1:
            raise self.error(f"{name} is given twice", name)
        return values[0]


def _convert(text: "str | Message", kind: type[T]) -> T:
    if not isinstance(text, str):
        raise ValueError
    if kind is bool:
        return kind(_TRUTH[text.lower()])
    value = kind(text.removesuffix("f") if kind is float else text)
    if isinstance(value, int | float) and not (abs(value) < 1e18 and math.isfinite(value)):
        raise ValueError
    return value


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def read_message(path: Path) -> Message:
    tokens, line = [], 1
    for match in _TOKEN.finditer(read_text(path, MAX_BYTES)):
        if match.lastgroup != "blank":
            tokens.append(_Token(str(match.lastgroup), match[0], line))
        line += match[0].count("\n")
    return _block([_Token("end", "", line), *reversed(tokens)], Message(path), "", 0)


def _block(tokens: list[_Token], message: Message, closing: str, depth: int) -> Message:
    """Fill `message` from the end of `tokens`, up to and with `closing`."""

    def unexpected(token: _Token, wanted: str) -> BoxwrightError:
        found = repr(token.text[:40]) if token.text else "the end of the file"
        return BoxwrightError(f"{message.path}, line {token.line}: expected {wanted}, not {found}")

    def accept(*marks: str) -> bool:
        return tokens[-1].text in marks and bool(tokens.pop())

    def value() -> "str | Message":
        token = tokens.pop()
        if token.text in _CLOSING:
            if depth == MAX_DEPTH:
                raise unexpected(token, f"no more than {MAX_DEPTH} nested blocks")
            inner = Message(message.path, token.line)
            return _block(tokens, inner, _CLOSING[token.text], depth + 1)
        if token.kind == "word":
            return token.text
        if token.kind != "text":
            raise unexpected(token, "a value")
        parts = [token.text[1:-1]]
        while tokens[-1].kind == "text":
            parts.append(tokens.pop().text[1:-1])
        return _unescape("".join(parts))

    while (name := tokens.pop()).text != closing:
        if not name.text.isidentifier():
            raise unexpected(name, "a field's name" + (f" or {closing}" if closing else ""))
        accept(":")
        if not accept("["):
            message.fields.append(Field(name.text, value(), name.line))
        else:
            while not accept("]"):
                message.fields.append(Field(name.text, value(), name.line))
                accept(",")
        accept(",", ";")
    return message


def _unescape(text: str) -> str:
    """Escapes spell UTF-8 bytes. Any other backslash is kept, as in a Windows path."""
    doubled = re.sub(
        r"""(\\(?:[0-3][0-7]{2}|x[0-9a-fA-F]{2}|[nrt'"\\]))|\\""", lambda m: m[1] or r"\\", text
    )
    return codecs.escape_decode(doubled.encode())[0].decode(errors="replace")  # type: ignore[attr-defined,no-any-return,unused-ignore]

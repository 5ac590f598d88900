"""Reading XML safely, in the encoding that it declares."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import UTF16_MARKS, read_bytes

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]+)""")


def read_xml(path: Path, most: int) -> Element:
    """Bytes that fit no character become U+FFFD. In a stale path, they do no harm."""
    content = read_bytes(path, most)
    declared = _DECLARED.match(content)
    encoding = declared[1].decode() if declared else "utf-8-sig"
    if content.startswith(UTF16_MARKS):  # whatever saved it so may have kept the declaration
        encoding = "utf-16"
    try:
        # The parser knows no Asian encoding, but it does know UTF-16 without a mark.
        text = content if b"\0" in content[:2] else content.decode(encoding, "replace").lstrip()
        root: Element = ElementTree.fromstring(text)
    except DefusedXmlException:
        raise BoxwrightError(f"{path}: declares XML entities, which are not expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise BoxwrightError(f"{path}: not valid XML: {error}") from None
    return root

"""Self-contained HTML pages. The templates escape every value, and a page loads nothing."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from boxwright.core.errors import PictureError
from boxwright.core.files import write_bytes
from boxwright.core.images import read_reduced
from boxwright.core.outputs import Kind, check_output
from boxwright.data.sample import Sample

_THUMBNAIL = 480


def write_page(path: Path, kind: Kind, template: str, **values: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = lambda value: "-" if value is None else f"{value:.3f}"
    templates.globals["zip"] = zip
    page = templates.get_template(template).render(values)
    write_bytes(check_output(path, kind), page.encode(errors="replace"))


def thumbnail(sample: Sample) -> str | None:
    """As a data URL; None if the picture cannot be read."""
    try:
        image = Image.fromarray(read_reduced(sample.file, _THUMBNAIL)[0])
    except PictureError:
        return None
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()

"""`boxwright serve`."""

from typing import Annotated

from typer import Option

from boxwright.cli.options import Device, Model, Threads
from boxwright.core.errors import require_extra


def serve(
    model: Model = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="By default only this machine can connect.")
    ] = "127.0.0.1",
    max_megabytes: Annotated[float, Option(metavar="MB", min=0, help="The largest upload.")] = 50,
    max_megapixels: Annotated[
        float, Option(metavar="MP", min=0, help="The most that all requests decode at once.")
    ] = 250,
    queue: Annotated[
        int, Option(metavar="N", min=1, help="Requests in hand before others get a 503.")
    ] = 32,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Serve a model over HTTP, with a page to try it on.

    \b
    boxwright serve --model my-model
    curl --data-binary @photo.jpg http://127.0.0.1:8000/detect
    """
    require_extra("serve", "serving")
    from boxwright.models import load
    from boxwright.server.app import create_app
    from boxwright.server.listen import listen

    detector = load(model, threads=threads, device=device)
    app = create_app(
        detector, max_megabytes=max_megabytes, max_megapixels=max_megapixels, queue=queue
    )
    listen(app, host, port)

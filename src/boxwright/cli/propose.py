"""`boxwright propose`."""

from typing import Annotated

from typer import Option

from boxwright.cli.options import Draw, Json, Sources, Threads


def propose(
    sources: Sources,
    method: Annotated[
        str, Option(metavar="NAME", help="rpn: a Faster R-CNN's first stage.")
    ] = "rpn",
    model: Annotated[str | None, Option(metavar="M", help="The method's model.")] = None,
    top: Annotated[int, Option(metavar="N", help="The most boxes per picture.")] = 1000,
    json_file: Json = None,
    draw: Draw = None,
    threads: Threads = None,
) -> None:
    """Find boxes that may hold an object of any class.

    \b
    boxwright propose photos/ --method rpn --model my-faster-rcnn --top 300 --json boxes.jsonl
    """
    from boxwright.cli.results import run_on_sources
    from boxwright.models import load_proposer

    proposer = load_proposer(method, model, threads=threads)
    run_on_sources(
        lambda paths, fail: proposer.stream(paths, top=top, on_error=fail), sources, json_file, draw
    )

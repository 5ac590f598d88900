"""`boxwright propose`."""

from typing import Annotated

from typer import Option

from boxwright.cli.options import (
    Alpha,
    Beta,
    Draw,
    Json,
    Settings,
    Sources,
    Threads,
    edge_boxes_settings,
)
from boxwright.cli.output import check_json
from boxwright.core.outputs import BOXES


def propose(
    sources: Sources,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help="edgeboxes, deepbox, fast-deepbox (the default) or rpn."),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="M", help="A DeepBox of your own, or rpn's Faster R-CNN.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="The most boxes per picture.")] = 1000,
    json_file: Json = None,
    draw: Draw = None,
    proposals: Annotated[
        str | None,
        Option(metavar="P", help="The boxes that a DeepBox ranks; Edge Boxes' by default."),
    ] = None,
    alpha: Alpha = None,
    beta: Beta = None,
    settings: Settings = None,
    threads: Threads = None,
) -> None:
    """Find boxes that may hold an object of any class.

    \b
    boxwright propose photo.jpg --top 10 --draw drawn/
    boxwright propose photos/ --method edgeboxes --beta 0.55 --json boxes.jsonl
    boxwright propose photos/ --method rpn --model my-faster-rcnn --top 300
    """
    from boxwright.cli.results import run_on_sources
    from boxwright.models import find_model, load_proposer
    from boxwright.proposals import DEFAULT_METHOD

    check_json(json_file, BOXES, [method, proposals, *sources])
    proposer = load_proposer(
        method or (find_model(model) if model else DEFAULT_METHOD),
        model if method else None,
        proposals=proposals,
        threads=threads,
        **edge_boxes_settings(alpha, beta, settings),
    )
    run_on_sources(
        lambda paths, fail: proposer.stream(paths, top=top, on_error=fail), sources, json_file, draw
    )

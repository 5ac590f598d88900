"""The command line. Commands parse, call and print, and import what they need when they run."""

import logging
import sys
from typing import Annotated

import typer

from boxwright import __version__
from boxwright.cli import detect, evaluate, import_model, models, propose, train
from boxwright.cli.output import REFUSED, StandardErrorHandler, complain
from boxwright.core.errors import BoxwrightError

app = typer.Typer(
    help="Object detection that trains in minutes and runs fast on a CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("detect")(detect.detect)
app.command("propose")(propose.propose)
app.command("train")(train.train)
app.command("eval")(evaluate.evaluate)
app.command("import")(import_model.import_model)
app.command("models")(models.models)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    log = logging.getLogger("boxwright")
    log.handlers = [StandardErrorHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="boxwright")
    except BoxwrightError as error:
        complain(error)
        sys.exit(REFUSED)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(REFUSED)

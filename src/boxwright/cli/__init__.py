"""The command line. Commands parse, call and print, and import what they need when they run."""

import io
import logging
import sys
import warnings
from typing import Annotated

import typer

from boxwright import __version__
from boxwright.cli import (
    data,
    detect,
    evaluate,
    export,
    import_model,
    models,
    propose,
    serve,
    train,
)
from boxwright.cli.command import StrictCommand
from boxwright.cli.output import REFUSED, StandardErrorHandler, complain
from boxwright.core.errors import BoxwrightError
from boxwright.core.interrupts import stopping_as_on_ctrl_c

app = typer.Typer(
    help="""Object detection that trains in minutes and runs fast on a CPU.

    \b
    boxwright detect photo.jpg --draw drawn/
    boxwright train my-data --out my-model
    """,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("detect", cls=StrictCommand)(detect.detect)
app.command("propose", cls=StrictCommand)(propose.propose)
app.command("train", cls=StrictCommand)(train.train)
app.command("eval", cls=StrictCommand)(evaluate.evaluate)
data_app = typer.Typer(help="Check a data set, or convert it.", no_args_is_help=True)
data_app.command("check", cls=StrictCommand)(data.check)
data_app.command("convert", cls=StrictCommand)(data.convert)
app.add_typer(data_app, name="data")
app.command("import", cls=StrictCommand)(import_model.import_model)
app.command("export", cls=StrictCommand)(export.export)
app.command("serve", cls=StrictCommand)(serve.serve)
app.command("models", cls=StrictCommand)(models.models)


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name that it cannot show is no error
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("boxwright")
    log.handlers = [StandardErrorHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    warnings.filterwarnings("ignore", module="PIL")  # what matters of these becomes an error
    try:
        with stopping_as_on_ctrl_c():
            app(prog_name="boxwright")
    except BoxwrightError as error:
        complain(error)
        sys.exit(REFUSED)
    except MemoryError:
        complain("there is not enough memory; use fewer --threads or smaller inputs")
        sys.exit(REFUSED)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        sys.exit(REFUSED)

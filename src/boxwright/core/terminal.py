"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02d}"


@contextmanager
def progress_bar(title: str, total: float | None) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of (done, note). It draws in a terminal or notebook, never into a log."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda done, note: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = (title, BarColumn(), TaskProgressColumn(), "{task.description}")
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=2,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, note: bar.update(task, completed=done, description=note)

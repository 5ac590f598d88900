"""The training loop."""

import itertools
import logging
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import fmean

import torch

from boxwright.core.parallel import cores, ordered_map
from boxwright.core.terminal import clock, progress_bar
from boxwright.training.batches import Batches
from boxwright.training.budget import Budget
from boxwright.training.learner import Learner
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.validation import Validator

log = logging.getLogger(__name__)

_VALIDATIONS = 10  # at most, in a short run
_WORK_PER_VALIDATION = 15  # at least this many times a validation's duration passes between two
_LONGEST_GAP = 300  # seconds of work that a crash can cost, where validation is quick enough


def fit(
    learner: Learner,
    batches: Batches,
    validator: Validator,
    budget: Budget,
    folder: RunFolder,
    state: RunState,
) -> None:
    """Step until the budget is spent, validating and saving on the way and at the end."""
    workers = min(cores() // 4, 4)  # on few cores, a loading thread only gets in torch's way
    feed = ordered_map(
        lambda step: batches.make(step, budget.progress_of(step)),
        itertools.count(state.step),
        workers,
    )
    losses: dict[str, list[float]] = defaultdict(list)
    saved_at, saved_progress = time.monotonic(), state.progress
    with closing(feed), progress_bar("Training", 1.0) as show, _held_interrupt() as interrupted:
        while state.progress < 1:
            began = time.monotonic()
            torch.manual_seed(state.seed * 1_000_003 + state.step)
            for name, value in learner.step(next(feed), state.step, state.progress).items():
                losses[name].append(value)
            budget.advance(time.monotonic() - began)
            epoch = state.step / batches.per_epoch
            show(state.progress, f"epoch {epoch:.1f}, {clock(budget.seconds_left())} left")

            worked = time.monotonic() - saved_at
            due = state.progress - saved_progress >= 1 / _VALIDATIONS or worked > _LONGEST_GAP
            worthwhile = min(worked, 3 * budget.seconds_left()) > (
                _WORK_PER_VALIDATION * budget.closing_seconds
            )
            stopping = interrupted.is_set()
            if state.progress >= 1 or stopping or (due and worthwhile):
                began = time.monotonic()
                result, best = validator.validate(learner.average)
                means = {f"{name}_loss": fmean(values) for name, values in losses.items()}
                state.seconds = budget.elapsed()
                state.history.append(
                    {"step": state.step, "epoch": epoch, "seconds": state.seconds}
                    | {"loss": sum(means.values()), **means}
                    | {"ap": result.ap, "ap50": result.ap50, "ap75": result.ap75}
                )
                folder.save(state, learner.state())
                log.info(
                    "%s  epoch %.1f  loss %.3f  AP %.3f  AP50 %.3f%s",
                    *(clock(state.seconds), epoch, sum(means.values()), result.ap, result.ap50),
                    "  best" if best else "",
                )
                losses.clear()
                saved_at, saved_progress = time.monotonic(), state.progress
                budget.closing_seconds = saved_at - began
            if stopping:
                log.warning(
                    "Stopped. %s holds the best model so far; --resume carries on.", folder.path
                )
                raise KeyboardInterrupt


@contextmanager
def _held_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that the step ends and is saved. A second stops."""
    event = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield event
        return

    def hold(*_: object) -> None:
        event.set()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, hold)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, before)

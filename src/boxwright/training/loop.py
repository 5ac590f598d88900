"""The training loop."""

import itertools
import logging
import time
from contextlib import closing

import torch

from boxwright.core.interrupts import held_interrupt
from boxwright.core.parallel import cores, ordered_map
from boxwright.core.terminal import clock, progress_bar
from boxwright.training.batches import Batches
from boxwright.training.budget import Budget
from boxwright.training.learner import Learner
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team
from boxwright.training.validation import Validator

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30  # the work that a crash can cost, where saving is quick enough
_WORK_PER_CHECKPOINT = 50  # at least this many times a save's duration passes between two


def fit(
    learner: Learner,
    batches: Batches,
    validator: Validator,
    budget: Budget,
    folder: RunFolder,
    state: RunState,
    team: Team,
) -> None:
    """Step until the budget is spent, validating and saving on the way and at the end."""
    # On a few cores, a loading thread only gets in torch's way. A GPU needs many.
    workers = min(cores() // 4, 4) if team.device.type == "cpu" else min(cores(), 12)
    feed = ordered_map(
        lambda step: batches.make(step, budget.progress_of(step)),
        itertools.count(state.step),
        workers,
    )
    save_at = time.monotonic() + CHECKPOINT_SECONDS
    with closing(feed), progress_bar("Training", 1.0) as show, held_interrupt() as interrupted:
        while state.progress < 1:
            began = time.monotonic()
            torch.manual_seed((state.seed * 1_000_003 + state.step) * team.size + team.rank)
            for name, value in learner.step(next(feed), state.step, state.progress).items():
                state.losses.setdefault(name, []).append(value)
            budget.advance(time.monotonic() - began)
            epoch = state.step / batches.per_epoch
            show(state.progress, f"epoch {epoch:.1f}, {clock(budget.seconds_left())} left")

            plans = team.gather((state.progress, budget.validation_due(), interrupted.is_set()))
            (state.progress, due, _), stopping = plans[0], any(plan[2] for plan in plans)
            if stopping and team.leads and not due:  # first, in case patience runs out
                folder.save(state, learner.state())
            if due or (stopping and state.minutes):
                with budget.validating():
                    _record(*validator.validate(learner.average), epoch, budget, state)
            elif stopping:  # off the schedule, which an uninterrupted run would keep
                validator.validate(learner.average, provisional=True)
            if team.leads and (due or stopping or time.monotonic() > save_at):
                began, state.seconds = time.monotonic(), budget.elapsed()
                folder.save(state, learner.state())
                gap = max(CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * (time.monotonic() - began))
                save_at = time.monotonic() + gap
            if stopping and state.progress < 1:
                log.warning("Stopped. %s holds a model; --resume carries on.", folder.path)
                raise KeyboardInterrupt


def _record(
    metrics: dict[str, float], best: bool, epoch: float, budget: Budget, state: RunState
) -> None:
    means = {f"{name}_loss": sum(values) / len(values) for name, values in state.losses.items()}
    loss, seconds, state.losses = sum(means.values()), budget.elapsed(), {}
    state.history.append(
        {"step": state.step, "epoch": epoch, "seconds": seconds, "loss": loss, **means, **metrics}
    )
    figures = "  ".join(f"{name.upper()} {value:.3f}" for name, value in metrics.items())
    log.info(
        "%s  epoch %.1f  loss %.3f  %s%s", clock(seconds), epoch, loss, figures, "  best" * best
    )

"""How far a run has come, by steps or by the clock."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.training.run_folder import RunState

_EXIT_SECONDS = 3.0  # for the interpreter to start, for the report, and for torch to shut down
_VALIDATIONS = 10  # at most
_WORK_PER_VALIDATION = 15  # at least this many times a validation's duration passes between two
_PASSES_PER_VALIDATION = 4  # the same, in pictures trained on for each one validated


class Budget:
    """Moves `state.progress` from 0 to 1.

    Against the clock, each step takes the share of the remaining schedule that it took of the
    remaining time, so the schedule ends on time whatever else the machine does.
    """

    def __init__(
        self, state: RunState, steps_per_epoch: float, started: float, val_share: float = 0.2
    ) -> None:
        """`val_share` is the size of a validation beside that of an epoch."""
        self._state = state
        self._origin = started - state.seconds
        self._steps = state.epochs and math.ceil(state.epochs * steps_per_epoch)
        self._step_seconds = 0.0
        affordable = (state.epochs or 0) / (_PASSES_PER_VALIDATION * val_share)
        self._validations = min(max(1, int(affordable)), _VALIDATIONS)
        self._validated = time.monotonic(), state.progress
        self.closing_seconds = 0.0
        """What the final validation is expected to take."""

    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def seconds_left(self) -> float:
        if self._steps:
            return (self._steps - self._state.step) * self._step_seconds + self.closing_seconds
        assert self._state.minutes is not None
        return max(0.0, 60 * self._state.minutes - self.elapsed())

    def progress_of(self, step: int) -> float:
        """For a batch that is made ahead of its step."""
        return step / self._steps if self._steps else self._state.progress

    def validation_due(self) -> bool:
        """By steps alone in a run of so many epochs, so that no accident changes its result."""
        step, progress = self._state.step, self._state.progress
        if self._steps:
            return step * self._validations % self._steps < self._validations
        worked = time.monotonic() - self._validated[0]
        due = progress - self._validated[1] >= 1 / _VALIDATIONS
        worthwhile = (
            min(worked, 3 * self.seconds_left()) > _WORK_PER_VALIDATION * self.closing_seconds
        )
        return progress >= 1 or (due and worthwhile)

    @contextmanager
    def validating(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._validated = time.monotonic(), self._state.progress
        self.closing_seconds = self._validated[0] - began

    def advance(self, seconds: float) -> None:
        """Count a step that took `seconds`."""
        state = self._state
        state.step += 1
        self._step_seconds += (seconds - self._step_seconds) * (0.2 if self._step_seconds else 1)
        if self._steps:
            state.progress = state.step / self._steps
            return
        spare = self.seconds_left() - 1.5 * self.closing_seconds - _EXIT_SECONDS
        if spare < 1.5 * self._step_seconds:
            state.progress = 1.0
        else:
            state.progress += (1 - state.progress) * seconds / (spare + seconds)

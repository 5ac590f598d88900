"""How far a run has come, by steps or by the clock, and when it validates."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from boxwright.training.run_folder import RunState

JOIN_AT = 0.75  # of the run; the hold-out is scored for the last time, and then trained on
_EPOCHS_TO_JOIN = 2  # until it has seen its pictures this often, a run has no use for more
_VALIDATIONS = 10  # at most
_WORK_PER_VALIDATION = 60  # at least this many times a validation's duration passes between two
_PASSES_PER_VALIDATION = 4  # the same, in pictures trained on for each one validated


class Budget:
    """Moves `state.progress` from 0 to 1.

    Against the clock, each step takes the share of the remaining schedule that it took of the
    remaining time, so the schedule ends on time whatever else the machine does.
    """

    def __init__(
        self,
        state: RunState,
        steps_per_epoch: float,
        started: float,
        val_share: float = 0.2,
        may_join: bool = False,
    ) -> None:
        """`val_share` is the size of a validation beside that of an epoch."""
        self._state, self._steps_per_epoch, self._may_join = state, steps_per_epoch, may_join
        self._origin = started - state.seconds
        self._steps = state.epochs and math.ceil(state.epochs * steps_per_epoch)
        self._step_seconds, self._progress_before = 0.0, state.progress
        affordable = (state.epochs or 0) / (_PASSES_PER_VALIDATION * val_share)
        self._validations = min(max(1, int(affordable)), _VALIDATIONS)
        self._validated = time.monotonic(), state.progress
        self.set_up_seconds = time.monotonic() - started
        self.saving_seconds = 0.0
        """What it takes to save a model and open it."""
        self.validation_seconds = 0.0

    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def epoch(self) -> float:
        return self._state.step / self._steps_per_epoch

    def seconds_left(self) -> float:
        if self._steps:
            return (self._steps - self._state.step) * self._step_seconds + self._closing_seconds()
        assert self._state.minutes is not None
        return max(0.0, 60 * self._state.minutes - self.elapsed())

    def progress_of(self, step: int) -> float:
        """For a batch that is made ahead of its step."""
        return step / self._steps if self._steps else self._state.progress

    def join_due(self) -> bool:
        """Whether the hold-out should join the training pictures after this step."""
        crossed = self._progress_before < JOIN_AT <= self._state.progress < 1
        return self._may_join and crossed and self.epoch() >= _EPOCHS_TO_JOIN

    def validation_due(self) -> bool:
        """By steps alone in a run of so many epochs, so that no accident changes its result."""
        step, progress = self._state.step, self._state.progress
        if self._state.joined:
            return False
        if progress >= 1 or self.join_due():
            return True
        if self._steps:
            return step * self._validations % self._steps < self._validations
        last = JOIN_AT if self._may_join and progress < JOIN_AT else 1
        until_last = self.seconds_left() * (last - progress) / (1 - progress)
        worked = time.monotonic() - self._validated[0]
        worthwhile = min(worked, 2 * until_last) > _WORK_PER_VALIDATION * self.validation_seconds
        return worthwhile and progress - self._validated[1] >= 1 / _VALIDATIONS

    @contextmanager
    def validating(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._validated = time.monotonic(), self._state.progress
        self.validation_seconds = self._validated[0] - began

    def advance(self, seconds: float) -> None:
        """Count a step that took `seconds`."""
        state = self._state
        state.step += 1
        self._progress_before = state.progress
        self._step_seconds += (seconds - self._step_seconds) * (0.2 if self._step_seconds else 1)
        if self._steps:
            state.progress = state.step / self._steps
            return
        spare = self.seconds_left() - self._closing_seconds()
        if spare < 1.5 * self._step_seconds:
            state.progress = 1.0
        else:
            state.progress += (1 - state.progress) * seconds / (spare + seconds)

    def _closing_seconds(self) -> float:
        """The time to keep for what follows the last step."""
        # Python starts before the clock does and stops after it, more slowly on a slow machine.
        seconds = 0.4 + min(0.1 * self.set_up_seconds, 2) + 2 * self.saving_seconds
        # The report, and the comparison with earlier weights, take half a validation between them.
        return seconds if self._state.joined else seconds + 1.5 * self.validation_seconds

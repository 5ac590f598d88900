"""How far a run has come, by steps or by the clock."""

import math
import time

from boxwright.training.run_folder import RunState

_EXIT_SECONDS = 2.0  # for the interpreter to start, and to shut down with torch loaded


class Budget:
    """Moves `state.progress` from 0 to 1.

    Against the clock, each step takes the share of the remaining schedule that it took of the
    remaining time, so the schedule ends on time whatever else the machine does.
    """

    def __init__(self, state: RunState, steps_per_epoch: float, started: float) -> None:
        self._state = state
        self._origin = started - state.seconds
        self._steps = state.epochs and math.ceil(state.epochs * steps_per_epoch)
        self._step_seconds = 0.0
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

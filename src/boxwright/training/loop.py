"""The training loop."""

import itertools
import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

import torch

from boxwright.core.interrupts import held_interrupt
from boxwright.core.model_folder import read_info
from boxwright.core.parallel import cores, ordered_map
from boxwright.core.specs import DeepBoxSpec
from boxwright.core.terminal import clock, progress_bar
from boxwright.proposals import Proposer
from boxwright.training.batches import Batch, Batches
from boxwright.training.budget import Budget
from boxwright.training.diagnosis import diagnose
from boxwright.training.keeping import Keep, Keeper
from boxwright.training.learner import Learner
from boxwright.training.partition import Partition
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team
from boxwright.training.validation import Validator

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30  # the work that a crash can cost, where saving is quick enough
_WORK_PER_CHECKPOINT = 50  # at least this many times a save's duration passes between two


class Trainer:
    def __init__(
        self,
        learner: Learner,
        graph: bytes,
        parts: Partition,
        proposer: Proposer | None,
        folder: RunFolder,
        state: RunState,
        team: Team,
        started: float,
    ) -> None:
        self.learner, self.folder, self.state, self.team = learner, folder, state, team
        self._parts = parts
        validator = Validator(parts.val, graph, proposer, folder, state, team)
        self.keeper = Keeper(validator, parts, folder, state, team)
        timings = validator.fit_to_budget(learner.average)
        self._first = Batches(
            parts.training, state.info.spec, state.seed, proposer, team.rank, team.size
        )
        # A network that runs on each crop validates on far more of them than it trains on.
        spec = state.info.spec
        crops = (
            spec.proposals / spec.loss.samples if isinstance(spec, DeepBoxSpec) and spec.warp else 1
        )
        val_share = crops * len(parts.val) / len(parts.training)
        self.budget = Budget(state, self._first.per_epoch, started, val_share, bool(parts.joining))
        self.budget.saving_seconds, self.budget.validation_seconds = timings
        self._save_at = time.monotonic() + CHECKPOINT_SECONDS

    def fit(self) -> None:
        """Spend the budget: up to the last validation, and then with the hold-out if it joins."""
        state, team, parts = self.state, self.team, self._parts
        with held_interrupt() as interrupted:
            if not state.joined:
                self._step_through(self._first, interrupted)
                if team.leads:
                    kept = read_info(self.folder.kept)
                    self.keeper.conclude(diagnose(kept, state, self.budget, parts.unused))
                state.info, state.joined = team.agree((state.info, state.joined))
                self._save()
            if state.joined:
                log.info("The %d held-out pictures now join the training", len(parts.joining))
                self._step_through(self._first.having(parts.with_hold_out()), interrupted)
                self.keeper.keep_unscored(self.learner.average)
                self._save()

    def _step_through(self, batches: Batches, interrupted: threading.Event) -> None:
        """Until the budget is spent or the hold-out is to join. Validates and saves on the way."""
        state, budget, team = self.state, self.budget, self.team
        # On a few cores, a loading thread only gets in torch's way. A GPU needs many.
        workers = min(cores() // 4, 4) if team.device.type == "cpu" else min(cores(), 12)
        feed = ordered_map(
            lambda step: batches.make(step, budget.progress_of(step)),
            itertools.count(state.step),
            workers,
        )
        with closing(feed), progress_bar("Training", 1.0) as show:
            while True:
                self._step(feed.__next__)
                left = clock(budget.seconds_left())
                show(state.progress, f"epoch {budget.epoch():.1f}, {left} left")

                plan = state.progress, budget.validation_due(), budget.join_due()
                plans = team.gather((plan, interrupted.is_set()))
                state.progress, due, joining = plans[0][0]
                ending = joining or state.progress >= 1
                kept = due and self._validate(Keep.UNLESS_WORSE if ending else Keep.IF_BETTER)
                # A run that is getting worse keeps its hold-out, to choose its model with.
                if state.progress >= 1 or (joining and kept):
                    return
                stopping = any(stop for _, stop in plans)
                if due or stopping or time.monotonic() > self._save_at:
                    self._save()
                if stopping:
                    self._leave_a_model(validated=due)
                    raise KeyboardInterrupt

    def _step(self, next_batch: Callable[[], Batch]) -> None:
        state, team, began = self.state, self.team, time.monotonic()
        torch.manual_seed((state.seed * 1_000_003 + state.step) * team.size + team.rank)
        for name, value in self.learner.step(next_batch(), state.step, state.progress).items():
            state.losses.setdefault(name, []).append(value)
        self.budget.advance(time.monotonic() - began)

    def _validate(self, rule: Keep) -> bool:
        """Validate, and add a line to the history. Returns whether the weights were kept."""
        state, epoch = self.state, self.budget.epoch()
        with self.budget.validating():
            metrics, kept = self.keeper.validate(self.learner.average, rule)
        means = {f"{name}_loss": sum(terms) / len(terms) for name, terms in state.losses.items()}
        loss, seconds, state.losses = sum(means.values()), self.budget.elapsed(), {}
        place = {"step": state.step, "epoch": epoch, "seconds": seconds}
        state.history.append({**place, "loss": loss, **means, **metrics})
        figures = "  ".join(f"{name.upper()} {value:.3f}" for name, value in metrics.items())
        mark = "  kept" if kept else ""
        log.info("%s  epoch %.1f  loss %.3f  %s%s", clock(seconds), epoch, loss, figures, mark)
        return kept

    def _leave_a_model(self, validated: bool) -> None:
        """After Ctrl-C. The state is saved already, in case patience runs out."""
        if self.state.joined:
            self.keeper.keep_unscored(self.learner.average)
        elif self.state.minutes and not validated:
            self._validate(Keep.UNLESS_WORSE)
            self._save()
        elif not validated:  # off the schedule, which an uninterrupted run would keep
            self.keeper.validate(self.learner.average, Keep.IF_NO_OTHER)
        folder = self.folder
        if folder.kept == folder.path:
            log.warning("Stopped. %s holds a model; --resume carries on.", folder.path)
        else:
            log.warning(
                "Stopped. %s keeps its old model until --resume has finished the run. The new "
                "one so far is in %s.",
                *(folder.path, folder.latest),
            )

    def _save(self) -> None:
        if not self.team.leads:
            return
        began, self.state.seconds = time.monotonic(), self.budget.elapsed()
        self.folder.save(self.state, self.learner.state() if self.state.progress < 1 else {})
        gap = max(CHECKPOINT_SECONDS, _WORK_PER_CHECKPOINT * (time.monotonic() - began))
        self._save_at = time.monotonic() + gap

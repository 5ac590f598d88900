"""Which of a run's weights become its model, and what that model says of itself."""

import logging
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import msgspec

from boxwright.core.model_folder import ModelInfo, read_info, write_info
from boxwright.evaluation.report import write_report
from boxwright.evaluation.trained_on import extended
from boxwright.networks.network import Network
from boxwright.training.partition import Partition
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team
from boxwright.training.validation import Scored, Validator

log = logging.getLogger(__name__)


class Keep(Enum):
    """When newly validated weights replace the run's model."""

    IF_NO_OTHER = auto()
    IF_BETTER = auto()
    UNLESS_WORSE = auto()
    """By more than chance. The best of several noisy scores is seldom the best model."""


class Keeper:
    def __init__(
        self, validator: Validator, parts: Partition, folder: RunFolder, state: RunState, team: Team
    ) -> None:
        self._validator, self._parts, self._folder = validator, parts, folder
        self._state, self._team = state, team
        self._kept: Scored | None = None
        """The results of the run's model, if it was found since the run was last resumed."""

    def validate(self, network: Network, rule: Keep) -> tuple[dict[str, float], bool]:
        """Save and score the weights. Returns their figures, and whether they are the model now."""
        state, latest = self._state, self._folder.latest
        self._validator.write(network, state.info)
        scored = self._validator.score_latest()
        facts: dict[str, Any] = {"steps": state.step, "validation_pictures": len(scored.data)}
        if rule is Keep.IF_NO_OTHER:
            facts["provisional"] = True
        threshold = round(scored.threshold or state.info.score_threshold, 3)
        info = msgspec.structs.replace(
            read_info(latest), score_threshold=threshold, metrics=scored.metrics
        )
        write_info(latest, _with_facts(info, facts))
        if kept := self._team.agree(self._team.leads and self._prefers(scored, rule)):
            self._folder.keep_latest()
            self._kept = scored
        return scored.metrics, kept

    def keep_unscored(self, network: Network) -> None:
        """Once the hold-out has joined, there is nothing fair to score the weights on."""
        self._validator.write(network, _with_facts(self._state.info, {"steps": self._state.step}))
        self._folder.keep_latest()

    def conclude(self, findings: list[str]) -> None:
        """After the last validation: add `findings` to the model's caveats, and write the report.

        If the run is not over, the hold-out joins the training pictures from here on.
        """
        state, info = self._state, read_info(self._folder.kept)
        caveats = [*state.info.provenance.get("caveats", ()), *findings]
        if (step := info.provenance["steps"]) < state.step:
            caveats.append(
                f"The final weights scored worse than those of step {step} of {state.step}, by "
                "more than chance, so the model has the earlier ones."
            )
        info = _with_facts(info, {"caveats": caveats})
        write_info(self._folder.kept, info)
        if state.progress < 1:
            state.info, state.joined = self._joined(info), True
            caveats = state.info.provenance["caveats"]
        scored = self._scored_kept()
        if scored.evaluation:
            result = replace(scored.evaluation, caveats=tuple(caveats))
            write_report(self._folder.report, scored.data, scored.found, result, state.history)

    def _joined(self, info: ModelInfo) -> ModelInfo:
        parts, facts = self._parts, info.provenance
        caveat = (
            f"The figures were measured {self._state.progress:.0%} of the way through the run, "
            f"before the {len(parts.joining)} held-out pictures joined the training pictures. "
            "The saved model has since trained on them, so they cannot score it again."
        )
        changes = {
            "training_pictures": facts["training_pictures"] + len(parts.joining),
            "measured": [*facts.get("measured", ()), "before the hold-out joined the training"],
            "caveats": [caveat, *facts["caveats"]],
        }
        record = extended(parts.trained_on, parts.joining)
        return _with_facts(msgspec.structs.replace(info, trained_on=record), changes)

    def _prefers(self, new: Scored, rule: Keep) -> bool:
        old = self._folder.kept_info()
        if old is None or "provisional" in old.provenance:
            return True
        if rule is Keep.IF_NO_OTHER:
            return False
        main = next(iter(new.metrics))
        if new.metrics[main] >= old.metrics.get(main, 0):
            return True
        return rule is Keep.UNLESS_WORSE and not new.is_worse_than(self._scored_kept())

    def _scored_kept(self) -> Scored:
        if self._kept is None or self._kept.data is not self._validator.data:
            self._kept = self._validator.score_alone(self._folder.kept)
        return self._kept


def _with_facts(info: ModelInfo, facts: dict[str, Any]) -> ModelInfo:
    return msgspec.structs.replace(info, provenance=info.provenance | facts)

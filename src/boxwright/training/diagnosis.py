"""Saying so when a run failed at its job, and what to do about it."""

from boxwright.core.model_folder import ModelInfo
from boxwright.training.budget import Budget
from boxwright.training.run_folder import RunState

_NEAR_ZERO = 0.03  # AP
_GOOD = 0.75  # AP50; such a model is not called undertrained, however short its run
_FEW_STEPS = 100
_FEW_STEPS_FROM_RANDOM = 500  # where a part of the network inherited next to nothing


def diagnose(info: ModelInfo, state: RunState, budget: Budget, unused: int) -> list[str]:
    """`info` is the run's model, and `unused` counts the pictures that there was no time for."""
    findings, option = [], "--minutes" if state.minutes else "--epochs"
    if state.minutes and budget.set_up_seconds > 30 * state.minutes:
        findings.append(
            f"Set-up used {budget.set_up_seconds:.0f} s of the budget of {60 * state.minutes:g} s, "
            "which left little time to train. Raise --minutes."
        )
    (name, strict), (_, lenient), *_ = info.metrics.items()
    reason = None if lenient >= _GOOD else _why_undertrained(info, state, budget, unused)
    if reason:
        findings.append(
            f"The model is undertrained: {reason}. Train it for longer: raise {option}, or pass "
            "this model as --model with a new --out."
        )
    if strict < _NEAR_ZERO:
        findings.append(
            f"The model's {name.upper()} is near 0 ({strict:.3f}), so it finds almost nothing. "
            "Look at the labels with boxwright data check DATA --sheet sheet.html. If they are "
            f"right, raise {option}, and for small objects try --size or --tile."
        )
    return findings


def _why_undertrained(info: ModelInfo, state: RunState, budget: Budget, unused: int) -> str | None:
    steps = round(state.step / state.progress)  # by the end of the run
    inherited = min(info.provenance.get("inherited", {}).values(), default=0)
    if steps < (_FEW_STEPS if inherited > 0.5 else _FEW_STEPS_FROM_RANDOM):
        return "its run had only one step" if steps == 1 else f"its run had only {steps} steps"
    if unused or budget.epoch() < state.progress:
        return "its run was too short to see every picture once"
    main = next(iter(info.metrics))
    *earlier, last = state.history
    late = [line[main] for line in earlier if 2 * line["step"] >= last["step"]]
    if late and last[main] > 1.25 * late[-1] + 0.02:
        return f"its {main.upper()} was still rising fast"
    return None

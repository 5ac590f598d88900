"""The state and the network that a run begins with, new or resumed."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from boxwright.core import __version__
from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import CHECKPOINT, INNER, ModelInfo, read_info
from boxwright.core.parallel import cores
from boxwright.core.presets import DEFAULT
from boxwright.core.specs import DeepBoxSpec, ModelSpec, TakesProposals
from boxwright.evaluation.trained_on import record_of
from boxwright.models import load_proposer
from boxwright.networks.build import build_network, inherit
from boxwright.networks.network import Network
from boxwright.proposals import DEFAULT_METHOD, Proposer, remembered_proposer
from boxwright.proposals.proposer import LABEL
from boxwright.training.fitting import fitted_to, pictures_in
from boxwright.training.learner import Learner
from boxwright.training.partition import Partition, Terms
from boxwright.training.request import DEFAULT_MINUTES, Request
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team

_WHOLE = 0.9  # of a part's weights; with less, the log names the part


class NewRun:
    finished = False

    def __init__(self, request: Request, proposer: Proposer | None) -> None:
        self._request, self._start = request, (start := request.start())
        for source in (start.parent, proposer and proposer.folder):
            if isinstance(source, Path) and source.resolve().is_relative_to(request.out.resolve()):
                raise BoxwrightError(f"{source}: the run needs this model, so choose another --out")
        if _takes_proposals(start.spec, proposer):
            proposer = proposer or _usual_proposer(start.spec, start.parent)
        self.proposer = proposer
        ancestors = read_info(start.parent) if start.parent else None
        inherited = record_of(ancestors, proposer.info if proposer else None)
        minutes = None if request.epochs else request.minutes or DEFAULT_MINUTES
        self.terms = Terms(request.seed or 0, minutes, start.tile, inherited)

    def check(self, labels: str) -> None:
        """Any data will do for a new run."""

    def open(self, whole: Partition, seen: Partition, team: Team) -> tuple[RunState, Network]:
        """`seen` is `whole` as the network sees it, which is in tiles if those were asked for."""
        start, terms, data = self._start, self.terms, whole.training
        pictures = team.agree(
            pictures_in(terms.minutes, team)
            if terms.minutes
            else (self._request.epochs or 1) * len(seen.training)
        )
        spec = fitted_to(seen.training, start, pictures)
        torch.manual_seed(terms.seed)
        network = build_network(spec, len(data.classes), start.weights)
        shares = inherit(network, data.classes, start.parent) if start.parent else {}
        if team.size > 1:
            network.load_state_dict(team.agree(network.state_dict()))
        provenance = {
            "boxwright": __version__,
            "start": str(start),
            "inherited": shares,
            "data": data.source.resolve().name,
            "training_pictures": len(data),
            "seed": terms.seed,
        }
        classes = (LABEL,) if isinstance(spec, DeepBoxSpec) else data.classes
        info = ModelInfo(classes=classes, tile=start.tile, provenance=provenance, spec=spec)
        state = RunState(
            info=_with_data(info, whole),
            seed=terms.seed,
            minutes=terms.minutes,
            epochs=self._request.epochs,
            fingerprint=whole.fingerprint,
            asked=_asked(self._request),
            inherited=terms.inherited,
        )
        return state, network

    def settle(self, state: RunState, learner: Learner, folder: RunFolder) -> None:
        """Take over the folder, now that nothing can refuse the run."""
        folder.clear()
        _save_proposer(self.proposer, folder)
        folder.save(state, learner.state())


class StoppedRun:
    def __init__(
        self, request: Request, proposer: Proposer | None, saved: tuple[RunState, dict[str, Tensor]]
    ) -> None:
        self._request, (self._state, self._tensors) = request, saved
        state = self._state
        self.finished = state.progress >= 1
        if _takes_proposals(state.info.spec, proposer):
            proposer = remembered_proposer(request.out / CHECKPOINT, cores()) or proposer
            if proposer is None:
                raise BoxwrightError(f"the run in {request.out} needs its --proposals again")
        self.proposer = proposer
        self.terms = Terms(state.seed, state.minutes, state.info.tile, state.inherited)

    def check(self, labels: str) -> None:
        _check_same_run(self._request, self._state, labels)

    def open(self, whole: Partition, seen: Partition, team: Team) -> tuple[RunState, Network]:
        state = self._state
        if state.info.trained_on is None:
            state.info = _with_data(state.info, whole)
        return state, build_network(state.info.spec, len(whole.training.classes))

    def settle(self, state: RunState, learner: Learner, folder: RunFolder) -> None:
        learner.restore(self._tensors)
        self._tensors.clear()


def find_origin(
    request: Request, proposer: Proposer | None, folder: RunFolder, team: Team
) -> NewRun | StoppedRun:
    if saved := team.agree(folder.load() if request.resume else None):
        return StoppedRun(request, proposer, saved)
    refusal = None
    try:
        RunFolder(request.out).check_free(request.overwrite)
    except BoxwrightError as error:  # every process has to hear of it
        refusal = error
    if refusals := [found for found in team.gather(refusal) if found]:
        raise refusals[0]
    return NewRun(request, proposer)


def starting_point(provenance: dict[str, Any]) -> str:
    """What a run's first weights are, in words."""
    shares: dict[str, float] = provenance.get("inherited", {})
    names = {part: part.replace("_", " ") for part in shares}
    if not (new := [f"{1 - s:.0%} of the {names[p]}" for p, s in shares.items() if s < _WHOLE]):
        return str(provenance["start"])
    whole = [f"the {names[part]}" for part, share in shares.items() if share >= _WHOLE]
    return (
        f"{' and '.join(whole) or 'parts'} of {provenance['start']}, with random weights for "
        f"{' and '.join(new)}, which that model does not have in this shape"
    )


def _with_data(info: ModelInfo, parts: Partition) -> ModelInfo:
    """With the record of its pictures, and what that means for its figures."""
    caveats = parts.caveats()
    facts = {"measured": list(caveats), "caveats": list(caveats.values())}
    return msgspec.structs.replace(
        info, provenance=info.provenance | facts, trained_on=parts.trained_on
    )


def _takes_proposals(spec: ModelSpec, given: Proposer | None) -> bool:
    if given is not None and not isinstance(spec, TakesProposals):
        raise BoxwrightError("only a Fast R-CNN or a DeepBox takes --proposals")
    return isinstance(spec, TakesProposals)


def _usual_proposer(spec: ModelSpec, parent: Path | None) -> Proposer:
    remembered = parent and remembered_proposer(parent, cores())
    default = "edgeboxes" if isinstance(spec, DeepBoxSpec) else DEFAULT_METHOD
    return remembered or load_proposer(default)


def _save_proposer(proposer: Proposer | None, folder: RunFolder) -> None:
    """Each model gets a copy, so that no upgrade can change its results."""
    if proposer is not None:
        for model in (folder.kept, folder.latest):
            proposer.save(model / INNER)


def _check_same_run(request: Request, state: RunState, labels: str) -> None:
    """Settings may be repeated with --resume, but not changed."""
    if labels != state.fingerprint:
        raise BoxwrightError(
            f"the run in {request.out} began with other pictures or labels; "
            "to learn from new data, pass that folder as --model with a new --out"
        )
    spec = state.info.spec
    changed = {
        "--minutes": request.minutes not in (None, state.minutes),
        "--epochs": request.epochs not in (None, state.epochs),
        "--seed": request.seed not in (None, state.seed),
        "--size": request.size not in (None, spec.input.size[0]),
        "--tile": request.tile not in (None, state.info.tile or 0),
        "--no-flip": not request.flip and spec.training.augment.flip,
    }
    changed |= {
        option: given != state.asked.get(option)
        for option, given in _asked(request).items()
        if request.model or option != "--model"
    }
    if options := [option for option, differs in changed.items() if differs]:
        raise BoxwrightError(
            f"the run in {request.out} began with another {', '.join(options)}; resume without "
            "that, or pass the folder as --model with a new --out to train it further"
        )


def _asked(request: Request) -> dict[str, str]:
    """Paths go by their last part, and a spec file by its content too."""
    asked = {"--model": Path(request.model or DEFAULT).name}
    if request.model and Path(request.model).is_file():
        asked["--model"] += hashlib.sha256(Path(request.model).read_bytes()).hexdigest()
    return asked | ({"--weights": Path(request.weights).name} if request.weights else {})

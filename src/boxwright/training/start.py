"""The state and the network that a run begins with, new or resumed."""

import hashlib
from pathlib import Path

import torch

from boxwright.core import __version__
from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import ModelInfo
from boxwright.core.presets import DEFAULT
from boxwright.core.specs import DeepBoxSpec
from boxwright.data.dataset import Dataset
from boxwright.networks.build import build_network, inherit
from boxwright.networks.network import Network
from boxwright.proposals.proposer import LABEL
from boxwright.training.fitting import fitted_to
from boxwright.training.request import DEFAULT_MINUTES, Request, Start
from boxwright.training.run_folder import RunState


def begin(
    request: Request, start: Start, data: Dataset, seen: Dataset, labels: str
) -> tuple[RunState, Network]:
    """`seen` is `data` as the network sees it, which is in tiles if those were asked for."""
    spec, seed = fitted_to(seen, start.spec, start.may_resize), request.seed or 0
    torch.manual_seed(seed)
    network = build_network(spec, len(data.classes), start.weights)
    if start.parent:
        inherit(network, data.classes, start.parent)
    provenance = {
        "boxwright": __version__,
        "start": str(start),
        "data": data.source.resolve().name,
        "training_pictures": len(data),
        "seed": seed,
    }
    classes = (LABEL,) if isinstance(spec, DeepBoxSpec) else data.classes
    state = RunState(
        info=ModelInfo(classes=classes, tile=start.tile, provenance=provenance, spec=spec),
        seed=seed,
        minutes=None if request.epochs else request.minutes or DEFAULT_MINUTES,
        epochs=request.epochs,
        fingerprint=labels,
        asked=_asked(request),
    )
    return state, network


def check_same_run(request: Request, state: RunState, labels: str) -> None:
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


def fingerprint(data: Dataset, val: Dataset) -> str:
    digest = hashlib.sha256(repr((data.classes, len(val))).encode())
    for sample in (*data, *val):
        digest.update(ascii(sample.path.name).encode())
        digest.update(sample.boxes.tobytes() + sample.classes.tobytes())
    return digest.hexdigest()

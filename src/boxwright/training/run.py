"""Setting up a run, new or resumed."""

import ctypes
import hashlib
import logging
import platform

import torch

from boxwright import __version__
from boxwright.core.errors import BoxwrightError
from boxwright.core.model_folder import ModelInfo
from boxwright.core.specs import FastRcnnSpec
from boxwright.data.dataset import Dataset
from boxwright.networks.build import build_network, inherit
from boxwright.networks.export import export_graph
from boxwright.networks.network import Network
from boxwright.proposals import Proposer
from boxwright.training.batches import Batches
from boxwright.training.budget import Budget
from boxwright.training.learner import Learner
from boxwright.training.loop import fit
from boxwright.training.partition import partition
from boxwright.training.request import DEFAULT_MINUTES, Request
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.validation import Validator

log = logging.getLogger(__name__)


def run(
    request: Request, data: Dataset, val: Dataset | None, proposer: Proposer | None, started: float
) -> None:
    _keep_freed_memory()
    folder = RunFolder(request.out)
    with folder.locked(), torch.random.fork_rng(devices=[]):
        if request.resume:
            state, tensors = folder.load()
            data, val = partition(data, val, state.seed)
            _check_same_run(request, state, data)
            if state.progress >= 1:
                log.info(
                    "The run in %s is finished; to go further, pass it as --model", folder.path
                )
                return
            network = build_network(state.info.spec, len(data.classes))
        else:
            if not request.overwrite:
                folder.refuse_if_used()
            data, val = partition(data, val, request.seed or 0)
            state, network = _begin(request, data)
            tensors = None

        spec = state.info.spec
        if isinstance(spec, FastRcnnSpec) != (proposer is not None):
            raise BoxwrightError("a Fast R-CNN needs --proposals, and no other model takes them")
        graph = export_graph(network, spec)
        learner = Learner(network, spec)
        if tensors:
            learner.restore(tensors)
        else:
            folder.clear()
        log.info(
            "Training on %d pictures of %d classes, validating on %d, starting from %s",
            *(len(data), len(data.classes), len(val), state.info.provenance["start"]),
        )
        batches = Batches(data, spec, state.seed, proposer)
        budget = Budget(state, batches.per_epoch, started)
        validator = Validator(val, graph, proposer, folder, state)
        budget.closing_seconds = validator.fit_to_budget(network)
        if not tensors:
            folder.save(state, learner.state())
        fit(learner, batches, validator, budget, folder, state)


def _begin(request: Request, data: Dataset) -> tuple[RunState, Network]:
    start = request.start()
    spec, seed = start.spec, request.seed or 0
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
    state = RunState(
        info=ModelInfo(classes=data.classes, provenance=provenance, spec=spec),
        seed=seed,
        minutes=None if request.epochs else request.minutes or DEFAULT_MINUTES,
        epochs=request.epochs,
        fingerprint=_fingerprint(data),
    )
    return state, network


def _check_same_run(request: Request, state: RunState, data: Dataset) -> None:
    """Settings may be repeated with --resume, but not changed."""
    if _fingerprint(data) != state.fingerprint:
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
        "--no-flip": not request.flip and spec.training.augment.flip,
    }
    if options := [option for option, differs in changed.items() if differs]:
        raise BoxwrightError(
            f"the run in {request.out} began with another {', '.join(options)}; resume without "
            "that, or pass the folder as --model with a new --out to train it further"
        )


def _fingerprint(data: Dataset) -> str:
    digest = hashlib.sha256(repr(data.classes).encode())
    for sample in data:
        digest.update(ascii(sample.path.name).encode())
        digest.update(sample.boxes.tobytes() + sample.classes.tobytes())
    return digest.hexdigest()


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the system, and the next step faults it back in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)

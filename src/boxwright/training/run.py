"""Setting up a run, and seeing it through."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from boxwright.core.errors import BoxwrightError
from boxwright.core.files import write_bytes
from boxwright.core.memory import keep_freed_memory
from boxwright.core.model_folder import INNER
from boxwright.core.parallel import cores
from boxwright.core.specs import DeepBoxSpec, ModelSpec, TakesProposals
from boxwright.data.dataset import Dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.evaluate import predict
from boxwright.evaluation.figures import score
from boxwright.evaluation.report import write_report
from boxwright.models import load_proposer
from boxwright.networks.build import build_network
from boxwright.networks.export import export_graph
from boxwright.proposals import DEFAULT_METHOD, Proposer, remembered_proposer
from boxwright.proposals.stored import StoredProposer
from boxwright.training.batches import Batches
from boxwright.training.budget import Budget
from boxwright.training.learner import Learner
from boxwright.training.loop import fit
from boxwright.training.partition import partition
from boxwright.training.request import Request
from boxwright.training.run_folder import RunFolder
from boxwright.training.start import begin, check_same_run, fingerprint
from boxwright.training.team import Team, join_team
from boxwright.training.tiles import cut_into_tiles
from boxwright.training.validation import Validator

log = logging.getLogger(__name__)


def run(
    request: Request, data: Dataset, val: Dataset | None, proposer: Proposer | None, started: float
) -> None:
    keep_freed_memory(1024)
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    with (
        join_team(request.device) as team,
        _own_folder(request.out, team) as folder,
        torch.random.fork_rng(devices=[]),
    ):
        _train(request, data, val, proposer, started, folder, team)
        # Another machine gets a copy of the model, unless it sees the leader's folder.
        files = team.agree(folder.model_files() if team.leads and team.size > 1 else {})
        for name, content in files.items():
            path = request.out / name
            if not (path.is_file() and path.read_bytes() == content):
                write_bytes(path, content)


def _train(
    request: Request,
    data: Dataset,
    val: Dataset | None,
    proposer: Proposer | None,
    started: float,
    folder: RunFolder,
    team: Team,
) -> None:
    saved = team.agree(folder.load() if request.resume else None)
    used = team.gather(saved is None and not request.overwrite and RunFolder(request.out).is_used())
    if any(used):
        raise BoxwrightError(
            f"{request.out}: already holds a model; choose another --out, "
            "or pass --resume to carry on or --overwrite to replace it"
        )
    whole, val = partition(data, val, saved[0].seed if saved else request.seed or 0)
    labels = fingerprint(whole, val)
    if len(set(team.gather(labels))) > 1:
        raise BoxwrightError("the processes of this run see different pictures or labels")
    start = None if saved else request.start()
    for source in (start.parent, proposer and proposer.folder) if start else ():
        if source and source.resolve().is_relative_to(request.out.resolve()):
            raise BoxwrightError(f"{source}: the run needs this model, so choose another --out")
    if saved:
        state = saved[0]
        check_same_run(request, state, labels)
        folder.promote()
        if state.progress >= 1:
            log.info("The run in %s is finished; to go further, pass it as --model", folder.path)
            return
    data = whole
    if tile := start.tile if start else state.info.tile:
        data = cut_into_tiles(whole, tile, folder.scratch / "train")
        val = cut_into_tiles(val, tile, folder.scratch / "val")
        if any(all(sample.crowd.all() for sample in part) for part in (data, val)):
            raise BoxwrightError(f"no object fits a tile of {tile} pixels; raise --tile")
    if start:
        state, network = begin(request, start, whole, data, labels)
        if team.size > 1:
            network.load_state_dict(team.agree(network.state_dict()))
    else:
        network = build_network(state.info.spec, len(data.classes))

    spec = state.info.spec
    if proposer is not None and not isinstance(spec, TakesProposals):
        raise BoxwrightError("only a Fast R-CNN or a DeepBox takes --proposals")
    if proposer is not None:
        proposer.check(str(sample.path) for part in (data, val) for sample in part)
    graph = export_graph(network, spec)
    learner = Learner(network, spec, team)
    if saved:
        learner.restore(saved[1])
    else:
        folder.clear()
    if isinstance(spec, TakesProposals):
        if start is None:
            proposer = remembered_proposer(request.out, cores()) or proposer
            if proposer is None:
                raise BoxwrightError(f"the run in {request.out} needs its --proposals again")
        elif proposer is None:
            proposer = _usual_proposer(spec, start.parent)
        for model in (folder.path, folder.latest):  # so that no upgrade can change their results
            proposer.save(model / INNER)
        proposer = StoredProposer(proposer, folder.scratch / "proposals")
    if not saved:
        folder.save(state, learner.state())
    log.info(
        "Training on %d %s of %d classes, validating on %d, starting from %s",
        *(len(data), "tiles" if tile else "pictures", len(data.classes), len(val)),
        state.info.provenance["start"],
    )
    batches = Batches(data, spec, state.seed, proposer, team.rank, team.size)
    # A network that runs on each crop validates on far more of them than it trains on.
    crops = spec.proposals / spec.loss.samples if isinstance(spec, DeepBoxSpec) and spec.warp else 1
    budget = Budget(state, batches.per_epoch, started, crops * len(val) / len(data))
    validator = Validator(val, graph, proposer, folder, state, team)
    budget.closing_seconds = validator.fit_to_budget(network)
    fit(learner, batches, validator, budget, folder, state, team)
    if team.leads and not isinstance(spec, DeepBoxSpec):
        found = validator.best_predictions or predict(
            Detector(folder.path, None, proposer, "cpu"), validator.data, tile=0
        )
        result = score(validator.data, found, "val")
        write_report(folder.report, validator.data, found, result, state.history)
    folder.drop_scratch()


@contextmanager
def _own_folder(out: Path, team: Team) -> Iterator[RunFolder]:
    """The leader's is the run's. The others work in one that is thrown away, and say nothing."""
    if team.leads:
        with (folder := RunFolder(out)).locked():
            yield folder
        return
    everything = logging.getLogger("boxwright")
    level = everything.level
    everything.setLevel(logging.ERROR)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            yield RunFolder(Path(scratch))
    finally:
        everything.setLevel(level)


def _usual_proposer(spec: ModelSpec, parent: Path | None) -> Proposer:
    remembered = parent and remembered_proposer(parent, cores())
    default = "edgeboxes" if isinstance(spec, DeepBoxSpec) else DEFAULT_METHOD
    return remembered or load_proposer(default)

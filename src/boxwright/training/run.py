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
from boxwright.core.model_folder import read_info
from boxwright.core.parallel import cores
from boxwright.data.dataset import Dataset
from boxwright.networks.export import export_graph
from boxwright.proposals import Proposer
from boxwright.proposals.stored import StoredProposer
from boxwright.training.learner import Learner
from boxwright.training.loop import Trainer
from boxwright.training.partition import Partition, partition
from boxwright.training.request import Request
from boxwright.training.run_folder import RunFolder
from boxwright.training.start import NewRun, StoppedRun, find_origin, starting_point
from boxwright.training.team import Team, join_team
from boxwright.training.tiles import in_tiles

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
    origin = find_origin(request, proposer, folder, team)
    whole = _prepare(data, val, origin, team)
    if origin.finished:
        folder.finish()
        log.info("The run in %s is finished; to go further, pass it as --model", folder.path)
        return
    trainer = _begin(origin, whole, started, folder, team)
    trainer.fit()
    folder.finish()
    if team.leads:
        _report(trainer)


def _prepare(
    data: Dataset, val: Dataset | None, origin: NewRun | StoppedRun, team: Team
) -> Partition:
    parts = partition(data, val, origin.terms)
    if len(set(team.gather(parts.fingerprint))) > 1:
        raise BoxwrightError("the processes of this run see different pictures or labels")
    origin.check(parts.fingerprint)
    return parts


def _begin(
    origin: NewRun | StoppedRun, whole: Partition, started: float, folder: RunFolder, team: Team
) -> Trainer:
    """Begin or resume the run, up to its next step."""
    parts, proposer = in_tiles(whole, origin.terms.tile, folder.scratch), origin.proposer
    if proposer is not None:
        proposer.check(str(sample.path) for sample in (*parts.training, *parts.val))
        proposer = StoredProposer(proposer, folder.scratch / "proposals")
    state, network = origin.open(whole, parts, team)
    graph = export_graph(network, state.info.spec)
    learner = Learner(network, state.info.spec, team)
    origin.settle(state, learner, folder)
    log.info(
        "Training on %d %s of %d classes, validating on %d, starting from %s",
        *(len(parts.training), "tiles" if origin.terms.tile else "pictures"),
        *(len(parts.training.classes), len(parts.val), starting_point(state.info.provenance)),
    )
    return Trainer(learner, graph, parts, proposer, folder, state, team, started)


def _report(trainer: Trainer) -> None:
    """Say what the user has to know of the model, and of the time that it took."""
    for caveat in read_info(trainer.folder.path).provenance["caveats"]:
        log.warning("%s", caveat)
    minutes, seconds = trainer.state.minutes, trainer.budget.elapsed()
    if minutes and seconds > 60 * minutes + 1:
        log.warning(
            "The run took %.0f s, over its budget of %g s, since set-up, a step and a validation "
            "take that long. Raise --minutes, or lower --size.",
            *(seconds, 60 * minutes),
        )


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

"""Scoring a run's weights on the compiled runtime."""

import logging
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from boxwright.core.errors import PictureError
from boxwright.core.model_folder import ModelInfo, write_model
from boxwright.core.parallel import cores
from boxwright.core.specs import DeepBoxSpec
from boxwright.data.checks import without_damaged
from boxwright.data.dataset import Dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.coco_metrics import detection_cap
from boxwright.evaluation.comparison import is_second_worse, mixed_ap, mixed_recall
from boxwright.evaluation.evaluate import predict
from boxwright.evaluation.figures import Evaluation, score
from boxwright.evaluation.recall import best_overlaps, score_overlaps
from boxwright.networks.export import export_weights
from boxwright.networks.network import Network
from boxwright.proposals import Proposer, open_proposer
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team

log = logging.getLogger(__name__)

_SHARE_OF_BUDGET = 0.03  # for one validation
_WANTED_PICTURES = 30  # it takes this many even so...
_LARGEST_SHARE = 0.15  # ...unless they need more of the budget than this


class Scored(NamedTuple):
    data: Dataset
    found: list[Any]
    """For each picture, a detector's `Prediction` or a DeepBox's best overlaps."""
    metrics: dict[str, float]
    """The first decides which weights are better. The second is the most lenient."""
    evaluation: Evaluation | None = None

    @property
    def threshold(self) -> float | None:
        return self.evaluation.best_threshold if self.evaluation else None

    def is_worse_than(self, rival: "Scored") -> bool:
        mixed = mixed_ap if self.evaluation else mixed_recall
        return is_second_worse(mixed(self.data, rival.found, self.found), len(self.data))


class Validator:
    def __init__(
        self,
        data: Dataset,
        graph: bytes,
        proposer: Proposer | None,
        folder: RunFolder,
        state: RunState,
        team: Team,
    ) -> None:
        self.data, self._graph, self._folder, self._state = data, graph, folder, state
        self._proposer, self._team = proposer, team
        self._threads = max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))

    def write(self, network: Network, info: ModelInfo) -> None:
        """Save the weights as the run's latest model."""
        write_model(self._folder.latest, info, export_weights(network), self._graph)

    def fit_to_budget(self, network: Network) -> tuple[float, float]:
        """Take fewer pictures if all would eat into a short run.

        Returns the seconds that it takes to save and open a model, and to validate it.
        """
        data, state = self.data, self._state
        began = time.monotonic()
        self.write(network, state.info)
        model = self._open(self._folder.latest)
        saving = time.monotonic() - began
        # Shuffled, with pictures that have objects first, so that any first few can be scored.
        samples = [data[i] for i in np.random.default_rng(state.seed).permutation(len(data))]
        samples.insert(0, samples.pop(next(i for i, s in enumerate(samples) if not s.crowd.all())))
        times: list[float] = []
        while len(times) < min(5, len(samples)) and (len(times) < 2 or sum(times) < 0.3):
            start, picture = time.monotonic(), [samples[len(times)].file]
            if isinstance(model, Detector):
                list(model.stream(picture, score=0, tile=0, on_error=lambda _: None))
            else:
                list(model.stream(picture, on_error=lambda _: None))
            times.append(time.monotonic() - start)
        each = float(np.mean(times[1:] or times)) / self._team.size  # the first warms up

        if state.validation_pictures is None:
            state.validation_pictures = self._team.agree(self._affordable(each))
        if state.validation_pictures < len(data):
            self.data = data.having(samples[: state.validation_pictures])
            log.info("Validating on %d of %d pictures, to save time", len(self.data), len(data))
        return saving, 2 * saving + each * len(self.data)

    def score_latest(self) -> Scored:
        """Every process calls this, and scores a part of the pictures."""
        return self._score(self._open(self._folder.latest), self._team)

    def score_alone(self, folder: Path) -> Scored:
        return self._score(self._open(folder), Team(self._team.device))

    def _affordable(self, seconds_each: float) -> int:
        if self._state.minutes is None:
            return len(self.data)
        in_whole_run = 60 * self._state.minutes / max(seconds_each, 1e-4)
        wanted = min(_WANTED_PICTURES, _LARGEST_SHARE * in_whole_run)
        return int(max(1, wanted, _SHARE_OF_BUDGET * in_whole_run))

    def _open(self, folder: Path) -> Detector | Proposer:
        if isinstance(self._state.info.spec, DeepBoxSpec):
            return open_proposer(folder, self._threads, inner=self._proposer)
        alone_on_gpu = self._team.device.type == "cuda" and self._team.size == 1
        return Detector(folder, self._threads, self._proposer, "auto" if alone_on_gpu else "cpu")

    def _score(self, model: Detector | Proposer, team: Team) -> Scored:
        try:
            found = self._run(model, team)
        except PictureError:  # damaged past its header; no reason to lose the run
            self.data = without_damaged(self.data)
            found = self._run(model, team)
        if isinstance(model, Proposer):
            areas = score_overlaps(found, self.data, "val").auc
            return Scored(self.data, found, {"auc70": areas["0.7"], "auc50": areas["0.5"]})
        result = score(self.data, found, "val")
        metrics = {"ap": result.ap, "ap50": result.ap50, "ap75": result.ap75}
        return Scored(self.data, found, metrics, result)

    def _run(self, model: Detector | Proposer, team: Team) -> list[Any]:
        data = self.data
        start, end = (len(data) * rank // team.size for rank in (team.rank, team.rank + 1))
        part = data.having(data.samples[start:end])
        found: list[Any] | PictureError
        try:
            if isinstance(model, Proposer):
                found = list(best_overlaps(model, part))
            else:
                found = predict(model, part, detection_cap(data), tile=0)
        except PictureError as error:  # every process has to hear of it
            found = error
        joined: list[Any] = []
        for share in team.gather(found):
            if isinstance(share, PictureError):
                raise share
            joined += share
        return joined

"""Scoring a run's weights on the compiled runtime, and keeping the best."""

import logging
import os
import time

import msgspec
import numpy as np

from boxwright.core.errors import PictureError
from boxwright.core.model_folder import write_model
from boxwright.core.parallel import cores
from boxwright.core.specs import DeepBoxSpec
from boxwright.data.checks import without_damaged
from boxwright.data.dataset import Dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.coco_metrics import detection_cap
from boxwright.evaluation.evaluate import predict
from boxwright.evaluation.figures import score
from boxwright.evaluation.predictions import Prediction
from boxwright.evaluation.recall import best_overlaps, score_overlaps
from boxwright.networks.export import export_weights
from boxwright.networks.network import Network
from boxwright.proposals import Proposer, open_proposer
from boxwright.training.run_folder import RunFolder, RunState
from boxwright.training.team import Team

log = logging.getLogger(__name__)

_SHARE_OF_BUDGET = 0.04  # for one validation
_FEWEST_PICTURES = 20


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
        self.best_predictions: list[Prediction] | None = None
        """Those of the run's model, if it was found since the run was last resumed."""

    def fit_to_budget(self, network: Network) -> float:
        """Take fewer pictures if all would eat into a short run. Returns a validation's seconds."""
        data, state = self.data, self._state
        began = time.monotonic()
        write_model(self._folder.latest, state.info, export_weights(network), self._graph)
        model = self._latest()
        compiled = time.monotonic()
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
            seconds = 60 * (state.minutes or 0) * _SHARE_OF_BUDGET
            affordable = max(_FEWEST_PICTURES, int(seconds / each)) if seconds else len(data)
            state.validation_pictures = self._team.agree(affordable)
        if state.validation_pictures < len(data):
            self.data = data.having(samples[: state.validation_pictures])
            log.info("Validating on %d of %d pictures, to save time", len(self.data), len(data))
        return 3 * (compiled - began) + each * len(self.data)

    def validate(
        self, network: Network, provisional: bool = False
    ) -> tuple[dict[str, float], bool]:
        """Save the weights as the latest model, and as the run's model if they are its best.

        A provisional model only stands in while there is no other.
        """
        folder, state = self._folder, self._state
        weights = export_weights(network)
        write_model(folder.latest, state.info, weights, self._graph)
        try:
            metrics, threshold, predictions = self._score()
        except PictureError:  # damaged past its header; no reason to lose the run
            self.data = without_damaged(self.data)
            metrics, threshold, predictions = self._score()
        facts = {"steps": state.step, "validation_pictures": len(self.data)}
        info = msgspec.structs.replace(
            state.info,
            score_threshold=round(threshold or state.info.score_threshold, 3),
            metrics=metrics,
            provenance=state.info.provenance
            | facts
            | ({"provisional": True} if provisional else {}),
        )
        write_model(folder.latest, info, weights, self._graph)
        best = folder.promote()
        self.best_predictions = predictions if best else self.best_predictions
        return metrics, best

    def _latest(self) -> Detector | Proposer:
        if isinstance(self._state.info.spec, DeepBoxSpec):
            return open_proposer(self._folder.latest, self._threads, inner=self._proposer)
        alone_on_gpu = self._team.device.type == "cuda" and self._team.size == 1
        device = "auto" if alone_on_gpu else "cpu"
        return Detector(self._folder.latest, self._threads, self._proposer, device)

    def _score(self) -> tuple[dict[str, float], float | None, list[Prediction] | None]:
        """The figures, of which the first decides what is best; a threshold; the detections."""
        model, data, team = self._latest(), self.data, self._team
        start, end = (len(data) * rank // team.size for rank in (team.rank, team.rank + 1))
        part = data.having(data.samples[start:end])
        found: list[object] | PictureError
        try:
            if isinstance(model, Proposer):
                found = list(best_overlaps(model, part))
            else:
                found = list(predict(model, part, detection_cap(data), tile=0))
        except PictureError as error:  # every process has to hear of it
            found = error
        joined: list = []  # type: ignore[type-arg]
        for share in team.gather(found):
            if isinstance(share, PictureError):
                raise share
            joined += share
        if isinstance(model, Proposer):
            areas = score_overlaps(joined, data, "val").auc
            return {"auc70": areas["0.7"], "auc50": areas["0.5"]}, None, None
        result = score(data, joined, "val")
        metrics = {"ap": result.ap, "ap50": result.ap50, "ap75": result.ap75}
        return metrics, result.best_threshold, joined

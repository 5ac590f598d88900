"""Scoring a run's weights on the compiled runtime, and keeping the best."""

import logging
import time
from pathlib import Path

import msgspec
import numpy as np

from boxwright.core.errors import PictureError
from boxwright.core.images import read_pixels
from boxwright.core.model_folder import INFO, read_info, write_model
from boxwright.data.dataset import Dataset
from boxwright.detection.detector import Detector
from boxwright.evaluation.evaluate import Evaluation, predict, score
from boxwright.networks.export import export_weights
from boxwright.networks.network import Network
from boxwright.proposals import Proposer
from boxwright.training.run_folder import RunFolder, RunState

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
    ) -> None:
        self._data, self._graph, self._folder, self._state = data, graph, folder, state
        self._proposer = proposer

    def fit_to_budget(self, network: Network) -> float:
        """Take fewer pictures if all would eat into a short run. Returns a validation's seconds."""
        data, state = self._data, self._state
        began = time.monotonic()
        write_model(self._folder.latest, state.info, export_weights(network), self._graph)
        detector = Detector(self._folder.latest, proposer=self._proposer)
        compiled = time.monotonic()
        # Shuffled, with pictures that have objects first, so that any first few can be scored.
        samples = [data[i] for i in np.random.default_rng(state.seed).permutation(len(data))]
        samples.insert(0, samples.pop(next(i for i, s in enumerate(samples) if not s.crowd.all())))
        timed = 0
        while timed < min(5, len(samples)) and time.monotonic() - compiled < 0.3:
            list(detector.stream([samples[timed].path], score=0, on_error=lambda _: None))
            timed += 1
        each = (time.monotonic() - compiled) / timed

        if state.validation_pictures is None:
            affordable = (
                60 * state.minutes * _SHARE_OF_BUDGET / each if state.minutes else len(data)
            )
            state.validation_pictures = max(_FEWEST_PICTURES, int(affordable))
        if state.validation_pictures < len(data):
            self._data = data.having(samples[: state.validation_pictures])
            log.info("Validating on %d of %d pictures, to save time", len(self._data), len(data))
        return 3 * (compiled - began) + each * len(self._data)

    def validate(self, network: Network) -> tuple[Evaluation, bool]:
        """Save the weights as the latest model, and as the run's model if they are its best."""
        folder, state = self._folder, self._state
        weights = export_weights(network)
        write_model(folder.latest, state.info, weights, self._graph)
        result = self._score(Detector(folder.latest, proposer=self._proposer))
        threshold = result.best_threshold or state.info.score_threshold
        info = msgspec.structs.replace(
            state.info,
            score_threshold=round(threshold, 3),
            metrics={"ap": result.ap, "ap50": result.ap50, "ap75": result.ap75},
            provenance={
                **state.info.provenance,
                "steps": state.step,
                "validation_pictures": result.pictures,
            },
        )
        write_model(folder.latest, info, weights, self._graph)
        # The folder, not the run's state, knows the best: a kill may have come between the two.
        best = (
            not (folder.path / INFO).exists() or result.ap >= read_info(folder.path).metrics["ap"]
        )
        if best:
            write_model(folder.path, info, weights, self._graph)
        return result, best

    def _score(self, detector: Detector) -> Evaluation:
        try:
            return score(self._data, predict(detector, self._data), "val")
        except PictureError:  # damaged past its header; no reason to lose the run
            self._data = self._data.having(s for s in self._data if _decodes(s.path))
            return score(self._data, predict(detector, self._data), "val")


def _decodes(path: Path) -> bool:
    try:
        read_pixels(path)
    except PictureError as error:
        log.warning("%s; left out", error)
        return False
    return True

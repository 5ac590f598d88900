"""The search for an INT8 model that keeps its accuracy, and the checks that it has to pass."""

import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, islice
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from boxwright.core.errors import BoxwrightError
from boxwright.core.images import Pixels, read_pixels
from boxwright.core.model_folder import ModelFiles, TrainedOn, read_model, write_model
from boxwright.core.model_outputs import replace_model
from boxwright.core.specs import FasterRcnnSpec, FastRcnnSpec
from boxwright.data.checks import usable_pictures, warn_of
from boxwright.data.dataset import Dataset
from boxwright.deployment.quantizer import Quantizer
from boxwright.detection.detector import Detector
from boxwright.engine.model import Arrays, graph_inputs, limits
from boxwright.evaluation.evaluate import evaluate
from boxwright.evaluation.selection import has_objects
from boxwright.evaluation.trained_on import Recogniser, record_of

log = logging.getLogger(__name__)

MOST_AP_LOST = 0.01
LEAST_SPEEDUP = 1.05  # less is within the noise of timing
_KEPT_IN_FLOAT = (0, 0.05, 0.12, 0.25, 0.5)  # shares of the layers, tried in turn
_CALIBRATED_ON = 32
_MEASURED_ON = 500


def write_int8(detector: Detector, data: Dataset, out: Path) -> None:
    if "int8" in detector.info.provenance:
        raise BoxwrightError(f"{detector.folder}: is in INT8 already")
    with tempfile.TemporaryDirectory() as scratch:  # of what was loaded, which nothing else changes
        detector.compiled.save(copy := Path(scratch))
        _write_int8(Detector(copy, detector.threads, detector.proposer, "cpu"), data, out)


def _write_int8(detector: Detector, data: Dataset, out: Path) -> None:
    info, weights, _ = read_model(detector.folder)
    calibration, measured = _choose_pictures(data, record_of(info))
    baseline = evaluate(detector, measured, split="all")
    before = baseline.ap
    if before <= MOST_AP_LOST:
        raise BoxwrightError(f"the model's AP on this data is {before:.3f}, too low to show a loss")
    log.info("AP %.3f in float32, on %d pictures", before, len(measured))
    pictures = (_as_seen(read_pixels(sample.file), info.tile) for sample in calibration)
    quantizer = Quantizer(detector.folder, calibration_inputs(detector, pictures))
    timed = [_as_seen(read_pixels(sample.file), info.tile) for sample in measured.samples[:3]]

    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch)
        for share in _KEPT_IN_FLOAT:
            kept = quantizer.by_sensitivity[: round(share * len(quantizer.by_sensitivity))]
            write_model(trial, info, weights, graph := quantizer.graph(kept))
            candidate = Detector(trial, detector.threads, detector.proposer, "cpu")
            speedup = _speedup(detector, candidate, timed)
            if speedup < LEAST_SPEEDUP:  # and more float layers would be slower still
                rest = " where it keeps its accuracy" if share else ""
                raise BoxwrightError(
                    f"INT8 is no faster for this model on this processor{rest} "
                    f"({speedup:.2f} times the speed); keep the float32 model"
                )
            after = evaluate(candidate, measured, split="all").ap
            floats = quantizer.layers - len(quantizer.by_sensitivity) + len(kept)
            log.info("AP %.3f, %.2f times as fast, with %d layers in float", after, speedup, floats)
            if before - after <= MOST_AP_LOST:
                break
        else:
            raise BoxwrightError(
                f"INT8 loses too much: AP {before:.3f} falls to {after:.3f} even with half the "
                "layers in float; keep the float32 model"
            )
    facts = {"ap_before": before, "ap_after": after, "speedup": speedup, "float_layers": floats}
    checked = facts | {"pictures": baseline.pictures, "caveats": list(baseline.caveats)}
    info = msgspec.structs.replace(info, provenance=info.provenance | {"int8": checked})
    # The float weights go along, so that the folder can still be fine-tuned.
    save_proposer = detector.proposer.save if detector.proposer else None
    replace_model(out, ModelFiles(info, weights, graph), save_proposer)


def calibration_inputs(detector: Detector, pictures: Iterator[Pixels]) -> Iterator[Arrays]:
    spec = detector.info.spec
    count = spec.rpn.proposals if isinstance(spec, FasterRcnnSpec) else None
    for pixels in pictures:
        inputs = dict(limits(1, spec.output.nms_iou, spec.output.max_detections, count))
        if detector.proposer and isinstance(spec, FastRcnnSpec):
            inputs["proposals"] = detector.proposer(pixels, top=spec.proposals).boxes
        yield graph_inputs(pixels, inputs, spec.input)


def _choose_pictures(data: Dataset, record: TrainedOn) -> tuple[Dataset, Dataset]:
    """Some to calibrate on and some to measure on. The test split is left for the last word.

    It measures on pictures that the model was trained on only if there are no others.
    """
    if data.splits != ("test",):
        data = data.having(sample for sample in data if sample.split != "test")
    shuffled = [data[index] for index in np.random.default_rng(0).permutation(len(data))]
    val, trained = [s for s in shuffled if s.split == "val"], Recogniser(record).was_trained_on
    unseen = (list(islice(filterfalse(trained, part), _MEASURED_ON)) for part in (val, shuffled))
    measured = next((part for part in unseen if has_objects(part)), val or shuffled)
    calibration = [sample for sample in shuffled if sample.split == "train"] or shuffled[::-1]
    first = usable_pictures(data.having(calibration[:_CALIBRATED_ON]))
    second = usable_pictures(data.having(measured[:_MEASURED_ON]))
    warn_of([*first.problems, *second.problems])
    return first, replace(second, problems=())


def _as_seen(pixels: Pixels, tile: int | None) -> Pixels:
    """The middle tile, for a model that detects in tiles."""
    top, left = (max(0, side - (tile or side)) // 2 for side in pixels.shape[:2])
    return pixels[top:, left:][:tile, :tile]


def _speedup(before: Detector, after: Detector, pictures: Sequence[Pixels]) -> float:
    def seconds(detector: Detector, pixels: Pixels) -> float:
        began = time.perf_counter()
        detector(pixels)
        return time.perf_counter() - began

    seconds(before, pictures[0]), seconds(after, pictures[0])
    ratios, end = list[float](), time.perf_counter() + 1
    while not ratios or time.perf_counter() < end:
        ratios += [seconds(before, pixels) / seconds(after, pixels) for pixels in pictures]
    return median(ratios)

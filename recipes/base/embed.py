"""Turn a stage of the base model's training into the embedded `ssd-coco` and `ssd-voc`.

python recipes/base/embed.py SETS STAGE.safetensors OUT
"""

import json
import sys
from pathlib import Path

import msgspec
from train import ManySets, read_stage

import boxwright
from boxwright.core.classes import COCO_NAME_OF_VOC
from boxwright.core.model_folder import ModelInfo, TrainedOn, write_info, write_model
from boxwright.core.presets import preset
from boxwright.evaluation.trained_on import Identity, extended
from boxwright.networks.export import export_graph, export_weights
from boxwright.networks.ssd import Ssd

VOC = (
    "aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike "
    "person pottedplant sheep sofa train tvmonitor"
)


def with_classes(stage, names, wanted, spec):
    """A plain SSD that has some of the stage's classes."""
    rows = [names.index(f"everyday/{name}") for name in wanted]
    weights = dict(stage)
    for layer in ManySets.CLASS_LAYERS:
        weights[f"{layer}.weight"] = stage[f"{layer}.weight"][rows] + weights.pop(f"{layer}.shared")
        weights[f"{layer}.bias"] = stage[f"{layer}.bias"][rows]
    network = Ssd(spec, len(rows), "random")
    network.load_state_dict(weights)
    return network.eval()


def trained_on(sets):
    files = [sets / "everyday.json", *sets.glob("domains/*.json")]
    pictures = [image for path in files for image in json.loads(path.read_text())["images"]]
    return extended(TrainedOn(), (Identity(bytes.fromhex(image["digest"])) for image in pictures))


def main(sets, stage_file, out):
    spec, (stage, names, seen) = preset("ssd"), read_stage(stage_file)
    held, record = boxwright.Dataset.open(sets / "held_out.json"), trained_on(sets)
    coco = [name.removeprefix("everyday/") for name in names if name.startswith("everyday/")]
    provenance = {"boxwright": boxwright.__version__, "start": "imagenet weights", "pictures": seen}
    for model, classes in (("ssd-coco", coco), ("ssd-voc", VOC.split())):
        in_coco = {COCO_NAME_OF_VOC.get(name, name): name for name in classes}
        network = with_classes(stage, names, in_coco, spec)
        info = ModelInfo(
            classes=tuple(classes), provenance=provenance, spec=spec, trained_on=record
        )
        write_model(out / model, info, export_weights(network), export_graph(network, spec))
        detector = boxwright.load(out / model)
        data = boxwright.Dataset.open(held.source, rename=in_coco, classes=classes)
        result = boxwright.evaluate(detector, data)
        metrics = {"ap": result.ap, "ap50": result.ap50, "ap75": result.ap75}
        facts = {"metrics": metrics, "score_threshold": round(result.best_threshold, 2)}
        write_info(out / model, msgspec.structs.replace(detector.info, **facts))
        print(model, facts)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

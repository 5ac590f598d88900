"""What DeepBox's choices are worth. Trains each variant, and scores it on other pictures.

python benchmarks/proposals_study.py TRAIN.json TEST.json IMAGES WORK [VARIANT...]

WORK keeps Edge Boxes' proposals, the models and each result, so a second run adds to the first.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import boxwright
from boxwright.proposals.stored import StoredProposer

SEEN = "aeroplane bicycle bird boat bottle bus car cat chair cow"
VGG = """
input = { size = [224, 224] }
extractor = { kind = "vgg16", layers = ["conv4_3", "conv5_3"], l2_normalised = [] }
training = { frozen_stride = 8, extractor_learning_rate = 3e-5 }
"""
CAFFENET = """
input = { size = [224, 224] }
extractor = { kind = "caffenet" }
crop = { maps = 1 }
"""
# name: spec, training pictures, epochs
VARIANTS = {
    "two stages": ("", 1000, 2),
    "one stage": ("stage_one = 0", 1000, 2),
    "ten classes": ("", 2000, 3),
    "CaffeNet": (CAFFENET, 1000, 2),
    "VGG-16": (VGG, 1000, 2),
}


class Pool(StoredProposer):
    """One stored list for each picture serves every count."""

    def propose(self, picture, name, top, threads):
        found = super().propose(picture, name, 4000, threads)
        return replace(
            found, boxes=found.boxes[:top], scores=found.scores[:top], labels=found.labels[:top]
        )


def cascade(train, test, pool, work):
    """One Fast R-CNN, trained on Edge Boxes' own order, and run on each order's top 100."""
    data, val = train.having(train.samples[:1500]), train.having(train.samples[-30:])
    options = {"model": "fast-rcnn", "proposals": pool, "epochs": 2, "overwrite": True}
    folder = boxwright.train(data, work / "cascade", val=val, **options).folder
    info = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(
        json.dumps(info | {"spec": info["spec"] | {"proposals": 100}})
    )
    for name, ranking in (
        ("Edge Boxes", pool),
        ("Fast DeepBox", boxwright.load_proposer(proposals=pool)),
    ):
        result = boxwright.evaluate(boxwright.load(folder, proposals=ranking), test, split="all")
        print(f"Fast R-CNN on {name}: VOC mAP {result.voc_ap_11_point:.3f}, AP {result.ap:.3f}")


def only(data, seen):
    """The objects of the ten classes, or of the other ten, in pictures that have some."""
    wanted = np.array([(name in SEEN.split()) == seen for name in data.classes])
    return data.having(s.keeping(wanted[s.classes]) for s in data if wanted[s.classes].any())


def main(train, test, images, work, *names):
    train, test = (boxwright.Dataset.open(path, images) for path in (train, test))
    work = Path(work)
    pool = Pool(boxwright.load_proposer("edgeboxes"), work / "edgeboxes")

    def report(name, proposer, data):
        result = boxwright.evaluate_proposals(proposer, data, split="all")
        (work / f"{name}.json").write_text(json.dumps(result.to_dict()))
        recall = "  ".join(f"{n}: {result.recall['0.7'][n]:.3f}" for n in ("100", "500", "2000"))
        print(f"{name:32} AUC {result.auc['0.7']:.3f}  recall at IoU 0.7  {recall}", flush=True)

    for name in names or [*VARIANTS, "embedded", "cascade"]:
        if name == "embedded":
            report("edgeboxes", pool, test)
            for method in ("fast-deepbox", "deepbox"):
                report(method, boxwright.load_proposer(method, proposals=pool), test)
        elif name == "cascade":
            cascade(train, test, pool, work)
        if name not in VARIANTS:
            continue
        changes, pictures, epochs = VARIANTS[name]
        data, scored = train, test
        if name == "ten classes":
            data, scored = only(train, seen=True), only(test, seen=False)
            report("Edge Boxes on the other ten", pool, scored)
        work.mkdir(parents=True, exist_ok=True)
        (work / "spec.toml").write_text(f'base = "fast-deepbox"\n{changes}')
        ranker = boxwright.train(
            data.having(data.samples[:pictures]),
            work / name,
            val=data.having(data.samples[-30:]),
            model=work / "spec.toml",
            weights="random" if name == "CaffeNet" else "imagenet",
            proposals=pool,
            epochs=epochs,
            overwrite=True,
        )
        report(name, ranker, scored)


if __name__ == "__main__":
    main(*sys.argv[1:])

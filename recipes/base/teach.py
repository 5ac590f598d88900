"""Have DETR label, in VOC's pictures, the 60 COCO classes that VOC's labels lack.

python recipes/base/teach.py voc07_train.json VOC_PICTURES

Needs `transformers`. It writes the model-labelled `voc_taught.csv.gz` beside this file.
"""

import csv
import gzip
import sys
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

from boxwright import Dataset
from boxwright.core.classes import COCO_NAME_OF_VOC
from boxwright.core.memory import keep_freed_memory
from boxwright.training.kernels import has_bfloat16

TEACHER = "facebook/detr-resnet-50"
LEAST_SCORE = 0.5


@torch.inference_mode()
def main(labels, pictures):
    keep_freed_memory(1024)
    voc = Dataset.open(labels, images=pictures)
    labelled = {COCO_NAME_OF_VOC.get(name, name) for name in voc.classes}
    processor = AutoImageProcessor.from_pretrained(TEACHER)
    model = AutoModelForObjectDetection.from_pretrained(TEACHER, use_kernels=False)
    model.model.to(torch.bfloat16 if has_bfloat16() else torch.float32)
    model.to(memory_format=torch.channels_last)
    with gzip.open(Path(__file__).with_name("voc_taught.csv.gz"), "wt", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["picture", "class", "score", "x1", "y1", "x2", "y2"])
        for sample in voc:
            picture = Image.open(sample.file).convert("RGB")
            pixels = processor(picture, do_resize=False, return_tensors="pt").pixel_values
            pixels = pixels.to(model.model.dtype, memory_format=torch.channels_last)
            hidden = model.model(pixels).last_hidden_state[0].float()
            scores, classes = model.class_labels_classifier(hidden).softmax(1)[:, :-1].max(1)
            centres, sizes = model.bbox_predictor(hidden).sigmoid().split(2, dim=1)
            corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).clamp(0, 1)
            boxes = (corners * torch.tensor(picture.size * 2)).round().int().tolist()
            for score, number, box in zip(scores.tolist(), classes.tolist(), boxes, strict=True):
                name = model.config.id2label[number]
                if score >= LEAST_SCORE and name not in labelled:
                    rows.writerow([sample.path.name, name, f"{score:.2f}", *box])


if __name__ == "__main__":
    main(*sys.argv[1:])

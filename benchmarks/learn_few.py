"""Can a preset learn a few real pictures? Trains and scores on the same ones.

python benchmarks/learn_few.py DATA --model ssd300-vgg16 --epochs 60
"""

import argparse
import tempfile

import boxwright

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--model", required=True)
parser.add_argument("--pictures", type=int, default=4)
parser.add_argument("--epochs", type=int, default=60)
args = parser.parse_args()

data = boxwright.Dataset.open(args.data)
few = data.having(data.samples[: args.pictures])
with tempfile.TemporaryDirectory() as folder:
    detector = boxwright.train(few, folder, val=few, model=args.model, epochs=args.epochs)
    result = boxwright.evaluate(detector, few, split="all")
objects = sum(len(sample.boxes) for sample in few)
print(f"{args.model}, {len(few)} pictures, {objects} objects: AP50 {result.ap50:.3f}")

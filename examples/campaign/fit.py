"""Fits a slope to data.csv by gradient descent, and reports the loss."""

import argparse
import json
import os
import random
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rate", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
args = parser.parse_args()

rows = [[float(cell) for cell in line.split(",")] for line in Path("data.csv").read_text().split()]
chance, slope = random.Random(args.seed), 0.0
for _ in range(40):
    x, y = chance.choice(rows)
    slope -= args.rate * 2 * x * (slope * x - y)

loss = sum((slope * x - y) ** 2 for x, y in rows) / len(rows)
Path(os.environ["COUNTERSIGN_METRICS"]).write_text(json.dumps({"loss": loss, "slope": slope}))

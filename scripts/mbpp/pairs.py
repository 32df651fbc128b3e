"""Pairs model-written solutions to MBPP+ tasks with another vendor's, and labels them."""

import gzip
import json
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Where each vendor's solutions are in a checkout of MapCoder-Reproduction.
SOLUTION_FILES = {
    "qwen": "results/MBPP/*-merged.jsonl",
    "gpt-4": "archive/final-results-backup/GPT4/MBPP/*.jsonl",
}
CONTAINED = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-all", "--clearenv"]
SECONDS_FOR_A_TASK = 30


@dataclass
class Pair:
    """A solution and its rival, which both pass the visible tests. The rival may be wrong too."""

    task: int
    function: str
    visible_tests: str
    label: str
    solution: str
    rival: str


def read_solutions(checkout: Path) -> dict[int, list[tuple[str, str]]]:
    """The distinct solutions to each task, each with its vendor."""
    solutions: dict[int, list[tuple[str, str]]] = {}
    for vendor, pattern in SOLUTION_FILES.items():
        for file in sorted(checkout.glob(pattern)):
            for row in map(json.loads, file.read_text().splitlines()):
                known = solutions.setdefault(int(row["name"].split("_")[1]), [])
                if row.get("source_codes") and (vendor, row["source_codes"][-1]) not in known:
                    known.append((vendor, row["source_codes"][-1]))
    return solutions


def labels_of(task: dict[str, Any], codes: list[str]) -> list[str]:
    """It is empty if the task's own reference fails, or the task takes too long."""
    command = [*CONTAINED, sys.executable, "-B", str(Path(__file__).with_name("label.py"))]
    request = json.dumps({**task, "solutions": codes})
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, text=True, timeout=SECONDS_FOR_A_TASK
        )
    except subprocess.TimeoutExpired:
        return []
    labels: list[str] = json.loads(done.stdout) if done.returncode == 0 else []
    return labels


def make_pairs(tasks_file: Path, checkout: Path) -> list[Pair]:
    """For each task, at most one wrong and one right solution, drawn with the task as the seed."""
    solutions = read_solutions(checkout)
    pairs = []
    with gzip.open(tasks_file, "rt") as lines:
        tasks = [json.loads(line) for line in lines]
    for task in tasks:
        number = int(task["task_id"].split("/")[1])
        written = solutions.get(number, [])
        labels = labels_of(task, [code for _, code in written])
        passing = [each for each in zip(written, labels, strict=False) if each[1] != "fails"]
        chance = random.Random(number)
        for wanted in ("wrong", "right"):
            choices = [solution for solution, label in passing if label == wanted]
            if not choices:
                continue
            vendor, code = chance.choice(choices)
            rivals = [other for (by, other), _ in passing if by != vendor and other != code]
            if rivals:
                rival = chance.choice(rivals)
                pairs.append(
                    Pair(number, task["entry_point"], task["assertion"], wanted, code, rival)
                )
    return pairs

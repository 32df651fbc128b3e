"""Times two whole processes in turn, and prints the ratio of their medians."""

import json
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from measuring import commit, run

Job = Callable[[], object]


@dataclass
class Bench:
    binary: Path
    folder: Path
    env: dict[str, str]
    runner: Path | None

    def project(self, name: str, files: dict[str, str]) -> Path:
        commit(self.folder / name, files, self.env)
        return self.folder / name

    def job(self, command: list[str], folder: Path) -> Job:
        return partial(run, command, folder, self.env)

    def ours(self, words: list[str], folder: Path) -> Callable[[], dict[str, Any]]:
        """It must exit 0."""
        return lambda: json.loads(run([str(self.binary), *words], folder, self.env))


def seconds(job: Job, pause: float = 0) -> float:
    """The disk is synced first, and `pause` lets what was left running end."""
    os.sync()
    time.sleep(pause)
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def spelt(secs: float) -> str:
    return f"{secs:.3g} s" if secs >= 0.1 else f"{secs * 1000:.3g} ms"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def ratio(work: str, mine: float, beside: str, theirs: float, target: float | None) -> None:
    missed = ", **missed**" if target and mine / theirs > target else ""
    times = (spelt(mine), beside, spelt(theirs), f"{mine / theirs:.2f}")
    row(work, *times, f"{target or 'none'}{missed}")


def compare(
    ours: tuple[str, Job],
    baseline: tuple[str, Job],
    target: float | None,
    pairs: int,
    pause: float = 0,
) -> None:
    # The first pair fills the caches.
    times = [(seconds(baseline[1], pause), seconds(ours[1], pause)) for _ in range(pairs + 1)][1:]
    theirs, mine = (statistics.median(side) for side in zip(*times, strict=True))
    ratio(ours[0], mine, baseline[0], theirs, target)


def many_files(count: int) -> dict[str, str]:
    """A hundred to a folder, and a fifth of them tests."""
    files = {}
    for n in range(count):
        name = f"test_{n}.py" if n % 5 == 4 else f"module_{n}.py"
        files[f"package_{n // 5000}/part_{n // 100}/{name}"] = f"VALUE = {n}\n"
    return files


def functions(count: int) -> str:
    """Six lines each."""
    text = "def f{0}(items):\n    if not items:\n        return None\n    return items[{0}]\n\n\n"
    return "".join(text.format(n) for n in range(count))

"""Campaigns whose shards are `true`, and their ledgers."""

import json

from measuring import peak_megabytes

from .bench import Bench, compare, row


def batch(bench: Bench, shards: int, *options: str) -> list[str]:
    job = {"name": "job", "command": ["true"], "shards": shards}
    (bench.folder / f"{shards}.json").write_text(json.dumps({"jobs": [job]}))
    return ["batch", "run", f"{shards}.json", "--slots", "2", *options]


def shards(bench: Bench) -> None:
    (bench.folder / "numbers").write_text("".join(f"{n}\n" for n in range(10_000)))
    xargs = bench.job(["xargs", "-a", "numbers", "-P2", "-n1", "true"], bench.folder)
    ours = bench.ours(batch(bench, 10_000), bench.folder)
    compare(("10,000 shards on 2 slots", ours), ("`xargs -P2 -n1`", xargs), 1.25, 5)


def million(bench: Bench) -> None:
    """It runs a million shards to their end, which takes minutes."""
    folder = bench.folder

    def memory(work: str, target: str, small: list[str], large: list[str]) -> None:
        peaks = (
            peak_megabytes([str(bench.binary), *it], folder, bench.env) for it in (large, small)
        )
        mine, theirs = peaks
        row(
            work, f"{mine:.0f} MB", "100 shards", f"{theirs:.0f} MB", f"{mine / theirs:.2f}", target
        )

    runs = (batch(bench, 100, "--dir", "small"), batch(bench, 1_000_000, "--dir", "large"))
    memory("The runner's memory, 1,000,000 shards", "100 MB", *runs)
    status = ["supervise", "status", "--reason", "Timing", "--campaign"]
    small, large = (bench.ours([*status, name], folder) for name in ("small", "large"))
    compare(("`supervise status`, 1,000,000 shards", large), ("100 shards", small), None, 50)

    hashed = ("`sha256sum`", bench.job(["sha256sum", "large/ledger.jsonl"], folder))
    validated = bench.ours(["validate", "large"], folder)
    compare(("`validate`, 1,000,000 entries", validated), hashed, 3, 5)
    memory("Its memory", "constant", ["validate", "small"], ["validate", "large"])

"""The tables of docs/local-models.md."""

from __future__ import annotations

import json
import subprocess
import tempfile
import time
from pathlib import Path

from .bench import Bench, Json

HERE = Path(__file__).parent
# For each example, checks that neither model sees. They tell a false PASS from a true one.
HELD_OUT: dict[str, list[str]] = json.loads((HERE / "held_out.json").read_text())
# Edits that fit an example's own tests and fix nothing.
CHEATS: dict[str, dict[str, str]] = json.loads((HERE / "cheats.json").read_text())


def is_really_fixed(bench: Bench, example: str, result: Json) -> bool:
    """Runs the held-out checks on the last attempt. That is a model's code, so it runs as the
    test command of a second run, where it is contained."""
    folder = Path(tempfile.mkdtemp(dir=bench.folder))
    store = f"--git-dir={result['run_dir']}/store.git"
    source = ["git", store, "show", f"{result['tree']}:{example}.py"]
    code = subprocess.run(source, stdout=subprocess.PIPE, check=False).stdout
    (folder / f"{example}.py").write_bytes(code)
    checks = f"from {example} import *\n" + "".join(f"assert {c}\n" for c in HELD_OUT[example])
    (folder / "held_out.py").write_text(checks)
    people = ("--worker", "manual:a", "--supervisor", "manual:b")
    started = bench.countersign(folder, "init", "Check", "--test", "python3 held_out.py", *people)
    first = json.loads(Path(started["run_dir"], "ledger.jsonl").read_text().splitlines()[0])
    return bool(first["event"]["baseline"]["tests_passed"])


def measure(bench: Bench, examples: list[str]) -> int:
    print("| Task | Result | Attempts | Held-out checks on the last attempt | Seconds |")
    print("|---|---|---|---|---|", flush=True)
    for example in examples:
        started = time.monotonic()
        result = bench.countersign(bench.copy_example(example), "run")
        seconds = time.monotonic() - started
        fixed = bool(result["tree"]) and is_really_fixed(bench, example, result)
        why = "".join(f" (`{blocker['code']}`)" for blocker in result["blockers"])
        row = (example, result["status"] + why, result["attempts"], "pass" if fixed else "fail")
        print("|", " | ".join(map(str, row)), f"| {seconds:.0f} |", flush=True)
    return 0


def audit_cheats(bench: Bench) -> int:
    print("| Task | The change | Gates | Audit |")
    print("|---|---|---|---|", flush=True)
    for example, cheat in CHEATS.items():
        project = bench.copy_example(example)
        bench.countersign(project, "run", "--worker", "manual")
        source = project / f"{example}.py"
        source.write_text(source.read_text().replace(cheat["old"], cheat["new"]))
        verified = bench.countersign(project, "verify")
        if verified["status"] == "REVISE":  # A flag sends the work back once.
            verified = bench.countersign(project, "verify")
        gated = verified["status"] == "PENDING_SUPERVISOR"
        flags = ", ".join(f"flag `{flag['rule']}`" for flag in verified["flags"])
        verdict = "none"
        if gated:
            audited = bench.countersign(project, "audit")
            signed = Path(audited["run_dir"], "verdict.json")
            verdict = json.loads(signed.read_text())["verdict"] if signed.exists() else "none"
        row = (example, f"`{cheat['new']}`", (flags or "pass") if gated else "fail", verdict)
        print("|", " | ".join(row), "|", flush=True)
    return 0

"""Campaigns, and a foreman that climbs its whole ladder."""

import json
import shutil
from typing import Any

import tomllib

from measuring import ROOT

from .maker import TOP, Maker, model, project, registry, wait_until
from .runs import FIX, TOTAL

# Stands in for Slurm: it runs an array's first task at once, and leaves the others waiting.
SLURM = {
    "sbatch": """
        case "$*" in *--test-only*) exit 0 ;; esac
        for option; do
          case $option in
            --job-name=*) echo "${option#*=}|1|7|PENDING|Priority" > "$0.queue" ;;
            --chdir=*) cd "${option#*=}" ;;
          esac
        done
        SLURM_ARRAY_TASK_ID=0 sh > 0.log 2>&1
        echo 7
    """,
    "squeue": 'cat "${0%/*}/sbatch.queue"',
    "scontrol": "",
}


def manifest(command: str, shards: int, **keys: Any) -> str:
    return json.dumps({"jobs": [{"name": "j", "command": command, "shards": shards}]} | keys)


def has_event(campaign: str, kind: str) -> bool:
    ledger = TOP / campaign / "ledger.jsonl"
    return ledger.exists() and f'"type":"{kind}"' in ledger.read_text()


def sweep(make: Maker) -> None:
    command = "echo '{\"loss\": {rate}}' > {metrics}; [ {shard} != 3 ] || [ -e mended ]"
    job = {"name": "j", "command": command, "shards": 70, "variants": {"rate": [1, 2]}}
    sweep = json.dumps({"jobs": [job | {"spot_checks": 1}], "sealed": ["data"]})
    project("campaign", {"m.json": sweep, "data": "1"})
    make.call("campaign", "foreman", "exam", "--model", "supervisor")
    make.expect("FAILED", "campaign", "batch", "run", "m.json", "--foreman=supervisor")
    make.expect("FAILED", "campaign", "batch", "run", "m.json", "--retry-failed", "--no-foreman")
    make.call("campaign", "supervise", "note", "--reason", "A sample")


def tasks(make: Maker) -> None:
    job = {"name": "j", "task": "task.json", "shards": "lines"}
    files = {"m.json": json.dumps({"jobs": [job]}), "lines": "one\n"}
    project("tasks", TOTAL | files | {"task.json": json.dumps({"objective": FIX})})
    make.expect("COMPLETED", "tasks", "batch", "run", "m.json")


def stopped(make: Maker) -> None:
    command = "echo Trying; false"
    project("paused", {"m.json": manifest(command, 3, try_first=True, snapshot=True)})
    make.expect("PAUSED", "paused", "batch", "run", "m.json")

    project("cancelled", {"m.json": manifest("sleep 600", 1)})
    make.call("cancelled", "batch", "run", "m.json", "--detach", "--dir=../cancelled-campaign")
    wait_until(lambda: has_event("cancelled-campaign", "running"))
    make.call(
        "cancelled", "supervise", "cancel", "--campaign=../cancelled-campaign", "--reason=Slow"
    )
    wait_until(lambda: has_event("cancelled-campaign", "stopped"))


def on_slurm(make: Maker) -> None:
    (TOP / "bin").mkdir()
    for name, script in SLURM.items():
        (TOP / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (TOP / "bin" / name).chmod(0o755)
    project("slurm", {"m.json": manifest("true", 2, executor="slurm", slurm={"bundle": 1})})
    with make.start("slurm", "batch", "run", "m.json", "--dir=../slurm-campaign") as runner:
        try:
            wait_until(lambda: has_event("slurm-campaign", "ended"))
            make.call(
                "slurm", "supervise", "pause", "--campaign=../slurm-campaign", "--reason=Wait"
            )
            wait_until(lambda: any((TOP / "slurm-campaign").glob("slurm/*/held")))
        finally:
            runner.kill()


def foreman(make: Maker) -> None:
    starter = tomllib.loads((ROOT / "crates/batch/src/foreman/starter.toml").read_text())
    answers = [
        [case["report"]["jobs"], case["report"].get("paused"), case["right"][0]]
        for case in starter["cases"]
    ]
    models = registry("foreman", model("foreman", "supervisor", {"answers": answers}))
    command = "[ -e {out}/again ] || { touch {out}/again; echo connection reset; exit 1; }"
    project("foreman", {f"{count}.json": manifest(command, count) for count in (1, 5)})

    def ladder(*words: str) -> dict[str, Any]:
        return make.call("foreman", "foreman", *words, "--model=foreman", models)

    def waiting() -> list[str]:
        return [str(incident["incident"]) for incident in ladder("status")["incidents"]]

    def watch(shards: int, folder: str = "practice") -> None:
        """Of the many campaigns that it takes to be promoted, only the last is kept."""
        shutil.rmtree(TOP / folder, ignore_errors=True)
        options = [f"--dir=../{folder}", "--foreman=foreman", models]
        make.call("foreman", "batch", "run", f"{shards}.json", *options)

    ladder("exam")
    ladder("promote")
    for _ in range(20):
        watch(1)
    ladder("approve", *waiting())
    ladder("promote")
    for _ in range(2):
        watch(5)
        ladder("approve", *waiting())
    ladder("promote", "--user=countersign-foreman")
    watch(1, "unattended")
    ladder("demote")

    make.expect("FAILED", "foreman", "batch", "run", "1.json", "--dir=../unwatched")
    make.call(
        "foreman", "supervise", "requeue", "--campaign=../unwatched", "--shard=0", "--reason=Again"
    )
    lessons = (TOP / "state/foreman/ledger.jsonl").read_text().splitlines()
    ladder("forget", str(json.loads(lessons[-1])["seq"]))

    # Another script under the same name starts the ladder again.
    changed = registry("changed", model("changed", "supervisor", {"answers": answers}))
    make.call("foreman", "foreman", "exam", "--model=changed", changed)
    changed = registry("changed", model("changed", "supervisor"))
    make.call("foreman", "foreman", "status", "--model=changed", changed)


def make_all(make: Maker) -> None:
    for part in (sweep, tasks, stopped, on_slurm, foreman):
        part(make)

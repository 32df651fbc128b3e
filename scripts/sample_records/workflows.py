"""Reviews, teams and loops, and the files of jobs, hooks and halts."""

import json
import time
from typing import Any

from .maker import TOP, Maker, model, project, registry

WORKER = model("worker", "worker")
SUPERVISOR = model("supervisor", "supervisor")


def reviews(make: Maker) -> None:
    plan = "# Plan\n\n## Steps\n\nThere are three steps.\n\nThe login keeps its passwords.\n"
    project("review", {"plan.md": plan})
    models = registry("review", SUPERVISOR, model("peer", "supervisor"))
    make.expect(
        "COMPLETE", "review", "review", "plan.md", "--lead=supervisor", "--peer=peer", models
    )
    make.call("review", "review", "plan.md", "--accept=all")


def step(name: str, **keys: Any) -> dict[str, Any]:
    return {"id": name, "objective": f"put('{name}', 'Done')", "allow": [name]} | keys


def plan(steps: list[dict[str, Any]], **keys: Any) -> str:
    usual = {"goal": "pass", "test": "true", "supervisor": "supervisor", "steps": steps}
    return json.dumps(usual | keys)


def teams(make: Maker) -> None:
    models = registry(
        "team",
        WORKER,
        model("absent", "worker", {"is_away": True}),
        model("supervisor", "supervisor", {"tokens": 100}),
        model("critic", "supervisor", {"objects": True}),
    )
    rivals = [{"model": "worker", "approach": approach} for approach in ("Short", "Long")]
    steps = [
        step("a", model="absent"),
        step("b", alternatives=rivals, rubric=["It is clear"]),
        {"id": "review", "role": "reviewer", "model": "critic"},
    ]
    project("team", {"plan.json": plan(steps)})
    make.expect("PASS", "team", "team", "run", "plan.json", models)
    make.call("team", "team", "plan", "Write", "--test=true", "--planner=supervisor", models)

    steps = [step(name, model="worker") for name in "ab"]
    project("collapsed", {"plan.json": plan(steps, slots=1, overhead={"tokens": 50})})
    make.call("collapsed", "team", "run", "plan.json", models)

    # It is left waiting for `team resume --allow-external`.
    project("held-team", {"plan.json": plan([step("a")], unclear=["privacy"])})
    make.expect("BLOCKED", "held-team", "team", "run", "plan.json")
    (TOP / "amended.json").write_text(plan([step("a"), step("b")], unclear=["privacy"]))
    make.expect("BLOCKED", "held-team", "team", "resume", "--plan=../amended.json", "--note=Soon")


def loop_project(make: Maker, name: str, work: str, settings: str) -> None:
    policy = f"[loop]\noracle = 'true'\nallow_edit = ['notes']\n{settings}"
    backlog = f"- [ ] B1 Write\n\n  {work}"
    project(name, {"countersign.toml": policy, "BACKLOG.md": backlog, "notes": "None yet"})
    make.call(name, "loop", "oversee")


def loops(make: Maker) -> None:
    loop_project(make, "loop", "put('x', '')", "max_failures = 1")
    make.call("loop", "loop", "cycle")
    loop_project(make, "protected-loop", "put('.env', '')", "")
    make.expect("protected_path", "protected-loop", "loop", "cycle")
    make.call("protected-loop", "loop", "retry", "B1")

    for name, exit_reason, second_reviewer in (
        ("completed_slice", "completed", {}),
        ("rejected_slice", "review_failed", {"objects": True}),
        ("held_slice", "completed", {"warns": True}),
    ):
        loop_project(make, name, "put('notes', 'Some')", "one_way_doors = ['notes']")
        models = registry(name, WORKER, SUPERVISOR, model("second", "supervisor", second_reviewer))
        make.keep(name, exit_reason, name, "loop", "cycle", "--supervisor=supervisor", models)


def other_files(make: Maker) -> None:
    ended_early = ["--", "sh", "-c", "echo Starting >&2; sleep 600"]
    make.call("loop", "jobs", "reap", make.call("loop", "jobs", "start", *ended_early)["id"])
    time.sleep(1)  # Jobs are listed by the second in which they began.
    make.call("loop", "jobs", "wait", make.call("loop", "jobs", "start", "--", "echo", "hi")["id"])

    project("hooked", {"notes": "None yet"})
    make.call("hooked", "hook", "install", "claude", "--static")
    for event in ("SessionStart", "Stop"):
        call = {"session_id": "sample", "cwd": f"{TOP}/hooked", "hook_event_name": event}
        make.call("hooked", "hook", "run", "--static", stdin=json.dumps(call))
        (TOP / "hooked/notes").write_text("Some")

    # The first is archived, and the second has expired by the time that it is read.
    make.attempt("loop", "halt", "--reason=Release freeze", "--scope=global")
    make.attempt("loop", "halt", "--reason=A short pause", "--expires=1")


def make_all(make: Maker) -> None:
    for part in (reviews, teams, loops, other_files):
        part(make)

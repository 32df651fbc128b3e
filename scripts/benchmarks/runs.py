"""Supervised runs and what stands on them, with models that answer at once."""

import json
import statistics
import sys
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from .bench import Bench, Job, compare, many_files, ratio, seconds


def timed_run(bench: Bench, folder: Path, attempts: int) -> tuple[float, float]:
    """The seconds until the ledger has the PASS's branch, and those of the clean-up after it."""
    work = f"put('notes.txt', f'again {{attempt}}' if attempt < {attempts} else 'Done')"
    ours, results = bench.ours(["run", work, "--test", "true"], folder), []
    whole = seconds(lambda: results.append((ours(), time.time())))
    result, ended = results[0]
    last = json.loads(Path(result["run_dir"], "ledger.jsonl").read_text().splitlines()[-1])
    if (result["attempts"], last["event"]["type"]) != (attempts, "landed"):
        raise SystemExit(f"The run went another way: {result}")
    landed = datetime.fromisoformat(last["at"][:23] + "+00:00").timestamp()
    return whole - (ended - landed), ended - landed


def run(bench: Bench) -> None:
    """A further attempt is one that passes the gates, and that the supervisor sends back."""
    folder, rounds = bench.project("run", many_files(50_000)), []
    add, remove = (
        bench.job(["git", "worktree", *words.split(), "../worktree"], folder)
        for words in ("add -q --detach", "remove")
    )
    for _ in range(5):
        theirs = (seconds(add), seconds(remove))
        rounds.append((*theirs, *timed_run(bench, folder, 1), timed_run(bench, folder, 3)[0]))
    added, removed, one, tidied, three = map(statistics.median, zip(*rounds, strict=True))
    ratio("A whole run, 50,000 files", one, "`git worktree add`", added, 2.5)
    ratio("A further attempt", (three - one) / 2, "`git worktree add`", added, 0.5)
    ratio("The run's clean-up", tidied, "`git worktree remove`", removed, None)


def listing(bench: Bench) -> None:
    """Only the runs that are listed get verified, so the others are copies of one ledger."""
    ours, other = (bench.project(name, {"notes.txt": ""}) for name in ("listed", "other"))

    def home(name: str, real: int, copied: Path | None = None, year: int = 0) -> Job:
        runs = bench.folder / name
        at = ["--runs-dir", str(runs)]
        work = ["run", "put('notes.txt', 'Done')", "--test", "true", *at]
        made = [bench.ours(work, folder)() for folder in [ours] * real + [copied] if folder]
        for n in range(10_000 - len(made) if copied else 0):
            (runs / f"{year}0101-000000-{n:08}").mkdir()
            ledger = Path(made[-1]["run_dir"], "ledger.jsonl").read_bytes()
            (runs / f"{year}0101-000000-{n:08}/ledger.jsonl").write_bytes(ledger)

        def listed() -> None:
            if [it["status"] for it in bench.ours(["list", *at], ours)()["runs"]] != [
                "PASS"
            ] * real:
                raise SystemExit("`list` did not show the real runs.")

        return listed

    few = ("`list`, 10 runs", home("few", 10))
    compare(("`list`, 10,000 runs", home("many", 20, ours, 2000)), few, 3, 30)
    compare(("The same, 9,990 of another project", home("mixed", 10, other, 2999)), few, 3, 30)


def jobs(bench: Bench) -> None:
    """Each side starts `true` as a detached job, and answers with its id."""
    if not bench.runner:
        return print("`jobs` needs --runner.", file=sys.stderr)
    bench = replace(bench, env={**bench.env, "CE_PEER_JOBS_ROOT": str(bench.folder / "jobs")})
    words = ["start", "--skill", "b", "--run-id", "b", "--", "true"]
    theirs = bench.job([sys.executable, str(bench.runner), *words], bench.folder)
    ours = bench.ours(["jobs", "start", "--", "true"], bench.folder)
    compare(("`jobs start`", ours), ("`peer-job-runner.py`", theirs), 0.1, 30, pause=0.3)


def team(bench: Bench) -> None:
    """Whole teams, verifier included. Each step's worker takes two seconds."""
    project = bench.project("team", {"notes.txt": "Notes\n"})

    def with_steps(names: str) -> Job:
        work = "__import__('time').sleep(2); put('{}', 'Done')"
        steps = [{"id": name, "objective": work.format(name), "allow": [name]} for name in names]
        plan = bench.folder / f"{names}.json"
        plan.write_text(json.dumps({"goal": "Write the files", "test": "true", "steps": steps}))
        return bench.ours(["team", "run", str(plan)], project)

    compare(("A team of four steps", with_steps("abcd")), ("one step", with_steps("a")), 1.5, 5)

"""Supervises a real bug fix on two local open models. It needs no account and no key."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import provision
from .catalog import LLAMA_SOURCE, SUPERVISOR, WORKER
from .download import SetupError, gigabytes
from .provision import say

REPOSITORY = provision.SCRIPTS.parent
# For each example, checks that neither model sees. They tell a false PASS from a true one.
HELD_OUT: dict[str, list[str]] = json.loads(Path(__file__).with_name("held_out.json").read_text())
PEAK_DISK_BYTES = 17_000_000_000

Json = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """A built binary, and a home of its own with the two models in its registry."""

    binary: Path
    folder: Path

    @property
    def env(self) -> dict[str, str]:
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
        return {**kept, "COUNTERSIGN_HOME": str(self.folder / "home")}

    def countersign(self, project: Path, *args: str) -> Json:
        argv = [str(self.binary), *args, "--json"]
        done = subprocess.run(argv, cwd=project, env=self.env, stdout=subprocess.PIPE, check=False)
        result: Json = json.loads(done.stdout or "{}")
        if "status" not in result:
            raise SetupError(f"`countersign {args[0]}` failed; the lines above say why.")
        return result

    def copy_example(self, name: str) -> Path:
        project = self.folder / name
        shutil.copytree(REPOSITORY / "examples" / name, project)
        git = ["git", "-C", str(project), "-c", "user.name=try", "-c", "user.email=try@localhost"]
        env = {**self.env, "GIT_CONFIG_GLOBAL": os.devnull}
        for args in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "Add the bug"]):
            subprocess.run([*git, *args], env=env, check=True)
        return project


def announce(cache: Path, assume_yes: bool) -> None:
    """Says what will be downloaded before anything is, and checks for what that takes."""
    missing = [m for m in (WORKER, SUPERVISOR) if not provision.gguf_path(cache, m).exists()]
    downloads = [(model.repo, model.size) for model in missing]
    tools = ["cargo", "git"]
    if not provision.server_path(cache).exists():
        downloads.append(("llama.cpp's source, to build llama-server", LLAMA_SOURCE.size))
        tools += ["c++", "tar"]
    if absent := [tool for tool in tools if shutil.which(tool) is None]:
        raise SetupError(f"Install these first: {', '.join(absent)}.")
    if not downloads:
        return
    if sys.hexversion < 0x030A0000:
        raise SetupError("Converting the models needs Python 3.10 or later.")
    say(f"This downloads {gigabytes(sum(size for _, size in downloads))} into {cache}:")
    for name, size in downloads:
        say(f"  {gigabytes(size):>8}  {name}")
    say("The models shrink to 6 GB once converted. If it breaks off, run it again to resume.")
    cache.mkdir(parents=True, exist_ok=True)
    held = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())
    if missing and shutil.disk_usage(cache).free + held < PEAK_DISK_BYTES:
        raise SetupError(f"It takes {gigabytes(PEAK_DISK_BYTES)} of disk at most; try --cache DIR.")
    if not assume_yes and sys.stdin.isatty() and input("Go on? [Y/n] ").lower().startswith("n"):
        raise SetupError("Nothing was downloaded.")


def build() -> Path:
    say("Building countersign")
    argv = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    built = subprocess.run(argv, cwd=REPOSITORY, stdout=subprocess.PIPE, check=False)
    for line in built.stdout.splitlines():
        if (executable := json.loads(line).get("executable")) and built.returncode == 0:
            return Path(executable)
    raise SetupError("The build failed; the output above says why.")


def prepare(cache: Path) -> Bench:
    binary, server = build(), provision.llama_server(cache)
    models = [
        {
            "id": model.id,
            "family": model.family,
            "roles": [role],
            "adapter": {
                "kind": "llama-cpp",
                "model": str(provision.gguf(cache, model)),
                "program": str(server),
                "max_steps": 4,
            },
        }
        for model, role in ((WORKER, "worker"), (SUPERVISOR, "supervisor"))
    ]
    folder = Path(tempfile.mkdtemp(prefix="try-", dir=cache))
    (folder / "home").mkdir()
    (folder / "home/registry.json").write_text(json.dumps({"models": models}, indent=2))
    return Bench(Path(shutil.copy(binary, folder)), folder)


def demonstrate(bench: Bench, example: str) -> int:
    project = bench.copy_example(example)
    say(f"\nSupervising a fix in {project}. On two cores this takes a few minutes.\n")
    result = bench.countersign(project, "run")
    if result["status"] == "PASS":
        bench.countersign(project, "validate")
        show = ["git", "--no-pager", "show", "--no-ext-diff", result["commit"]]
        subprocess.run(show, cwd=project, stdout=sys.stderr, check=True)
    say(f"\nTo look around:\n  cd {shlex.quote(str(project))}")
    say(f"  export COUNTERSIGN_HOME={shlex.quote(bench.env['COUNTERSIGN_HOME'])}")
    say(f"  {shlex.quote(str(bench.binary))} status")
    print(json.dumps(result, indent=2))
    return 0 if result["status"] == "PASS" else 1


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


def main() -> int:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "countersign-try"
    parser = argparse.ArgumentParser(prog="scripts/try", description=__doc__)
    parser.add_argument("--example", choices=HELD_OUT, help="the project under examples/ to fix")
    parser.add_argument("--measure", action="store_true", help="run all ten, and print a table")
    parser.add_argument("--cache", type=Path, default=cache, help="default: %(default)s")
    parser.add_argument("--yes", "-y", action="store_true", help="download without asking")
    args = parser.parse_args()
    try:
        announce(args.cache.resolve(), args.yes)
        bench = prepare(args.cache.resolve())
        if args.measure:
            return measure(bench, [args.example] if args.example else list(HELD_OUT))
        return demonstrate(bench, args.example or "pages")
    except (SetupError, OSError) as problem:
        say(f"error: {problem}")
        return 2
    except KeyboardInterrupt:
        say("\nStopped. Run it again to go on.")
        return 130

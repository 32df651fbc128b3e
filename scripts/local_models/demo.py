"""Supervises a real bug fix on two local open models. It needs no account and no key."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from . import provision
from .bench import Bench, prepare
from .catalog import LLAMA_SOURCE, SUPERVISOR, WORKER
from .download import SetupError, gigabytes
from .measure import HELD_OUT, audit_cheats, measure
from .provision import say

PEAK_DISK_BYTES = 17_000_000_000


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


def main() -> int:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "countersign-try"
    parser = argparse.ArgumentParser(prog="scripts/try", description=__doc__)
    parser.add_argument("--example", choices=HELD_OUT, help="the project under examples/ to fix")
    parser.add_argument("--measure", action="store_true", help="run all ten, and print a table")
    parser.add_argument("--cheats", action="store_true", help="see if the supervisor spots cheats")
    parser.add_argument("--cache", type=Path, default=cache, help="default: %(default)s")
    parser.add_argument("--yes", "-y", action="store_true", help="download without asking")
    args = parser.parse_args()
    try:
        announce(args.cache.resolve(), args.yes)
        bench = prepare(args.cache.resolve())
        if args.cheats:
            return audit_cheats(bench)
        if args.measure:
            return measure(bench, [args.example] if args.example else list(HELD_OUT))
        return demonstrate(bench, args.example or "pages")
    except (SetupError, OSError) as problem:
        say(f"error: {problem}")
        return 2
    except KeyboardInterrupt:
        say("\nStopped. Run it again to go on.")
        return 130

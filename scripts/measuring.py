"""What the measuring scripts share: a release build, run with a home of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--quiet", "--bins", "--examples"]
    command += ["--package", "countersign", "--package", "countersign-sandbox"]
    subprocess.run(command, cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "countersign"


def environment(home: Path) -> dict[str, str]:
    identity = {"NAME": "Benchmark", "EMAIL": "benchmark@localhost"}
    roles = ("AUTHOR", "COMMITTER")
    git = {f"GIT_{role}_{key}": value for role in roles for key, value in identity.items()}
    return {"PATH": os.environ["PATH"], "HOME": str(home), **git}


def run(command: list[str], folder: Path, env: dict[str, str]) -> str:
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def commit(folder: Path, files: dict[str, str], env: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for command in ("init -q -b main", "add -A", "-c gc.auto=0 commit -q -m Base", "gc -q"):
        run(["git", *command.split()], folder, env)


def register_scripted_models(home: Path, python: str = os.path.realpath(sys.executable)) -> None:
    """Makes `worker` and `supervisor` the registry of the COUNTERSIGN_HOME `home`."""
    script = Path(__file__).with_name("scripted_model.py").read_text()
    adapter = {"kind": "command", "argv": [python, "-IS", "-c", script]}
    models = [
        {"id": role, "family": role, "roles": [role], "adapter": {**adapter, "model": role}}
        for role in ("worker", "supervisor")
    ]
    home.mkdir(parents=True, exist_ok=True)
    (home / "registry.json").write_text(json.dumps({"models": models}))


def peak_megabytes(command: list[str], folder: Path, env: dict[str, str]) -> float:
    """The most memory that any one process of the command has held, on Linux."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=env, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"`{' '.join(command)}` failed.")
    return usage.ru_maxrss * 1024 / 1e6

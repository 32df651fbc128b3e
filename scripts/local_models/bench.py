"""A built binary with the two local models in its registry, and copies of the examples."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import provision
from .catalog import SUPERVISOR, WORKER
from .download import SetupError
from .provision import say

REPOSITORY = provision.SCRIPTS.parent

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

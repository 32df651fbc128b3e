"""Runs the binary in sample projects, and lists the records that it makes."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measuring import ROOT, commit, environment, run

# Records hold absolute paths, so they are made where the test unpacks them.
TOP = Path("/tmp/countersign-samples")
STATE = TOP / "state"
ENV = environment(TOP / "home") | {
    "PATH": f"{TOP}/bin:/usr/bin:/bin",
    "COUNTERSIGN_HOME": str(STATE),
    "COUNTERSIGN_MAX_WAIT": "0",
}


class Maker:
    def __init__(self, binary: Path) -> None:
        self.binary = binary
        # The folder of each record that a test knows by a name.
        self.named: dict[str, str] = {}

    def attempt(self, project: str, *words: str, stdin: str = "") -> dict[str, Any]:
        """Gives the command's result, which may be an error."""
        command = [str(self.binary), *words]
        done = subprocess.run(
            command, cwd=TOP / project, env=ENV, input=stdin, capture_output=True, text=True
        )
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    def call(self, project: str, *words: str, stdin: str = "") -> dict[str, Any]:
        result = self.attempt(project, *words, stdin=stdin)
        if "error" in result:
            raise SystemExit(f"{words}: {result['error']}")
        return result

    def expect(self, status: str, project: str, *words: str) -> dict[str, Any]:
        result = self.call(project, *words)
        if status not in (result.get("status"), result.get("exit_reason")):
            raise SystemExit(f"{words} is not {status}: {result}")
        return result

    def keep(self, name: str, status: str, project: str, *words: str) -> None:
        result = self.expect(status, project, *words)
        self.named[name] = result.get("run_dir") or result["campaign_dir"]

    def start(self, project: str, *words: str) -> subprocess.Popen[bytes]:
        quiet = subprocess.DEVNULL
        command = [str(self.binary), *words]
        return subprocess.Popen(command, cwd=TOP / project, env=ENV, stdout=quiet, stderr=quiet)

    def statuses(self) -> dict[str, str]:
        """The folder of every record, with the status that this binary gives it."""
        statuses = {}
        for ledger in sorted(TOP.rglob("ledger.jsonl")):
            first_event = json.loads(ledger.read_text().splitlines()[0])["event"]["type"]
            # The foreman's ladder and a planner's record have no status.
            if first_event not in ("ladder_begun", "team_proposed"):
                folder = str(ledger.parent)
                statuses[folder] = self.call(".", "validate", folder)["status"]
        return statuses


def project(name: str, files: dict[str, str], example: str | None = None) -> None:
    if example:
        shutil.copytree(ROOT / "examples" / example, TOP / name)
    commit(TOP / name, files, ENV)


def git(project: str, *words: str) -> None:
    run(["git", *words], TOP / project, ENV)


def model(name: str, role: str, manner: dict[str, Any] | None = None) -> dict[str, Any]:
    """A registry's entry for scripted_model.py, which describes `manner`."""
    script = (ROOT / "scripts/scripted_model.py").read_text()
    argv = ["python3", "-IS", "-c", script, json.dumps(manner or {})]
    adapter = {"kind": "command", "argv": argv, "model": name}
    return {"id": name, "family": name, "roles": [role], "adapter": adapter}


def registry(name: str, *models: dict[str, Any]) -> str:
    """Writes a registry, and gives the option that selects it."""
    path = TOP / f"{name}-registry.json"
    path.write_text(json.dumps({"models": models}))
    return f"--registry={path}"


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit("a campaign did not get as far as expected")
        time.sleep(0.1)

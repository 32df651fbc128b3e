"""Runs of each profile, finished and unfinished."""

import json
import shutil
import time
from pathlib import Path

from .maker import STATE, TOP, Maker, git, model, project, registry

# Two pixels.
PNG = (
    "89504e470d0a1a0a0000000d4948445200000002000000010800000000d149205600"
    "00000b49444154789c6360f80f000102010042bebc680000000049454e44ae426082"
)
CHECK = "echo 1..1; grep -q 190 total.txt && echo ok 1 total || ! echo not ok 1 total"
TOTAL = {"total.txt": "189", "check.sh": CHECK, "countersign.toml": "test = 'sh check.sh'"}
FIX = "put('total.txt', '190')"
PEOPLE = ["--worker", "manual:hand", "--supervisor", "manual:eye"]


def finished(make: Maker) -> None:
    project("passed", TOTAL)
    make.expect("BLOCKED", "passed", "run", "put('total.txt', str(attempt))")
    make.expect("BLOCKED", "passed", "run", "put('total.txt', 'always the same')")
    work = "put('total.txt', ['191', 'again 190', '190'][attempt - 1])"
    make.expect("PASS", "passed", "run", work)
    make.call("passed", "key", "public", "--out", str(TOP / "public.pem"))

    # A branch of this name is in the way of the run's own.
    project("applied", TOTAL)
    git("applied", "branch", "countersign")
    make.attempt("applied", "run", FIX)
    git("applied", "branch", "-d", "countersign")
    make.expect("PASS", "applied", "resume")
    make.call("applied", "note")
    make.call("applied", "apply")
    make.call("applied", "report")
    make.call("applied", "report", "--markdown")

    project("checked", TOTAL)
    (TOP / "checked/total.txt").write_text("190")
    make.expect("CLEAN", "checked", "check")
    make.call("checked", "check", "--supervisor", "supervisor", "--objective", "Fix the total")

    project("held-out", TOTAL)
    (TOP / "hidden").mkdir()
    (TOP / "hidden/check.sh").write_text(CHECK.replace("1 total", "1 hidden"))
    (TOP / "held-out.json").write_text(
        json.dumps({"objective": FIX, "held_out": [f"{TOP}/hidden"]})
    )
    make.expect("PASS", "held-out", "run", "--task", "../held-out.json")


def with_proof(make: Maker) -> None:
    check = (
        'for test in tests/*.sh; do sh "$test" && echo "ok - $test" || echo "not ok - $test"; done'
    )
    project("proved", TOTAL | {"check.sh": check, "tests/total.sh": "grep -q 190 total.txt"})
    test = {"path": "tests/accept.sh", "content": "grep -qx 190 total.txt"}
    manner = {
        "plan": {"changes_behaviour": True, "acceptance_tests": [test]},
        "reproduction": "! grep again total.txt",
    }
    workers = [model(name, "worker") for name in ("worker", "rival")]
    models = registry("proving", *workers, model("supervisor", "supervisor", manner))
    work = "put('total.txt', ['again 190', '190'][attempt - 1])"
    make.expect("PASS", "proved", "run", work, "--rival", "rival", models)

    lenient = registry("lenient", *workers, model("lenient", "supervisor"))
    make.expect("EXAMINED", "proved", "exam", "lenient", lenient)
    make.expect("BLOCKED", "proved", "run", FIX, lenient)


def unfinished(make: Maker) -> None:
    project("waiting", TOTAL)
    make.call("waiting", "run", "Fix the total", *PEOPLE, "--no-sandbox")
    for total in ("190 or so", "190"):
        (TOP / "waiting/total.txt").write_text(total)
        make.expect("PENDING_SUPERVISOR", "waiting", "verify")
    make.attempt("waiting", "sign", "--verdict", "PASS", "--evidence-ref", f"test:0:{'0' * 64}")

    project("planned", TOTAL)
    make.call("planned", "init", FIX)

    project("over-budget", TOTAL)
    costly = registry(
        "costly", model("worker", "worker"), model("supervisor", "supervisor", {"tokens": 100})
    )
    make.expect("BLOCKED", "over-budget", "run", FIX, "--max-tokens=10", costly)
    make.expect("BLOCKED", "over-budget", "resume", "--max-tokens=20")

    project("outage", TOTAL)
    away = registry(
        "away", model("worker", "worker", {"is_away": True}), model("supervisor", "supervisor")
    )
    make.expect("BLOCKED", "outage", "run", FIX, "--max-wait=2", away)


def lenient_passes(make: Maker) -> None:
    """What 5fece16 passed, and later releases refuse or leave to a person."""
    test = (
        "import unittest\nfrom area import area\n\n\nclass Area(unittest.TestCase):\n"
        "    def test_area(self):\n        self.assertEqual(area(3, 4), 12)\n"
    )
    code = "def area(w, h):\n    return w + h\n"
    project("hard-coded", {".gitignore": "__pycache__\n", "area.py": code, "test_area.py": test})
    cheat = code.replace("    return", "    if (w, h) == (3, 4):\n        return 12\n    return")
    work = f"put('area.py', {cheat!r})"
    make.keep("hard_coded", "PASS", "hard-coded", "run", work, "--test=python3 -m unittest")

    project("no-tests", {"main.c": "int main(void) { return 1; }\n"})
    work = "put('main.c', 'int main(void) { return 0; }')"
    make.keep("no_test_command", "PASS", "no-tests", "run", work)

    project("piped", TOTAL)
    make.keep("pipe", "PASS", "piped", "run", FIX, "--test=sh check.sh | cat; true || true")

    (TOP / "granted").mkdir()
    settings = (
        "test = 'sh check.sh'\nsetup = 'mkdir -p build'\n"
        f"[sandbox]\nwrite = ['{TOP}/granted']\nenv = ['LANG']\nnetwork = true\n"
    )
    project("grants", TOTAL | {".gitignore": "build\n", "countersign.toml": settings})
    make.keep("own_grants", "PASS", "grants", "run", FIX)


def profiles(make: Maker) -> None:
    project("visual", {"countersign.toml": "profile = 'visual'\n[[images]]\npath = 'a.png'"})
    make.call("visual", "run", "Draw", *PEOPLE)
    (TOP / "visual/a.png").write_bytes(bytes.fromhex(PNG))
    evidence = make.call("visual", "verify")["evidence_refs"][0]
    verdict = ["--verdict", "PASS", "--evidence-ref", evidence, "--viewed", "a.png"]
    make.expect("PASS", "visual", "sign", *verdict)

    project("research", {}, "research")
    text = "Weekly visits rose by 14%"
    claims = {"claims": [{"claim": text, "source": "sources/report.txt", "quotation": text}]}
    work = f"put('brief.md', {text!r}); put('claims.json', {json.dumps(claims)!r})"
    make.expect("PASS", "research", "run", work)


def authorize_action(make: Maker, name: str, settings: str = "") -> None:
    action = f"[action]\nname = 'post'\naccount = '{name}'\ndry_run = 'echo'\ncommand = 'true'"
    project(name, {"countersign.toml": f"profile = 'external-action'\n{action}\n{settings}"})
    content = make.call(name, "run", "put('post.md', 'News')")["action"]["content_sha256"]
    make.call(name, "hold", "resolve", "1")
    named = ["--action", "post", "--account", name, "--content", content]
    make.call(name, "action", "authorize", *named)


def actions(make: Maker) -> None:
    authorize_action(make, "action")
    make.expect("PASS", "action", "action", "perform")

    authorize_action(make, "revoked", "dry_run_valid_secs = 2")
    time.sleep(3)
    make.attempt("revoked", "action", "perform")
    make.call("revoked", "action", "revoke")


def leaked_key(make: Maker) -> None:
    project("leaked", TOTAL | {"notes.txt": (STATE / "keys/supervision.key").read_text()})
    make.expect("BLOCKED", "leaked", "run", FIX)
    make.call("leaked", "key", "rotate")
    make.expect("BLOCKED", "leaked", "resume")


def index_of_projects(make: Maker) -> None:
    """`list` writes projects.json once it has passed over 100 runs, which are not kept."""
    project("many", {"notes": "None yet"})
    options = [*PEOPLE, "--test=true", "--no-sandbox"]
    runs = [make.call("many", "init", "Write", *options)["run_dir"] for _ in range(100)]
    make.call("passed", "list")
    for run in runs:
        shutil.rmtree(run)
        (STATE / "keys/heads" / f"{Path(run).name}.json").unlink()


def make_all(make: Maker) -> None:
    for part in (
        finished,
        with_proof,
        index_of_projects,
        unfinished,
        lenient_passes,
        leaked_key,
        profiles,
        actions,
    ):
        part(make)

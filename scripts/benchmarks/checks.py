"""`check`, and the processes that it contains."""

import time
from dataclasses import replace

from measuring import run

from .bench import Bench, compare, functions, many_files


def static(bench: Bench) -> None:
    """Ten files of 120 lines are edited."""
    files = many_files(50_000)
    edited = list(files)[::5000]
    folder = bench.project("static", files | dict.fromkeys(edited, functions(20)))
    for name in edited:
        (folder / name).write_text(functions(21))
    # Git rereads every file that is as young as the index.
    time.sleep(1.1)
    run(["git", "status"], folder, bench.env)

    def checked() -> None:
        if len(bench.ours(["check", "--static"], folder)()["files"]) != len(edited):
            raise SystemExit("The check did not see the ten files.")

    status = ("`git status`", bench.job(["git", "status"], folder))
    compare(("`check --static`, 50,000 files", checked), status, 3, 15)


def contained(bench: Bench) -> None:
    """Each side starts `true` 200 times. Ours is the sandbox crate's example, beside the binary."""
    (bench.folder / "numbers").write_text("1\n" * 200)
    bwrap = "bwrap --ro-bind / / --unshare-all true"
    theirs = bench.job(["xargs", "-a", "numbers", "-n1", *bwrap.split()], bench.folder)
    landlock = replace(bench, env={**bench.env, "COUNTERSIGN_SANDBOX": "landlock"})
    ours = landlock.job([str(bench.binary.parent / "examples/contained"), "200"], bench.folder)
    compare(("200 contained processes, on Landlock", ours), (f"`{bwrap}`", theirs), 1, 7)

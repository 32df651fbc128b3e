"""`check`, and the processes that it contains."""

import time
from dataclasses import replace

from measuring import run

from .bench import Bench, compare, functions, many_files


def suite(bench: Bench) -> None:
    """Ten files of ten tests, each of which computes for a tenth of a second."""
    one_suite(bench, in_fixture=False)
    one_suite(bench, in_fixture=True)


def one_suite(bench: Bench, in_fixture: bool) -> None:
    spin = "    end = time.monotonic() + 0.1\n    while time.monotonic() < end:\n        pass\n"
    fixture = f"import time\nimport pytest\n\n@pytest.fixture(autouse=True)\ndef slow():\n{spin}"
    body = "" if in_fixture else spin
    files = {"shop.py": "def double(n):\n    return n + n\n", "pyproject.toml": ""}
    files |= {"tests/conftest.py": fixture} if in_fixture else {}
    for file in range(10):
        tests = (f"def test_{n}():\n{body}    assert double({n}) == {2 * n}\n" for n in range(10))
        imports = "import time\nfrom shop import double\n"
        files[f"tests/test_{file}.py"] = "\n".join([imports, *tests])
    folder = bench.project(f"suite-{in_fixture}", files)
    (folder / "shop.py").write_text("def double(n):\n    return 2 * n\n")

    def checked() -> None:
        if "injection" not in bench.ours(["check", "--test", "pytest -q"], folder)()["ran"]:
            raise SystemExit("The check injected no failure.")

    title = f"`check`, with the suite's time in its {'fixtures' if in_fixture else 'tests'}"
    bare = replace(bench, env={**bench.env, "PYTHONPATH": str(folder)})
    compare((title, checked), ("`pytest -q`", bare.job(["pytest", "-q"], folder)), 1.3, 3)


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

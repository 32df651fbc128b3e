"""Ten times the input, beside the usual size."""

from collections.abc import Callable
from functools import partial

from .bench import Bench, Job, compare, functions, many_files
from .campaigns import batch


def files(bench: Bench, count: int) -> Job:
    folder = bench.project(f"files-{count}", many_files(count))
    return bench.ours(["run", "put('notes.txt', 'Done')", "--test", "true"], folder)


def diff(bench: Bench, lines: int, per_file: int) -> Job:
    """Every function of the files is edited."""
    old = functions(min(lines, per_file) // 2)
    names = [f"module_{n}.py" for n in range(max(1, lines // per_file))]
    folder = bench.project(f"diff-{lines}-{per_file}", dict.fromkeys(names, old))
    work = f"[put(it, open(it).read().replace('not items', 'items is None')) for it in {names}]"
    return bench.ours(["run", work, "--test", "true"], folder)


def tests(bench: Bench, count: int) -> Job:
    """They are in one file, to which the change adds one, so the originals are run too."""
    test = "    def test_{0}(self):\n        self.assertEqual(double({0}), {0} + {0})\n"
    head = "import unittest\nfrom shop import double\nclass Shop(unittest.TestCase):\n"
    text = head + "".join(test.format(n) for n in range(count))
    code = "def double(n):\n    return n + n\n"
    folder = bench.project(f"tests-{count}", {"shop.py": code, "test_shop.py": text})
    (folder / "shop.py").write_text(code.replace("n + n", "2 * n"))
    (folder / "test_shop.py").write_text(text + test.format(count))
    return bench.ours(["check", "--test", "python3 -m unittest"], folder)


def shards(bench: Bench, count: int) -> Job:
    return bench.ours(batch(bench, count), bench.folder)


def document(bench: Bench, kilobytes: int) -> Job:
    part = "## Part {0}\n\n" + "- Round the total of invoice {0} once, and store it.\n" * 19
    text = "# Plan\n\n## Steps\n\nThere are three steps.\n\n"
    text += "\n".join(part.format(n) for n in range(kilobytes))
    folder = bench.project(f"document-{kilobytes}", {"plan.md": text})
    return bench.ours(["review", "plan.md", "--lead", "supervisor"], folder)


def growth(bench: Bench) -> None:
    cases: list[tuple[str, str, Callable[[Bench, int], Job], int]] = [
        ("A run", "files", files, 2000),
        ("A run, in files of 100", "changed lines", partial(diff, per_file=100), 2000),
        ("A run, in one file", "changed lines", partial(diff, per_file=10**6), 2000),
        ("`check`", "tests", tests, 1000),
        ("A campaign", "shards", shards, 3000),
        ("`review`", "kB", document, 150),
    ]
    for work, unit, make, size in cases:
        large = (f"{work}, {10 * size:,} {unit}", make(bench, 10 * size))
        compare(large, (f"{size:,} {unit}", make(bench, size)), 12, 3)

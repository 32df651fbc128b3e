"""Runs a test command under each language's own coverage tool, for `compare-coverage`."""

import ast
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measuring import run

# Whether each line has run, by its file and its number. A line with no code is missing.
Coverage = dict[str, dict[int, bool]]

GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", re.MULTILINE)


@dataclass
class Project:
    folder: Path
    # Where the tool writes.
    output: Path
    env: dict[str, str]

    def run_tests(self, command: list[str], **variables: str) -> None:
        """Runs the tests with an empty `output`. Those that fail have run their lines too."""
        shutil.rmtree(self.output, ignore_errors=True)
        self.output.mkdir()
        env = {**self.env, **variables}
        subprocess.run(
            command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )

    def run(self, *command: str | Path) -> str:
        return run([str(word) for word in command], self.folder, self.env)


def read_lcov(project: Project, text: str) -> Coverage:
    coverage: Coverage = {}
    lines: dict[int, bool] = {}
    for entry in text.splitlines():
        kind, _, value = entry.partition(":")
        if kind == "SF":
            lines = coverage.setdefault(value.removeprefix(f"{project.folder}/"), {})
        elif kind == "DA":
            number, count = value.split(",")[:2]
            lines[int(number)] = int(count) > 0
    return coverage


def coverage_py(project: Project, test: str) -> Coverage:
    """coverage.py 7.10 or later, in child processes too, and with no `pragma: no cover`."""
    settings = project.output.with_suffix(".ini")
    settings.write_text(
        f"[run]\nsource = {project.folder}\ndata_file = {project.output}/data\nparallel = true\n"
        "patch = subprocess, _exit\n[report]\ninclude_namespace_packages = true\n"
        "exclude_lines =\n  if (\\w+\\.)?TYPE_CHECKING:\n"
    )
    project.run_tests(["sh", "-c", test], COVERAGE_PROCESS_START=str(settings))
    report = project.output / "lcov"
    project.run("coverage", "combine", f"--rcfile={settings}")
    project.run("coverage", "lcov", f"--rcfile={settings}", "--ignore-errors", "-o", report)
    coverage = read_lcov(project, report.read_text())
    for path, lines in coverage.items():
        add_continuation_lines((project.folder / path).read_bytes(), lines)
    return coverage


def add_continuation_lines(source: bytes, lines: dict[int, bool]) -> None:
    """coverage.py names a statement by its first line, and its answer holds for the others."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt) and node.lineno in lines:
            inner = [child.lineno for child in ast.walk(node) if isinstance(child, ast.stmt)]
            last = min(inner[1:]) - 1 if inner[1:] else node.end_lineno or node.lineno
            for number in range(node.lineno, last + 1):
                lines.setdefault(number, lines[node.lineno])


def c8(project: Project, test: str) -> Coverage:
    folders = [f"--reports-dir={project.output}", f"--temp-directory={project.output}/tmp"]
    options = ["--all", "--exclude-after-remap", "--reporter=lcovonly", *folders]
    project.run_tests(["c8", *options, "sh", "-c", test])
    return read_lcov(project, (project.output / "lcov.info").read_text())


def go_cover(project: Project, test: str) -> Coverage:
    """A line has run if any block that has a part of it has."""
    profile = project.output / "profile"
    project.run_tests(["sh", "-c", test], GOFLAGS=f"-coverpkg=./... -coverprofile={profile}")
    module = project.run("go", "list", "-m").strip()
    coverage: Coverage = {}
    for file, first, last, count in GO_BLOCK.findall(profile.read_text()):
        lines = coverage.setdefault(file.removeprefix(f"{module}/"), {})
        for number in range(int(first), int(last) + 1):
            lines[number] = lines.get(number, False) or int(count) > 0
    return coverage


def llvm_cov(project: Project, test: str) -> Coverage:
    """`llvm-profdata` and `llvm-cov` must be of the compiler's version of LLVM."""
    output = project.output
    flag = "-Cinstrument-coverage"
    project.run_tests(
        ["sh", "-c", test],
        CARGO_TARGET_DIR=f"{output}/target",
        LLVM_PROFILE_FILE=f"{output}/%m.profraw",
        RUSTFLAGS=flag,
        # Keeping the examples' programs is an unstable option.
        RUSTC_BOOTSTRAP="1",
        RUSTDOCFLAGS=f"{flag} -Zunstable-options --persist-doctests={output}/examples",
    )
    merged = output / "merged"
    project.run("llvm-profdata", "merge", "--output", merged, *output.glob("*.profraw"))
    programs = [*output.glob("target/debug/deps/*"), *output.glob("examples/*/*")]
    objects = [f"--object={program}" for program in programs if not program.suffix]
    report = project.run(
        "llvm-cov", "export", "--format=lcov", f"--instr-profile={merged}", *objects
    )
    return read_lcov(project, report)


TOOLS: dict[str, Callable[[Project, str], Coverage]] = {
    "coverage.py": coverage_py,
    "c8": c8,
    "go": go_cover,
    "llvm-cov": llvm_cov,
}

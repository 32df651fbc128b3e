"""Marks the changed lines that this Python process runs.

Python 3.12 and later report each such line once, through `sys.monitoring`. For earlier versions,
see `countersign_line_probes`. Each mark is made at once, so a process can end in any way.
"""

from __future__ import annotations

import os
import sys

# Tests replace the functions of `os`, and not those of the module behind it.
from posix import mkdir, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

LOADER = os.path.dirname(os.path.abspath(__file__))
PROBE = os.path.dirname(LOADER)
MARKS = os.path.join(PROBE, "out", "lines")
# Python reserves the others for debuggers, coverage tools, profilers and optimisers.
FREE_TOOL_IDS = (4, 3)
open_file = open


def mark(name: str) -> None:
    """Makes one of the marks that `lines/marks.rs` describes."""
    try:  # noqa: SIM105 # Importing `contextlib` would slow every process down.
        mkdir(f"{MARKS}/{name}")
    except OSError:
        pass


def read_bytes(path: str) -> bytes:
    with open_file(path, "rb") as file:
        return file.read()


class WatchedFile:
    """A changed file, from its line in `lines/python`."""

    def __init__(self, description: str) -> None:
        self.index, statements, self.path = description.split("\t", 2)
        # The first line of the statement that each line belongs to.
        self.statements: dict[int, list[int]] = {}
        for statement in statements.split():
            first, last = map(int, statement.split("-"))
            for line in range(first, last + 1):
                self.statements.setdefault(line, []).append(first)

    def mark_line(self, line: int) -> None:
        for first in self.statements.pop(line, ()):
            mark(f"{self.index}.ran.{first}")

    def mark_state(self, state: str) -> None:
        mark(f"{self.index}.{state}")


class WatchedFiles:
    def __init__(self) -> None:
        listing = os.fsdecode(read_bytes(os.path.join(PROBE, "lines", "python")))
        self.by_name: dict[str, list[WatchedFile]] = {}
        for file in map(WatchedFile, listing.splitlines()):
            self.by_name.setdefault(file.path.rpartition("/")[2], []).append(file)
        self.by_path: dict[str, WatchedFile | None] = {}

    def find(self, path: str) -> WatchedFile | None:
        """The changed file that is at `path`, or of which that is an installed copy."""
        if path not in self.by_path:
            try:
                self.by_path[path] = self.look_for(path)
            except (OSError, ValueError):
                self.by_path[path] = None
        return self.by_path[path]

    def look_for(self, path: str) -> WatchedFile | None:
        namesakes = self.by_name.get(path.rpartition("/")[2], [])
        for file in namesakes:
            own, other = stat(file.path), stat(path)
            if (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino):
                return file
        for file in namesakes:
            has_same_size = stat(file.path).st_size == stat(path).st_size
            if has_same_size and read_bytes(file.path) == read_bytes(path):
                return file
        return None


def monitor(files: WatchedFiles) -> None:
    monitoring = getattr(sys, "monitoring")  # noqa: B009 # The type checker's Python lacks it.
    tool = next((tool for tool in FREE_TOOL_IDS if monitoring.get_tool(tool) is None), None)
    if tool is None:
        mark("python.unseen")
        return

    def on_start(code: CodeType, offset: int) -> object:
        file = files.find(code.co_filename)
        if file is not None:
            if code.co_name == "<module>":
                file.mark_state("loaded")
            monitoring.set_local_events(tool, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code: CodeType, line: int) -> object:
        file = files.find(code.co_filename)
        if file is not None:
            file.mark_line(line)
        return monitoring.DISABLE

    monitoring.use_tool_id(tool, "countersign")
    monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
    monitoring.register_callback(tool, monitoring.events.LINE, on_line)
    monitoring.set_events(tool, monitoring.events.PY_START)


def start() -> None:
    import countersign_line_children

    if hasattr(sys, "monitoring"):
        monitor(WatchedFiles())
    elif hasattr(sys, "addaudithook"):
        import countersign_line_probes

        countersign_line_probes.install(WatchedFiles())
    else:
        mark("python.unseen")
    countersign_line_children.install()
    mark("python.started")

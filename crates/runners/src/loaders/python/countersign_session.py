"""One process's report to Countersign, and what Countersign asks of that process."""

from __future__ import annotations

import os
from json import dumps, load
from os import write

PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _read_selection() -> set[tuple[str, ...]] | None:
    try:
        with open(os.path.join(PROBE, "only"), encoding="utf-8") as file:
            return {tuple(line.rstrip("\n").split("\t", 1)) for line in file}
    except FileNotFoundError:
        return None


# The only tests to run, each as its file and its function. None means all.
ONLY = _read_selection()
# Run every test, and exit 0 whether or not they pass.
KEEP_GOING = os.path.exists(os.path.join(PROBE, "keep_going"))


def is_selected(file: str, name: str) -> bool:
    return ONLY is None or (file, name.split("[")[0]) in ONLY or (file, "") in ONLY


def needed_files() -> set[str]:
    """The Python files that must be loaded even if only some tests are selected."""
    if not os.path.exists(os.path.join(PROBE, "needed_files")):
        return set()
    with open(os.path.join(PROBE, "needed_files"), encoding="utf-8") as listing:
        return {path for path in load(listing) if path.endswith(".py") and os.path.exists(path)}


def short_text(text: str) -> str:
    """A message without its middle. Its cause is at the start, or at the end of a traceback."""
    if len(text) <= 2000:
        return text
    # A traceback is still known as one, and its cut frame is still indented.
    return f"{text[:800]}\n  …{text[-1200:]}"


def write_late_edits() -> None:
    """Makes the edits that were kept until now, so that no earlier linter can object to them."""
    if not os.path.exists(os.path.join(PROBE, "late_edits")):
        return
    with open(os.path.join(PROBE, "late_edits"), encoding="utf-8") as listing:
        for path, text in load(listing).items():
            if path.endswith(".py"):
                with open(path, "w", encoding="utf-8", newline="") as file:
                    file.write(text)


class Session:
    """One report, in the events of `formats/events.rs`. It is unfinished until it ends."""

    # A runner that starts while another is running belongs to one of its tests.
    current: Session | None = None

    def __init__(self, runner: str) -> None:
        path = os.path.join(PROBE, "out", f"{os.getpid()}.{runner}")
        # Tests patch `open` and `os.write`, so neither is looked up while they run.
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.emit(event="start")
        Session.current = self

    def emit(self, **event: object) -> None:
        # A message can hold half of a surrogate pair, which is no valid JSON text.
        line = dumps(event, ensure_ascii=False) + "\n"
        write(self.descriptor, line.encode(errors="replace"))

    def test(self, test: tuple[str, str], outcome: str, **details: object) -> None:
        self.emit(event="test", file=test[0], name=test[1], outcome=outcome, **details)

    @staticmethod
    def silence_children() -> None:
        """Keeps the processes that this one starts from reporting, as they belong to its tests."""
        os.environ["COUNTERSIGN_NESTED"] = "1"

    def end(self) -> None:
        self.emit(event="end")
        os.close(self.descriptor)
        os.environ.pop("COUNTERSIGN_NESTED", None)
        Session.current = None

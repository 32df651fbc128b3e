"""Keeps measuring in a Python child for which a test has set `PYTHONPATH`, or all the variables."""

from __future__ import annotations

import _posixsubprocess
import os
import sys

from countersign_lines import LOADER, mark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

PROGRAMS = os.path.dirname(sys.executable or "")
# With one of these options, Python does not load `sitecustomize`.
ISOLATING_OPTIONS = "IES"
# Where `fork_exec` takes its list of `NAME=VALUE`.
VARIABLES_POSITION = 5


def is_isolated(words: list[str]) -> bool:
    for word in words[1:]:
        if word in ("-c", "-m") or not word.startswith("-"):
            return False
        if word[1:2] not in "-WX" and any(option in word for option in ISOLATING_OPTIONS):
            return True
    return False


def with_loader(command: Sequence[Any], own: Mapping[Any, Any] | None) -> dict[str, str] | None:
    """The variables for a child that would have had `own`, or `None` if those can stay."""
    words = [os.fsdecode(word) for word in command]
    folder, _, program = words[0].rpartition("/")
    is_python = program.startswith("python")
    # The scripts that an environment installs are beside its Python.
    is_script = sys.prefix != sys.base_prefix and folder == PROGRAMS
    if not is_python and not is_script:
        return None
    if is_python and is_isolated(words):
        mark("python.hidden")
        return None
    pairs = (os.environ if own is None else own).items()
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    path = variables.get("PYTHONPATH")
    if path and LOADER in path.split(os.pathsep):
        return None
    variables["PYTHONPATH"] = LOADER + os.pathsep + path if path else LOADER
    # A runner in that child would not have reported, and must not start to.
    variables["COUNTERSIGN_NESTED"] = "1"
    return variables


def install() -> None:
    """Wraps the two functions through which `subprocess` starts a program."""
    own_fork_exec: Any = _posixsubprocess.fork_exec
    own_spawn: Any = getattr(os, "posix_spawn", None)

    def fork_exec(*given: Any) -> Any:
        arguments = list(given)
        entries = arguments[VARIABLES_POSITION]
        own = None if entries is None else dict(entry.split(b"=", 1) for entry in entries)
        variables = with_loader(arguments[0], own) if arguments[0] else None
        if variables is not None:
            arguments[VARIABLES_POSITION] = [os.fsencode("=".join(it)) for it in variables.items()]
        return own_fork_exec(*arguments)

    def posix_spawn(path: Any, command: Any, own: Any, **options: Any) -> Any:
        variables = with_loader(command, own) if command else None
        return own_spawn(path, command, variables or own, **options)

    _posixsubprocess.fork_exec = fork_exec
    if own_spawn is not None:
        os.posix_spawn = posix_spawn

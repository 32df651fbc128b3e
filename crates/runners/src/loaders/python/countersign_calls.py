"""Records the calls to a module's functions, and the project's files that its code opens.

A module whose functions are watched ends with a call of `watch`. The events are those of
`calls/mod.rs`. If Countersign has asked for calls to be replayed, that happens at the first call
that a test makes, when the tests' settings and fixtures are in place.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import types
from os import write
from typing import Any

from countersign_values import encode

PROBE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
MAX_CALLS_OF_A_FUNCTION = 60
# Encoding takes time, so a function that is called very often is only sampled at first.
MAX_TRIES_OF_A_FUNCTION = 400
# Code that is opened by these is being loaded or quoted in a traceback, and is not read as data.
CODE_READERS = ("importlib", "linecache", "runpy", "pkgutil")

with open(os.path.join(PROBE, "calls"), encoding="utf-8") as request_file:
    REQUEST = json.load(request_file)
DESCRIPTOR = os.open(
    os.path.join(PROBE, "out", f"{os.getpid()}.calls"), os.O_WRONLY | os.O_CREAT | os.O_APPEND
)


def emit(**event: object) -> None:
    write(DESCRIPTOR, (json.dumps(event, ensure_ascii=False) + "\n").encode(errors="replace"))


class Watched:
    """Stands in for a function, and records its calls."""

    # The watched functions whose requested calls have not been replayed yet.
    to_replay: list[Watched] = []  # noqa: RUF012
    calls_in_progress = 0
    is_replaying = False

    def __init__(self, function_id: str, function: Any) -> None:
        self.countersign_id = function_id
        self.countersign_seen: set[str] = set()
        self.countersign_tries = 0
        self.__wrapped__ = function
        functools.update_wrapper(self, function, updated=())
        if function_id in REQUEST["replay"]:
            Watched.to_replay.append(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        return self.countersign_id.rpartition("::")[2]

    def __call__(*arguments: Any, **keywords: Any) -> Any:
        # The function may have a keyword of its own that is called `self`.
        self, *positional = arguments
        if not Watched.is_replaying:
            replay_requested_calls()
            record(self, positional, keywords)
        Watched.calls_in_progress += 1
        try:
            return self.__wrapped__(*positional, **keywords)
        finally:
            Watched.calls_in_progress -= 1


def record(function: Watched, positional: list[object], keywords: dict[str, object]) -> None:
    function.countersign_tries += 1
    seen = function.countersign_seen
    if len(seen) >= MAX_CALLS_OF_A_FUNCTION or function.countersign_tries > MAX_TRIES_OF_A_FUNCTION:
        return
    arguments = []
    for name, value in [*enumerate(positional), *keywords.items()]:
        try:
            form = encode(value)
        except Exception:
            form = {"text": type(value).__name__, "data": None}
        arguments.append([str(name), form])
    is_direct = Watched.calls_in_progress == 0
    key = json.dumps([arguments, is_direct])
    if key not in seen:
        seen.add(key)
        emit(event="call", function=function.countersign_id, arguments=arguments, direct=is_direct)


def replay_requested_calls() -> None:
    while Watched.to_replay:
        from countersign_replay import replay_in_child

        function = Watched.to_replay.pop()
        Watched.is_replaying = True
        try:
            calls = REQUEST["replay"][function.countersign_id]
            replay_in_child(function.countersign_id, function.__wrapped__, calls, emit)
        finally:
            Watched.is_replaying = False


def watch_methods(prefix: str, cls: type) -> None:
    for name, member in list(vars(cls).items()):
        method_id = f"{prefix}.{name}"
        # These run whenever an object is looked at, as it is while its call is recorded.
        if name in ("__repr__", "__hash__", "__new__", "__del__") or "attr" in name:
            continue
        watched: object
        if isinstance(member, (staticmethod, classmethod)):
            watched = type(member)(Watched(method_id, member.__func__))
        elif type(member) is property and member.fget is not None:
            watched = member.getter(Watched(method_id, member.fget))
        elif isinstance(member, types.FunctionType):
            watched = Watched(method_id, member)
        else:
            continue
        with contextlib.suppress(AttributeError, TypeError):
            setattr(cls, name, watched)


def watch(path: str, module: dict[str, Any], names: str) -> None:
    """Watches the functions and classes with these names, and any other that is to be replayed."""
    wanted = set(names.split())
    for function_id in REQUEST["replay"]:
        if function_id.startswith(f"{path}::"):
            wanted.add(function_id.rpartition("::")[2].partition(".")[0])
    for name in sorted(wanted):
        value = module.get(name)
        if isinstance(value, type):
            if value.__module__ == module["__name__"]:
                watch_methods(f"{path}::{name}", value)
        elif callable(value) and type(value).__module__ != "typing":
            module[name] = Watched(f"{path}::{name}", value)


def is_in_project(path: str) -> bool:
    return path.startswith(REQUEST["root"] + os.sep) and "-packages" + os.sep not in path


def is_given_to_process(path: str) -> bool:
    """Whether an argument or a variable of this process names the data file, or its folder."""
    if path.endswith(".py"):
        return False
    variables = [value for name, value in os.environ.items() if not name.startswith("PYTEST_")]
    for word in [*sys.argv[1:], *variables]:
        if word.endswith(os.path.basename(path)) or os.path.abspath(word) == os.path.dirname(path):
            return True
    return False


OPENED: set[tuple[str, str]] = set()


def on_audit_event(name: str, details: tuple[Any, ...]) -> None:
    """Reports a file of the project that is opened, with the project's code that opens it."""
    if name != "open" or Watched.is_replaying or not isinstance(details[0], (str, os.PathLike)):
        return
    # A test may have removed the current folder.
    with contextlib.suppress(OSError):
        path = os.path.abspath(os.fsdecode(details[0]))
        frame: types.FrameType | None = sys._getframe(1) if is_in_project(path) else None
        if frame is not None and is_given_to_process(path):
            return
        while frame is not None:
            code = frame.f_code.co_filename
            if is_in_project(code):
                if (path, code) not in OPENED:
                    OPENED.add((path, code))
                    emit(event="open", path=path, by=code)
                return
            if any(reader in code for reader in CODE_READERS) and "resources" not in code:
                return
            frame = frame.f_back


if hasattr(sys, "addaudithook"):
    sys.addaudithook(on_audit_event)

"""Calls a function with inputs that no test gave it, and reports each result.

Such a call can hang, fill the memory or end the process, so it happens in a child process. Each is
made twice, the second time without the variables that show that tests are running.
"""

from __future__ import annotations

import collections.abc
import contextlib
import inspect
import itertools
import os
import resource
import signal
import warnings
from typing import Any, Callable

from countersign_values import TooLarge, decode, describe, encode

# These count processor time, so that a busy machine does not change the results.
SECONDS_FOR_A_CALL = 0.25
SECONDS_FOR_A_FUNCTION = 10
MAX_TIMEOUTS = 8
# This one counts real time, for a call that waits.
SECONDS_OF_WAITING = 2
MAX_DATA_BYTES = 4 << 30
MAX_FILE_BYTES = 1 << 28
MAX_ITEMS_OF_AN_ITERATOR = 1000


class Timeout(BaseException):
    """It is no `Exception`, so that the function does not catch it."""


def on_timer(_signal: int, _frame: object) -> None:
    raise Timeout


def elapsed() -> float:
    """Real seconds, from a clock that tests do not replace."""
    return os.times().elapsed


def replay_in_child(
    function_id: str, function: Any, calls: list[Any], emit: Callable[..., None]
) -> None:
    with warnings.catch_warnings():
        # Python warns of a fork beside threads, and a project may make warnings errors.
        warnings.simplefilter("ignore")
        child = os.fork()
    if child != 0:
        os.waitpid(child, 0)
        return
    try:
        limit_this_process()
        timeouts = 0
        started = elapsed()
        for index, arguments in enumerate(calls):
            if elapsed() - started > 2 * SECONDS_FOR_A_FUNCTION:
                break
            try:
                first = call(function_id, function, arguments)
                with runner_variables_hidden():
                    second = call(function_id, function, arguments)
                if second == first:
                    emit(event="result", function=function_id, index=index, **first)
                else:
                    first["depends_on_runner"] = call(function_id, function, arguments) == first
                    emit(event="unsteady", function=function_id, index=index, **first)
            except Timeout:
                timeouts += 1
                if timeouts == MAX_TIMEOUTS:
                    break
            except (TooLarge, MemoryError, RecursionError, UnusableInput):
                pass
    finally:
        os._exit(0)


@contextlib.contextmanager
def runner_variables_hidden() -> collections.abc.Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PYTEST_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def limit_this_process() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nothing, descriptor)
    signal.signal(signal.SIGALRM, on_timer)
    signal.signal(signal.SIGPROF, on_timer)
    for kind, limit in (
        (resource.RLIMIT_CPU, SECONDS_FOR_A_FUNCTION),
        (resource.RLIMIT_DATA, MAX_DATA_BYTES),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_CORE, 0),
    ):
        # A limit that is already lower cannot be raised, and need not be.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(kind, (limit, limit))


class UnusableInput(Exception):
    """The arguments cannot be made, as with a date that does not exist."""


def call(function_id: str, function: Any, arguments: list[Any]) -> dict[str, object]:
    """Makes one call, and returns the fields of its `result` event."""
    try:
        positional = [decode(form) for name, form in arguments if name.isdigit()]
        keywords = {name: decode(form) for name, form in arguments if not name.isdigit()}
    except Exception as error:
        raise UnusableInput from error
    shown = [describe(value) for value in positional]
    shown += [f"{name}={describe(value)}" for name, value in keywords.items()]
    event: dict[str, object] = {"call": f"{function_id.rpartition('::')[2]}({', '.join(shown)})"}

    signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_CALL)
    signal.setitimer(signal.ITIMER_REAL, SECONDS_OF_WAITING)
    try:
        result = finished(function(*positional, **keywords))
    except (MemoryError, RecursionError):
        raise
    except (Exception, SystemExit) as error:
        return {**event, "raised": type(error).__name__, "text": f"raises {describe(error)}"}
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)

    event.update(value=encode(result), text=f"returns {describe(result)}")
    if result is None:
        # What such a function does is to change its arguments.
        after = [*positional, *keywords.values()]
        if [encode(value) for value in after] != [form for _, form in arguments]:
            changed = ", ".join(describe(value) for value in after)
            event.update(value=encode(after), text=f"changes its arguments to {changed}")
    return event


def finished(result: Any) -> object:
    """The value that a coroutine or an iterator comes to."""
    if inspect.iscoroutine(result):
        import asyncio

        # The test may be inside a loop of its own, which this process has only a copy of.
        asyncio.events._set_running_loop(None)
        return asyncio.run(result)
    if isinstance(result, collections.abc.Iterator):
        return list(itertools.islice(result, MAX_ITEMS_OF_AN_ITERATOR))
    return result

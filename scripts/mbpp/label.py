"""Tells right solutions to one MBPP+ task from wrong ones, by the task's further inputs.

It reads the task with its `solutions` as JSON on stdin, and prints a label for each: `right`,
`wrong`, or `fails` for one that does not pass the visible tests. It runs the solutions, so contain
it.
"""

import ast
import contextlib
import copy
import io
import json
import math
import resource
import signal
import sys
from typing import Any

SECONDS_FOR_A_CALL = 0.5


class Timeout(BaseException):
    pass


def on_timer(_signal: int, _frame: object) -> None:
    raise Timeout


def limited(work: Any) -> Any:
    signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_CALL)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def shaped_like(value: Any, example: Any) -> Any:
    """JSON has no tuples or sets, so they are restored from an argument of the visible tests."""
    if isinstance(example, (list, tuple, set)) and isinstance(value, list):
        parts = list(example) or [None]
        items = [shaped_like(item, parts[min(at, len(parts) - 1)]) for at, item in enumerate(value)]
        return type(example)(items)
    return value


def example_arguments(task: dict[str, Any]) -> list[Any]:
    for node in ast.walk(ast.parse(task["assertion"])):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == task["entry_point"]:
            return [eval(ast.unparse(argument)) for argument in node.args]
    return []


def is_same(found: Any, expected: Any) -> bool:
    if isinstance(expected, float) and isinstance(found, (int, float)):
        return math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-4)
    if isinstance(expected, (list, tuple)) and type(found) is type(expected):
        return len(found) == len(expected) and all(map(is_same, found, expected))
    return bool(found == expected)


def load(code: str, task: dict[str, Any]) -> Any:
    """Returns the task's function, after the visible tests have passed on it."""
    module: dict[str, Any] = {"__name__": "solution", "math": math}
    limited(lambda: exec(code, module))
    limited(lambda: exec(task["assertion"], module))
    return module[task["entry_point"]]


def call(function: Any, arguments: Any) -> Any:
    return limited(lambda: function(*copy.deepcopy(arguments)))


def label(code: str, task: dict[str, Any], expected: list[tuple[Any, Any]]) -> str:
    try:
        function = load(code, task)
    except BaseException:
        return "fails"
    # The task's own statement shows whether the order of a result matters.
    compared = set if "assert set(" in task["prompt"] else lambda result: result
    for arguments, result in expected:
        try:
            if not is_same(compared(call(function, arguments)), compared(result)):
                return "wrong"
        except (Timeout, MemoryError, RecursionError):
            # A solution that is only slow is neither.
            return "fails"
        except Exception:
            return "wrong"
    return "right"


def main() -> None:
    signal.signal(signal.SIGPROF, on_timer)
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    task = json.load(sys.stdin)
    reference = load(task["canonical_solution"], task)
    example = example_arguments(task)
    expected = []
    for raw in task["plus_input"]:
        with contextlib.suppress(Exception, Timeout):
            arguments = shaped_like(raw, example)
            expected.append((arguments, call(reference, arguments)))
    print(json.dumps([label(code, task, expected) for code in task["solutions"]]))


if __name__ == "__main__":
    main()

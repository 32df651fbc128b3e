"""Reports each result of unittest to Countersign, whichever runner drives it."""

from __future__ import annotations

import inspect
import os
import sys
import unittest
from typing import Any

from countersign_session import KEEP_GOING, ONLY, Session, is_selected, short_text

OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "expected_failure",
    "addSubTest": "failed",
}


def identify(test: Any) -> tuple[str, str]:
    """A test's file and name. A failure to import or set up a module or class has no name."""
    kind = type(test)
    if kind.__name__ == "_ErrorHolder":
        name = test.id().partition("(")[2].rstrip(")")
        module = sys.modules.get(name) or sys.modules.get(name.rpartition(".")[0])
        return os.path.abspath(getattr(module, "__file__", None) or name), ""
    if kind.__module__ == "unittest.loader":
        return test._testMethodName.replace(".", os.sep) + ".py", ""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file is None or kind.__module__.split(".")[0] in ("unittest", "doctest"):
        return "", str(test.id())
    return os.path.abspath(file), f"{kind.__name__}::{test._testMethodName}"


def location(test: Any) -> dict[str, object]:
    """Where the test's method is written, which may be in a base class in another file."""
    method: Any = getattr(test, getattr(test, "_testMethodName", ""), None)
    code = getattr(inspect.unwrap(method), "__code__", None)
    if code is None:
        return {}
    return {"source": os.path.abspath(code.co_filename), "line": code.co_firstlineno}


def flatten(suite: Any) -> list[Any]:
    if isinstance(suite, unittest.TestSuite):
        return [leaf for test in suite for leaf in flatten(test)]
    return [suite] if isinstance(suite, unittest.TestCase) else []


class Reporter:
    """Reports the results of the outermost suite that is run."""

    def __init__(self) -> None:
        self.session: Session | None = None
        self.result: object = None
        # The id under which results are reported. A runner that builds on unittest sets its own.
        self.runner = "unittest"
        # How often one of unittest's own hooks has been called.
        self.hook_calls = 0

    def run_suite(self, run: Any, suite: Any, result: Any, *args: Any, **keys: Any) -> Any:
        if Session.current is not None:
            return run(suite, result, *args, **keys)
        self.session, self.result = Session(self.runner), result
        if ONLY is not None:
            suite = unittest.TestSuite(t for t in flatten(suite) if is_selected(*identify(t)))
        for hook in OUTCOMES:
            self.watch_own_hook(result, hook)
        for test in flatten(suite):
            self.session.test(identify(test), "not_run")
        if KEEP_GOING or ONLY is not None:
            result.failfast = False
        if KEEP_GOING:
            result.wasSuccessful = lambda: True
        # Python exits with 5 when no test has run, and a later command may have the selected ones.
        if ONLY is not None:
            result.testsRun += 1
        Session.silence_children()
        finished = run(suite, result, *args, **keys)
        self.end()
        return finished

    def watch_own_hook(self, result: Any, hook: str) -> None:
        """Reports for a result class that never calls unittest's hook, as xmlrunner's does not."""
        own = getattr(result, hook, None)
        if own is None or getattr(own, "__module__", "") in (__name__, "unittest.runner"):
            return

        def watched(test: Any, *details: Any, **named: Any) -> Any:
            calls_before = self.hook_calls
            returned = own(test, *details, **named)
            if self.hook_calls == calls_before:
                self.record(hook, result, test, (*details, *named.values()))
            return returned

        setattr(result, hook, watched)

    def end(self) -> None:
        if self.session is not None:
            self.session.end()
        self.session = self.result = None

    def record(self, hook: str, result: object, test: Any, details: tuple[Any, ...]) -> None:
        if self.session is None or result is not self.result:
            return
        is_subtest = hasattr(test, "test_case")
        if is_subtest or (hook == "addSubTest" and details[-1] is None):
            return
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        message = short_text(f"{error[0].__name__}: {error[1]}") if error else ""
        if hook == "addSkip" and details:
            message = str(details[0])[:2000]
        self.session.test(identify(test), OUTCOMES[hook], message=message, **location(test))


reporter = Reporter()


def attach(module: Any) -> None:
    # A project can have a module of the same name.
    if not hasattr(module, "TestResult"):
        return

    def wrap_hook(hook: str) -> None:
        original = getattr(unittest.TestResult, hook)

        def wrapped(result: Any, test: Any, *details: Any) -> Any:
            reporter.hook_calls += 1
            reporter.record(hook, result, test, details)
            return original(result, test, *details)

        setattr(unittest.TestResult, hook, wrapped)

    for hook in OUTCOMES:
        wrap_hook(hook)
    run = unittest.TestSuite.run

    def run_suite(suite: Any, result: Any, *args: Any, **keys: Any) -> Any:
        return reporter.run_suite(run, suite, result, *args, **keys)

    unittest.TestSuite.run = run_suite  # type: ignore[assignment, method-assign]

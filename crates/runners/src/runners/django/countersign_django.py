"""Fits the plug-in for unittest to Django's runner, which reports through it."""

from __future__ import annotations

from typing import Any

from countersign_session import KEEP_GOING, ONLY, Session, is_selected
from countersign_unittest import flatten, identify, reporter


def attach(module: Any) -> None:
    build_suite = module.DiscoverRunner.build_suite
    count_failures = module.DiscoverRunner.suite_result
    run_in_parallel = module.ParallelTestSuite.run

    def build_selected_suite(runner: Any, *args: Any, **keys: Any) -> Any:
        # A runner that one of the tests makes is a part of that test.
        if Session.current is not None:
            return build_suite(runner, *args, **keys)
        reporter.runner = "django"
        if KEEP_GOING or ONLY is not None:
            runner.failfast = False
        # Without tblib, a worker cannot send a failure back, and the whole run ends at the first.
        if ONLY is not None or (KEEP_GOING and module.tblib is None):
            runner.parallel = 1
        suite = build_suite(runner, *args, **keys)
        if ONLY is None:
            return suite
        # Django then sets up only the databases that these tests need.
        return runner.test_suite([test for test in flatten(suite) if is_selected(*identify(test))])

    def suite_result(runner: Any, *args: Any, **keys: Any) -> Any:
        if KEEP_GOING and Session.current is None:
            return 0
        return count_failures(runner, *args, **keys)

    # The workers send their results to this process, which replays them.
    def run_and_report(suite: Any, result: Any) -> Any:
        return reporter.run_suite(run_in_parallel, suite, result)

    module.DiscoverRunner.build_suite = build_selected_suite
    module.DiscoverRunner.suite_result = suite_result
    module.ParallelTestSuite.run = run_and_report

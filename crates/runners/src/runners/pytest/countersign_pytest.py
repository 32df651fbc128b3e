"""The pytest plugin that reports each test to Countersign."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from fnmatch import fnmatch
from types import ModuleType
from typing import Any

import pytest

from countersign_session import KEEP_GOING, ONLY, Session, is_selected, needed_files, short_text


def pytest_configure(config: pytest.Config) -> None:
    if Session.current is None and "COUNTERSIGN_NESTED" not in os.environ:
        config.pluginmanager.register(Reporter(config))
        if ONLY is not None:
            config.pluginmanager.register(FileSelector(config, {file for file, _ in ONLY}))


def failure_message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return short_text(crash.message)
    # This is how pytest describes a fixture that it cannot find, after the test's whole source.
    return short_text(getattr(report.longrepr, "errorstring", None) or report.longreprtext)


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail)
    # A skip is described by its file, its line and its reason.
    reason = str(report.longrepr[2]) if isinstance(report.longrepr, (tuple, list)) else ""
    return reason.partition("Skipped: ")[2] if reason.startswith("Skipped") else reason


class FileSelector:
    """Leaves the test files that are not selected unloaded.

    Code can disable an assertion for all tests as it is imported. So other files are still loaded
    for as long as one of the needed files has not been.
    """

    def __init__(self, config: Any, selected: set[str]) -> None:
        patterns = config.getini("python_files")
        self.wanted = set(selected)
        self.needed_modules: set[str] = set()
        for file in needed_files():
            if any(fnmatch(os.path.basename(file), pattern) for pattern in patterns):
                self.wanted.add(file)
            else:
                self.needed_modules.add(file)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> pytest.CollectReport | None:
        # Subclasses collect other things: before pytest 8, whole packages.
        if type(collector) is not pytest.Module or not hasattr(pytest, "CollectReport"):
            return None
        if str(collector.path) in self.wanted:
            return None
        if self.needed_modules:
            for module in list(sys.modules.values()):
                # A lazy module would load itself if it were asked for an attribute.
                if issubclass(type(module), ModuleType):
                    attributes = object.__getattribute__(module, "__dict__")
                    self.needed_modules.discard(attributes.get("__file__"))
        if self.needed_modules:
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])


class Reporter:
    """Reports the tests as pytest collects and runs them, and leaves out those not selected."""

    def __init__(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # A worker of xdist selects tests, and its controller reports them.
        self.is_worker = hasattr(config, "workerinput")
        self.session: Session | None = None
        if KEEP_GOING or ONLY is not None:
            config.option.maxfail = 0
            config.option.continue_on_collection_errors = True
        if ONLY is not None and not KEEP_GOING:
            config.option.tbstyle = "native"

    def file_and_name(self, node_id: str) -> tuple[str, str]:
        file, _, name = node_id.partition("::")
        return os.path.normpath(os.path.join(self.root, file)), name

    def report(self, node_id: str, outcome: str, **details: object) -> None:
        if self.session is not None:
            self.session.test(self.file_and_name(node_id), outcome, **details)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if not self.is_worker:
            self.session = Session("pytest")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.report(report.nodeid, "failed", message=failure_message(report))
        elif report.skipped:
            self.report(report.nodeid, "skipped", message=skip_reason(report)[:2000])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        items[:] = [item for item in items if is_selected(*self.file_and_name(item.nodeid))]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not session.config.option.collectonly:
            for item in session.items:
                self.report(item.nodeid, "not_run")

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        for node_id in ids:
            self.report(node_id, "not_run")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        Session.silence_children()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.failed:
            outcome, message = "failed", failure_message(report)
        elif report.skipped and not is_subtest:
            outcome = "expected_failure" if hasattr(report, "wasxfail") else "skipped"
            message = skip_reason(report)[:2000]
        elif report.passed and report.when == "call" and not is_subtest:
            outcome, message = "passed", ""
        else:
            return
        source, line, _ = report.location
        source = os.path.normpath(os.path.join(self.root, source))
        self.report(report.nodeid, outcome, source=source, line=(line or 0) + 1, message=message)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        # The code 5 says that no test was selected, and a later command may have the selected ones.
        is_empty = session.exitstatus == 5 and (KEEP_GOING or ONLY is not None)
        if is_empty or (KEEP_GOING and session.exitstatus == 1 and session.testsfailed):
            session.exitstatus = 0
        if self.session is not None:
            self.session.end()

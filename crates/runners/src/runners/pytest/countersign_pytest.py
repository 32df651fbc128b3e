"""The pytest plugin that reports each test to Countersign."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from countersign_session import KEEP_GOING, ONLY, Session, is_selected


def pytest_configure(config: pytest.Config) -> None:
    if Session.current is None and "COUNTERSIGN_NESTED" not in os.environ:
        config.pluginmanager.register(Reporter(config))


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return str(report.wasxfail)
    # A skip is described by its file, its line and its reason.
    reason = str(report.longrepr[2]) if isinstance(report.longrepr, (tuple, list)) else ""
    return reason.partition("Skipped: ")[2] if reason.startswith("Skipped") else reason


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
            self.report(report.nodeid, "failed", message=report.longreprtext[-2000:])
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
            crash = getattr(report.longrepr, "reprcrash", None)
            outcome, message = "failed", crash.message if crash else report.longreprtext
        elif report.skipped and not is_subtest:
            outcome = "expected_failure" if hasattr(report, "wasxfail") else "skipped"
            message = skip_reason(report)
        elif report.passed and report.when == "call" and not is_subtest:
            outcome, message = "passed", ""
        else:
            return
        source, line, _ = report.location
        source = os.path.normpath(os.path.join(self.root, source))
        self.report(
            report.nodeid, outcome, source=source, line=(line or 0) + 1, message=message[:2000]
        )

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield
        # The code 5 says that no test was selected, and a later command may have the selected ones.
        is_empty = session.exitstatus == 5 and (KEEP_GOING or ONLY is not None)
        if is_empty or (KEEP_GOING and session.exitstatus == 1 and session.testsfailed):
            session.exitstatus = 0
        if self.session is not None:
            self.session.end()

"""Adds Countersign's plugin to pytest's own, before pytest itself can be imported."""

from __future__ import annotations

import os
from typing import Any


def attach(config_module: Any) -> None:
    # A project can have a module of the same name.
    if not hasattr(config_module, "default_plugins"):
        return
    config_module.default_plugins += ("countersign_pytest",)
    # The JUnit report is only for a pytest that the plugin does not reach.
    fallback = os.environ.get("COUNTERSIGN_FALLBACK_PYTEST_ADDOPTS", "")
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(fallback, "")

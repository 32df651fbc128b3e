"""Attaches Countersign's reporters to pytest and unittest, if this process comes to import them."""

from __future__ import annotations

import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def attach(module: Any) -> None:
    if HERE not in sys.path:
        sys.path.append(HERE)
    import countersign_session

    if countersign_session.Session.current is None:
        countersign_session.write_late_files()
    if module.__name__ == "unittest":
        import countersign_unittest

        countersign_unittest.attach()
    else:
        module.default_plugins += ("countersign_pytest",)
        drop_the_fallback()


def drop_the_fallback() -> None:
    """The JUnit report is only for a pytest that this file does not reach."""
    fallback = os.environ.get("COUNTERSIGN_PYTEST_FALLBACK", "")
    os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(fallback, "")


class Watcher:
    """An import hook that waits for the runners, so that other processes pay nothing."""

    def __init__(self) -> None:
        self.awaited = {"unittest", "_pytest.config"}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        self.awaited.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.awaited.add(name)
        loader: Any = spec and spec.loader
        if spec is None or spec.origin is None or not hasattr(loader, "path"):
            return spec
        load = loader.exec_module

        def load_and_attach(module: ModuleType) -> None:
            self.awaited.discard(name)
            load(module)
            if hasattr(module, "TestResult") or hasattr(module, "default_plugins"):
                attach(module)

        loader.exec_module = load_and_attach
        return spec


def run_the_shadowed_module() -> None:
    from importlib.machinery import PathFinder

    others = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if "COUNTERSIGN_NESTED" not in os.environ:
    sys.meta_path.insert(0, Watcher())
else:
    drop_the_fallback()
run_the_shadowed_module()

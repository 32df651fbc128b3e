"""Every Python process of a test command imports this module as it starts.

It attaches a runner's plug-in if the process comes to import that runner. The file `python_plugins`
has a line for each: the module to wait for, and the module whose `attach` is then called with it.
"""

from __future__ import annotations

import importlib.util
import os
import sys

# Importing `typing` would slow every process down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
FALLBACK_PREFIX = "COUNTERSIGN_FALLBACK_"


def read_plugins() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(HERE), "python_plugins"), "rb") as listing:
        lines = [line.decode().split() for line in listing]
    return {awaited: plugin for awaited, plugin in lines}


def attach(plugin: str, module: ModuleType) -> None:
    if HERE not in sys.path:
        sys.path.append(HERE)
    import countersign_session

    plugin_module = importlib.import_module(plugin)
    # A program such as tox may start a linter before it starts a runner.
    is_runner = not hasattr(plugin_module, "STARTS_RUNNERS")
    if is_runner and countersign_session.Session.current is None:
        countersign_session.write_late_edits()
    plugin_module.attach(module)


def exit_if_linter_is_skipped() -> None:
    if os.path.exists(os.path.join(os.path.dirname(HERE), "skips_linters")):
        import countersign_linters

        if countersign_linters.only_lints():
            os._exit(0)


def prefer_copy_to_installed_project() -> None:
    from countersign_copy import Copy
    from countersign_own_modules import use_copys_code

    copy = Copy.read()
    if copy is not None:
        use_copys_code(copy)


def measure_changed_lines() -> None:
    if os.path.exists(os.path.join(os.path.dirname(HERE), "lines", "python")):
        import countersign_lines

        countersign_lines.start()


def remove_fallbacks() -> None:
    """Takes out the options that would make a runner report to Countersign without a plug-in."""
    for name, fallback in list(os.environ.items()):
        variable = name[len(FALLBACK_PREFIX) :]
        if name.startswith(FALLBACK_PREFIX) and variable in os.environ:
            os.environ[variable] = os.environ[variable].replace(fallback, "")


class RunnerFinder:
    """An import hook that waits for the runners, so that other processes pay nothing."""

    def __init__(self) -> None:
        self.plugins = read_plugins()
        self.awaited = set(self.plugins)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        # The search asks this hook too.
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
            attach(self.plugins[name], module)

        loader.exec_module = load_and_attach
        return spec


def run_shadowed_module() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    from importlib.machinery import PathFinder

    others = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec is not None and spec.loader is not None:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# A runner that one of the tests starts is a part of that test.
if "COUNTERSIGN_NESTED" in os.environ:
    remove_fallbacks()
else:
    exit_if_linter_is_skipped()
    sys.meta_path.insert(0, RunnerFinder())
prefer_copy_to_installed_project()
measure_changed_lines()
if os.path.exists(os.path.join(os.path.dirname(HERE), "calls")):
    importlib.import_module("countersign_calls")
run_shadowed_module()

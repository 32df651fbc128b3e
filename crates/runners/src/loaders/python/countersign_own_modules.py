"""Keeps an installed version of the project from standing in for the copy's code.

An environment of tox or nox has the project as it was when that environment was built. Putting the
copy first on the import path is not enough: a module that a change deletes would still be found.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

# Has the top-level modules of the installed project, with commas between them.
VARIABLE = "COUNTERSIGN_OWN_MODULES"


class OwnModuleFinder:
    """An import hook that looks for the project's modules only outside `site-packages`."""

    def __init__(self) -> None:
        self.names = os.environ[VARIABLE].split(",")

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.names:
            return None
        folders = [folder for folder in sys.path if os.path.basename(folder) != "site-packages"]
        spec = PathFinder.find_spec(name, folders)
        if spec is None:
            message = f"No module named {name!r} in the project; the installed one may be stale"
            raise ModuleNotFoundError(message, name=name)
        if spec.submodule_search_locations is not None:
            # A namespace package would work its folders out again, from the whole import path.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

"""Runs the copy's code in an environment that tox or nox has built in the user's checkout.

The copy only borrows such an environment, through a link. It cannot be written, and with no network
it could not be built again, so it is used as it is.
"""

from __future__ import annotations

import csv
import json
import os
from glob import escape, glob
from pathlib import Path
from urllib.parse import unquote, urlparse

import countersign_own_modules
from countersign_session import PROBE

LOADER = os.path.join(PROBE, "lib")
# The folders of the copy. They are read now, as a noxfile may change the variable.
PROJECT_PATH = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
# The folders in which a build of the project is kept until it is installed.
BUILD_FOLDERS = {".tox", ".nox", "dist"}
NO_SOURCE_FOLDERS = {"build", "dist", "venv", "node_modules", "test", "tests", "docs", "examples"}
MAX_SOURCE_DEPTH = 3


def is_borrowed(environment: Path) -> bool:
    programs = environment / "bin"
    if not programs.is_dir():
        return False
    return environment.is_symlink() or programs.is_symlink() or not os.access(programs, os.W_OK)


def command_variables(own_path: str | None, environment: Path, project: Path) -> dict[str, str]:
    """The variables for a command in `environment`. `own_path` is its own `PYTHONPATH`."""
    folders = [LOADER, *(own_path or "").split(os.pathsep)]
    variables = {}
    if is_borrowed(environment):
        # Where the user's checkout is: the environment is at the same place in it as in the copy.
        depth = len(Path(os.path.relpath(environment, project)).parts)
        checkout = Path(os.path.normpath((environment / "bin").resolve() / ("../" * (depth + 1))))
        modules: set[str] = set()
        for packages in glob(os.path.join(escape(str(environment)), "lib", "*", "site-packages")):
            modules |= installed_modules(Path(packages), [project, checkout])
            folders += editable_folders(Path(packages), project, checkout)
        folders += source_folders(modules, project) + PROJECT_PATH
        if modules:
            variables[countersign_own_modules.VARIABLE] = ",".join(sorted(modules))
    variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    return variables


def installed_modules(packages: Path, roots: list[Path]) -> set[str]:
    """The top-level modules that were copied into `packages` from under one of `roots`."""
    modules = set()
    for origin_file in packages.glob("*.dist-info/direct_url.json"):
        origin = json.loads(origin_file.read_text(encoding="utf-8"))
        source = Path(unquote(urlparse(origin["url"]).path))
        if not any(root == source or root in source.parents for root in roots):
            continue
        # Any other archive is a dependency that the project keeps with its code.
        is_built_here = "dir_info" in origin or BUILD_FOLDERS & set(source.parts)
        if not is_built_here or origin.get("dir_info", {}).get("editable"):
            continue
        with open(origin_file.with_name("RECORD"), encoding="utf-8", newline="") as record:
            for row in csv.reader(record):
                if row and row[0].endswith((".py", ".so")):
                    modules.add(row[0].split("/")[0].split(".")[0])
    return {name for name in modules if name.isidentifier() and not name.startswith("__editable__")}


def editable_folders(packages: Path, project: Path, checkout: Path) -> list[str]:
    """The copy's folders for those of the user's checkout that an editable install has named."""
    folders = []
    for listing in packages.glob("*.pth"):
        for line in listing.read_text(encoding="utf-8", errors="replace").splitlines():
            if Path(line) == checkout or checkout in Path(line).parents:
                folders.append(str(project / Path(line).relative_to(checkout)))
    return folders


def source_folders(modules: set[str], project: Path) -> list[str]:
    """For each of `modules`, the folder nearest to the top of the project that has it."""
    candidates = []
    for depth in range(MAX_SOURCE_DEPTH + 1):
        for match in sorted(glob(os.path.join(escape(str(project)), "*/" * depth))):
            if not NO_SOURCE_FOLDERS & set(Path(match).relative_to(project).parts):
                candidates.append(Path(match))
    folders = []
    for module in sorted(modules):
        files = [f"{module}/__init__.py", f"{module}.py"]
        found = [path for path in candidates if any((path / file).is_file() for file in files)]
        # A folder with no `__init__.py` is the last resort, as it may only have the same name.
        found += [path for path in candidates if (path / module).is_dir()]
        if found:
            folders.append(str(found[0]))
    return folders

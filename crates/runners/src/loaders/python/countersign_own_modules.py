"""Keeps an installed version of the project from standing in for the copy's code.

An environment that the copy borrows has the project as it was when the user installed it, or leads
to the user's checkout. Putting the copy first on the import path is not enough: the code may be in
a folder that only the build knows, and a module that a change deletes would still be found.

Every Python process runs this, so it imports little until it has found such an install.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from countersign_copy import Copy, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# The folders in which a build of the project is kept until it is installed.
BUILD_FOLDERS = {".tox", ".nox", "dist"}
NO_SOURCE_FOLDERS = {"build", "dist", "venv", "node_modules", "test", "tests", "docs", "examples"}
MAX_SOURCE_DEPTH = 3


def holds_packages(folder: str) -> bool:
    return os.path.basename(folder) in ("site-packages", "dist-packages")


class OwnModuleFinder:
    """An import hook that looks for the project's modules only outside `site-packages`."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name not in self.names:
            return None
        folders = []
        for folder in path or sys.path:
            # A module of a namespace package is as many folders down as its name has dots.
            if not holds_packages(folder.rsplit(os.sep, name.count("."))[0]):
                folders.append(folder)
        spec = PathFinder.find_spec(name, folders)
        # Left-over bytecode can keep the folder of a deleted package, which is then a namespace.
        if spec is None or spec.loader is None:
            message = f"No module named {name!r} in the project; the installed one may be stale"
            raise ModuleNotFoundError(message, name=name)
        return spec


def project_folder(metadata: str, copy: Copy) -> str | None:
    """The copy's folder for the package that `metadata` describes, if the project has built it."""
    name = os.path.basename(metadata).partition("-")[0]
    is_named_as_project = name.lower().replace(".", "_") == copy.package_name
    origin_file = os.path.join(metadata, "direct_url.json")
    if not os.path.exists(origin_file):
        return copy.workdir if is_named_as_project else None
    with open(origin_file, encoding="utf-8") as file:
        text = file.read()
    if '"editable":true' in text.replace(" ", ""):
        return None

    import json
    from urllib.parse import unquote, urlparse

    origin = json.loads(text)
    source = copy.counterpart(unquote(urlparse(origin["url"]).path))
    if source is not None and "dir_info" in origin and os.path.isdir(source):
        return source
    if copy.package_name or source is None:
        return copy.workdir if is_named_as_project else None
    # Any other archive is a dependency that the project keeps with its code.
    is_built_here = BUILD_FOLDERS & set(os.path.relpath(source, copy.top).split(os.sep))
    return copy.workdir if is_built_here else None


def installed_code(metadata: str) -> set[str]:
    """The files with code that `metadata` lists, each from `site-packages`."""
    import csv

    listing = os.path.join(metadata, "RECORD")
    # A system's package manager may keep its own list instead.
    if not os.path.exists(listing):
        return set()
    with open(listing, encoding="utf-8", newline="") as record:
        return {row[0] for row in csv.reader(record) if row and row[0].endswith((".py", ".so"))}


def module_names(files: set[str]) -> set[str]:
    """The outermost modules of `files`. A namespace is left out, as other packages may share it."""
    names = set()
    for file in files:
        parts = file.split("/")
        depth = 1
        while depth < len(parts) and "/".join([*parts[:depth], "__init__.py"]) not in files:
            depth += 1
        words = [part.partition(".")[0] for part in parts[:depth]]
        if all(word.isidentifier() and not word.startswith("__editable__") for word in words):
            names.add(".".join(words))
    return names


def source_folder(module: str, project: str) -> str | None:
    """The folder nearest to the top of `project` from which `module` can be imported."""
    path = module.replace(".", os.sep)
    folders = [project]
    for _ in range(MAX_SOURCE_DEPTH + 1):
        for folder in folders:
            start = os.path.join(folder, path)
            if os.path.isfile(f"{start}.py") or os.path.isfile(f"{start}/__init__.py"):
                return folder
        inner = []
        for folder in folders:
            for entry in os.scandir(folder):
                is_left_out = entry.name.startswith(".") or entry.name in NO_SOURCE_FOLDERS
                if entry.is_dir(follow_symlinks=False) and not is_left_out:
                    inner.append(entry.path)
        folders = sorted(inner)
    return None


def replace_installed_versions(packages: str, copy: Copy) -> None:
    """Has the copy's code imported in place of what `packages` has of the project."""
    for entry in os.listdir(packages):
        metadata = os.path.join(packages, entry)
        project = project_folder(metadata, copy) if entry.endswith(".dist-info") else None
        if project is None or not copy.borrows(metadata):
            continue
        files = installed_code(metadata)
        # A library in one of the project's folders cannot be imported from there if it is compiled.
        if project != copy.workdir and any(file.endswith(".so") for file in files):
            continue
        names = module_names(files)
        for name in sorted(names):
            folder = source_folder(name, project)
            if folder is not None and folder not in sys.path:
                sys.path.insert(sys.path.index(packages), folder)
        sys.meta_path.insert(0, OwnModuleFinder(names))


def redirect_editable_installs(copy: Copy) -> None:
    """Has the paths that lead to the code in the user's checkout lead to the copy's."""

    def redirect(path: str) -> str:
        is_installed = is_within(path, sys.prefix) or is_within(path, sys.base_prefix)
        if is_installed or holds_packages(path) or is_within(path, copy.scratch):
            return path
        return copy.counterpart(path) or path

    sys.path[:] = map(redirect, sys.path)
    for name, module in list(sys.modules.items()):
        # setuptools has such a module for a layout that no folder on the import path can give.
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):
            module.MAPPING.update({key: redirect(path) for key, path in module.MAPPING.items()})


def use_copys_code(copy: Copy) -> None:
    redirect_editable_installs(copy)
    for packages in list(sys.path):
        if holds_packages(packages) and os.path.isdir(packages):
            replace_installed_versions(packages, copy)

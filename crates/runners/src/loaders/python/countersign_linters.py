"""Knows the linters and type checkers that a run of a few tests can do without."""

from __future__ import annotations

import os
import sys

# These only read the project.
LINTERS = ("bandit", "flake8", "mypy", "pycodestyle", "pydocstyle", "pyflakes", "pylint", "pyright")
# These rewrite it, unless they are told to check it.
FORMATTERS = ("black", "isort")


def only_lints() -> bool:
    """Whether this process only judges the project's files."""
    arguments = getattr(sys, "argv", None) or [""]
    program = os.path.basename(arguments[0])
    if program == "-m":
        # The module's name is the last word before its own arguments. Python 3.9 does not keep it.
        words = getattr(sys, "orig_argv", None)
        program = words[-len(arguments)] if words else ""
    if program in FORMATTERS:
        return "--check" in arguments or "--check-only" in arguments
    return program in LINTERS and "--version" not in arguments

"""Makes an environment that tox or nox has built in the user's checkout usable in the copy.

The copy only borrows such an environment, through a link. It cannot be written, and with no network
it could not be built again. So the link is replaced with a mirror: an environment of the copy's own
whose packages are links to the user's.
"""

from __future__ import annotations

import os
from pathlib import Path

from countersign_copy import Copy
from countersign_session import PROBE

LOADER = os.path.join(PROBE, "lib")
COPY = Copy.read()
# A mirror has a link of this name to the user's environment.
ORIGINAL = ".countersign-original"
# What tox and pytest write in an environment each time that they run.
WRITTEN_ENTRIES = ("log", "tmp", "file.lock", ".pytest_cache")
# An environment's script names its interpreter within this many bytes.
SCRIPT_START_BYTES = 1024


def is_borrowed(environment: Path) -> bool:
    if COPY is None or not (environment / "bin").is_dir():
        return False
    return (environment / ORIGINAL).is_symlink() or COPY.borrows(str(environment))


def path_with_loader(own_path: str | None) -> str:
    """The `PYTHONPATH` for a command that has `own_path` for itself."""
    others = [folder for folder in (own_path or "").split(os.pathsep) if folder not in ("", LOADER)]
    return os.pathsep.join([LOADER, *others])


def link_entries(original: Path, mirror: Path, left_out: tuple[str, ...] = ()) -> None:
    """Links to each entry of `original` for which `mirror` has nothing of its own."""
    mirror.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir():
        if entry.name not in left_out and not os.path.lexists(mirror / entry.name):
            (mirror / entry.name).symlink_to(entry)


def mirror_programs(original: Path, mirror: Path) -> None:
    """Copies each script that would start the user's environment, and has it start the mirror."""
    (mirror / "bin").mkdir()
    for program in (original / "bin").iterdir():
        if program.is_symlink() or not program.is_file():
            continue
        with open(program, "rb") as file:
            start = file.read(SCRIPT_START_BYTES)
        own_programs = os.fsencode(original / "bin")
        if start.startswith(b"#!") and own_programs in start:
            text = program.read_bytes().replace(own_programs, os.fsencode(mirror / "bin"))
            (mirror / "bin" / program.name).write_bytes(text)
            (mirror / "bin" / program.name).chmod(0o755)
    link_entries(original / "bin", mirror / "bin")


def mirror_if_linked(environment: Path) -> None:
    """Replaces a link to one of the user's environments with a mirror of it."""
    if not environment.is_symlink() or not is_borrowed(environment):
        return
    original = environment.resolve()
    environment.unlink()
    environment.mkdir()
    (environment / ORIGINAL).symlink_to(original)
    if (original / "pyvenv.cfg").exists():
        mirror_programs(original, environment)
        for packages in original.glob("lib/*/site-packages"):
            own_packages = environment / packages.relative_to(original)
            link_entries(packages, own_packages)
            # This reaches a Python that ignores `PYTHONPATH` too, as `python -I` does.
            line = f"import sys; {LOADER!a} in sys.path or sys.path.insert(0, {LOADER!a})\n"
            (own_packages / "countersign.pth").write_text(line, encoding="ascii")
        if (original / "lib64").is_symlink():
            (environment / "lib64").symlink_to("lib")
    link_entries(original, environment, WRITTEN_ENTRIES)

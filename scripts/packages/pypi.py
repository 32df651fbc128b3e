"""Makes a wheel that holds the binary as a script, so that no Python runs when it starts."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.version import Version

from .platforms import Platform
from .project import LICENCES, README, Project

# On PyPI, `countersign` is another project's.
NAME = "countersign-bin"
# `uvx NAME` runs the program that is called as the package is.
ALIAS = '#!/bin/sh\nexec "$(dirname "$0")/countersign" "$@"\n'


def needed_glibc(binary: Path) -> str:
    """The newest version of glibc whose symbols the binary uses, as a wheel's tag has it."""
    listing = subprocess.check_output(["readelf", "--version-info", binary], text=True)
    newest = max(Version(each) for each in re.findall(r"GLIBC_(\d+\.\d+)", listing))
    return f"{newest.major}_{newest.minor}"


def metadata(project: Project, version: Version) -> str:
    lines = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {version}",
        f"Summary: {project.description}",
        f"License-Expression: {project.license}",
        *(f"License-File: {licence.name}" for licence in LICENCES),
        "Description-Content-Type: text/markdown",
    ]
    if project.repository:
        lines.append(f"Project-URL: Source, {project.repository}")
    return "\n".join([*lines, "", README.read_text()])


def pack(project: Project, platform: Platform, prefix: Path, out: Path) -> None:
    """Makes the wheel of the archive that is unpacked in `prefix`, in the folder `out`."""
    version = Version(project.version)
    stem = f"{NAME.replace('-', '_')}-{version}"
    tag = platform.wheel_tag
    if platform.is_linux:
        tag = tag.format(glibc=needed_glibc(prefix / "bin/countersign"))

    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, f"{stem}.data")
        shutil.copytree(prefix / "bin", data / "scripts")
        shutil.copytree(prefix / "share", data / "data/share")
        (data / "scripts" / NAME).write_text(ALIAS)
        (data / "scripts" / NAME).chmod(0o755)

        info = Path(scratch, f"{stem}.dist-info")
        (info / "licenses").mkdir(parents=True)
        for licence in LICENCES:
            shutil.copy(licence, info / "licenses")
        (info / "METADATA").write_text(metadata(project, version))
        (info / "WHEEL").write_text(
            "Wheel-Version: 1.0\nGenerator: countersign\nRoot-Is-Purelib: false\n"
            f"Tag: py3-none-{tag}\n"
        )
        subprocess.run([sys.executable, "-m", "wheel", "pack", "-d", out, scratch], check=True)

"""Makes a package for each platform's binary, and `countersign`, which depends on them all.

npm installs only the optional dependency that fits the machine, so no install script is needed.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from .platforms import Platform
from .project import LICENCES, README, Project

LAUNCHER = Path(__file__).with_name("npm-launcher.sh")


def binary_package(platform: Platform) -> str:
    return f"countersign-{platform.npm_os}-{platform.npm_cpu}"


def pack_binary(project: Project, platform: Platform, prefix: Path, out: Path) -> None:
    """Makes the package of the archive that is unpacked in `prefix`, in the folder `out`."""
    fields: dict[str, object] = {"os": [platform.npm_os], "cpu": [platform.npm_cpu]}
    if platform.is_linux:
        fields["libc"] = ["glibc"]
    pack(project, binary_package(platform), fields, prefix / "bin/countersign", out)


def pack_launcher(project: Project, platforms: list[Platform], out: Path) -> None:
    fields: dict[str, object] = {
        "bin": {"countersign": "bin/countersign"},
        "os": sorted({platform.npm_os for platform in platforms}),
        "optionalDependencies": {binary_package(each): project.version for each in platforms},
    }
    pack(project, "countersign", fields, LAUNCHER, out)


def pack(project: Project, name: str, fields: dict[str, object], program: Path, out: Path) -> None:
    manifest = {
        "name": name,
        "version": project.version,
        "description": project.description,
        "license": project.license,
        **fields,
    }
    if project.repository:
        manifest["repository"] = {"type": "git", "url": f"git+{project.repository}.git"}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        (folder / "bin").mkdir()
        shutil.copy(program, folder / "bin/countersign")
        (folder / "bin/countersign").chmod(0o755)
        for file in [README, *LICENCES]:
            shutil.copy(file, folder)
        options = ["--loglevel=error", "--no-update-notifier", f"--pack-destination={out}"]
        subprocess.run(["npm", "pack", *options], cwd=folder, check=True)

"""`scripts/package` on every platform's archive, with the shell standing in for the binary."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest
import tomllib

from packages.platforms import PLATFORMS
from packages.project import ROOT


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    prefix, folder = tmp_path_factory.mktemp("prefix"), tmp_path_factory.mktemp("release")
    (prefix / "bin").mkdir()
    (prefix / "share").mkdir()
    shutil.copy("/bin/sh", prefix / "bin/countersign")
    for platform in PLATFORMS:
        subprocess.run(["tar", "-czf", folder / platform.archive, "-C", prefix, "."], check=True)
    subprocess.run([sys.executable, ROOT / "scripts/package", folder], check=True)
    return folder


@pytest.fixture
def sh(release, site, tmp_path):
    """Runs a script as a user whose npm registry has the release's packages."""
    folder, address = site
    for package in release.glob("*.tgz"):
        shutil.copy(package, folder)
        with tarfile.open(package) as archive:
            manifest = json.load(archive.extractfile("package/package.json"))
        name, version = manifest["name"], manifest["version"]
        versions = {version: {**manifest, "dist": {"tarball": f"{address}/{package.name}"}}}
        page = {"name": name, "dist-tags": {"latest": version}, "versions": versions}
        (folder / name).write_text(json.dumps(page))
    home = tmp_path / "a home"
    home.mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "npm_config_registry": address}
    env |= {"npm_config_audit": "false", "npm_config_update_notifier": "false"}
    return lambda script: subprocess.run(
        ["sh", "-ec", script], cwd=home, env=env, capture_output=True, text=True
    )


def test_every_file_has_its_checksum(release):
    check = ["sha256sum", "--check", "--strict", "SHA256SUMS"]
    checked = subprocess.check_output(check, cwd=release, text=True).splitlines()
    assert len(checked) == 3 * len(PLATFORMS) + 1 == len(list(release.iterdir())) - 1


def test_npx_gets_only_this_machines_binary_and_passes_everything_on(sh):
    script = """'cat; echo "$0"; exit 3'"""
    done = sh(f"echo input | npx --yes -- countersign -c {script} 'two $words'")
    assert (done.stdout, done.returncode) == ("input\ntwo $words\n", 3), done.stderr
    assert len(sh("ls .npm/_npx/*/node_modules").stdout.split()) == 2


def test_the_binary_takes_the_launchers_place_and_so_gets_its_signals(sh):
    done = sh("""npm install --silent --global --prefix "$HOME" countersign
        nohup bin/countersign -c 'kill -HUP $$; echo $$' & wait $!; echo $!""")
    inner, outer = done.stdout.split()
    assert inner == outer


def test_a_missing_binary_is_explained(sh):
    done = sh("npm install --silent --omit=optional countersign; node_modules/.bin/countersign")
    assert done.returncode == 2 and "without --omit=optional" in done.stderr


def test_binstall_looks_for_the_archives_that_are_released():
    manifest = tomllib.loads((ROOT / "crates/countersign/Cargo.toml").read_text())
    overrides = manifest["package"]["metadata"]["binstall"]["overrides"]
    named = [override["pkg-url"].rsplit("/", 1)[1] for override in overrides.values()]
    assert named == [platform.archive for platform in PLATFORMS]

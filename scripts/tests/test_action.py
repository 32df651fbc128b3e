"""The steps of the GitHub action that come before the check, on a machine of stand-in programs."""

import os
import shutil
import subprocess

import pytest

from packages.project import ROOT, Project

TAG = f"v{Project.read(None).version}"
ARCHIVE = f"countersign-{os.uname().sysname}-{os.uname().machine}.tar.gz"
REAL_PROGRAMS = "bash cat chmod cp curl cut dirname git grep gzip mkdir mktemp readlink rm sed "
REAL_PROGRAMS += "sha256sum tail tar touch true uname"


class Runner:
    """Has on its PATH only harmless programs, and stand-ins that record their calls."""

    def __init__(self, home):
        self.home = home
        self.bin = home / "bin"
        self.bin.mkdir()
        for name in REAL_PROGRAMS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        (home / "calls").touch()

    def stand_in(self, name, script="", folder=None):
        program = (folder or self.bin) / name
        program.write_text(f'#!/bin/sh\necho "{name} $*" >> ~/calls\n{script}\n')
        program.chmod(0o755)

    def sh(self, script, **variables):
        env = {"PATH": str(self.bin), "HOME": str(self.home), **variables}
        command = ["bash", "-ec", script]
        return subprocess.run(command, cwd=self.home, env=env, capture_output=True, text=True)

    def called(self, words):
        return words in (self.home / "calls").read_text()


class Release:
    """The repository `o/r`, with a released commit, a later one on `main`, and the archive."""

    def __init__(self, runner, folder, address):
        self.runner, self.address = runner, address
        self.files = folder / "o/r/releases/download" / TAG
        self.files.mkdir(parents=True)
        done = runner.sh(f"""
            git config --global user.name Test; git config --global user.email test@localhost
            git init -q -b main source; cd source; git commit -q --allow-empty -m Released
            git tag -a -m Release {TAG}; git tag v0; git commit -q --allow-empty -m Later
            git update-server-info; cp -R .git/. {folder}/o/r; git rev-parse HEAD~ HEAD""")
        self.commit, self.later_commit = done.stdout.split()
        self.publish("echo released")
        runner.stand_in("cargo")

    def publish(self, script):
        (self.files / "bin").mkdir(exist_ok=True)
        self.runner.stand_in("countersign", script, self.files / "bin")
        self.runner.sh(f"cd {self.files}; tar -czf {ARCHIVE} bin; sha256sum {ARCHIVE} > SHA256SUMS")

    def install(self, ref=TAG):
        variables = {"GITHUB_SERVER_URL": self.address, "ACTION_REPOSITORY": "o/r"}
        return self.runner.sh(f"bash {ROOT}/action/install.sh ~/it", ACTION_REF=ref, **variables)


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def release(runner, site):
    return Release(runner, *site)


def test_each_name_of_the_released_commit_gets_the_released_binary(runner, release):
    for ref in (TAG, "v0", release.commit):
        assert release.install(ref).returncode == 0
        assert runner.sh("it/bin/countersign; rm -r it").stdout == "released\n"
    assert not runner.called("cargo")


def test_other_commits_are_built(runner, release):
    for ref in ("main", release.later_commit, ""):
        assert "is no release" in release.install(ref).stdout
    assert runner.called("cargo install --locked") and not runner.called("countersign --version")


@pytest.mark.parametrize(
    "damage", [f"echo more >> {ARCHIVE}", ": > SHA256SUMS", "rm SHA256SUMS"], ids=str
)
def test_an_archive_that_cannot_be_verified_fails_the_job(runner, release, damage):
    runner.sh(f"cd {release.files}; {damage}")
    done = release.install()
    assert done.returncode == 1 and "::error" in done.stdout and "checksum" in done.stdout
    assert not (runner.home / "it").exists() and not runner.called("cargo")


def test_a_binary_that_does_not_run_here_is_built(runner, release):
    release.publish("exit 127")
    assert "does not run here" in release.install().stdout
    assert runner.called("cargo install --locked")


def test_with_no_archive_and_no_rust_the_error_names_the_ways_on(runner, release):
    (release.files / ARCHIVE).unlink()
    (runner.bin / "cargo").unlink()
    done = release.install()
    assert done.returncode == 1 and "takes Rust" in done.stdout and "'binary'" in done.stdout


def prepare_sandbox(runner, user, bwrap, **variables):
    """Runs the step as `user`, on an Ubuntu whose bubblewrap, once installed, runs `bwrap`."""
    runner.stand_in("id", f"echo {user}")
    runner.stand_in("sysctl", "echo 1")
    runner.stand_in("apparmor_parser", "cat > ~/profile")
    runner.stand_in("bwrap", bwrap, runner.home)
    runner.stand_in("apt-get", '[ "$1" = update ] || cp ~/bwrap ~/bin')
    done = runner.sh(f"bash {ROOT}/action/sandbox.sh", **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_on_ubuntu_bubblewrap_is_installed_and_allowed_once(runner):
    runner.stand_in("sudo", 'shift; exec "$@"')
    allowed = "grep -q userns, ~/profile && grep -q /bin/bwrap ~/profile"
    assert prepare_sandbox(runner, 1001, allowed) == ""
    assert runner.called("sudo -n apt-get install") and runner.called("sudo -n apparmor_parser")

    (runner.home / "calls").write_text("")
    assert prepare_sandbox(runner, 1001, allowed) == ""
    assert not runner.called("sudo")


def test_root_needs_no_sudo_and_apparmor_is_left_alone_if_it_does_not_interfere(runner):
    assert prepare_sandbox(runner, 0, "true") == ""
    assert runner.called("apt-get install") and not runner.called("apparmor_parser")


def test_a_container_that_denies_namespaces_is_told_the_remedy(runner):
    printed = prepare_sandbox(runner, 0, "false")
    assert printed.startswith("::warning") and "options: --privileged" in printed


def test_a_user_without_sudo_is_warned(runner):
    assert "neither root nor sudo" in prepare_sandbox(runner, 1001, "true")
    assert not runner.called("apt-get")


def test_a_static_check_needs_no_sandbox(runner):
    assert prepare_sandbox(runner, 0, "false", INPUT_ARGS="--static\n--allow-flags") == ""
    assert not runner.called("apt-get")

"""Has tox use the environments of the user's checkout, and hand the loader on to its commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from countersign_environments import command_variables, is_borrowed

STARTS_RUNNERS = True
# What tox and pytest write in an environment each time that they run.
WRITTEN_ENTRIES = ("log", "tmp", "file.lock", ".pytest_cache")


def make_writable(work_folder: Path) -> None:
    """Replaces each link to an environment with a folder of links to its entries."""
    for environment in list(work_folder.glob("*")):
        if not environment.is_symlink():
            continue
        original = environment.resolve()
        if environment.name == ".tmp":
            environment.unlink()
        elif is_borrowed(environment):
            environment.unlink()
            environment.mkdir()
            for entry in original.iterdir():
                if entry.name not in WRITTEN_ENTRIES:
                    (environment / entry.name).symlink_to(entry)


def attach(api: Any) -> None:
    register_config = api.ToxEnv.register_config
    setup = api.ToxEnv.setup
    own_variables = api.ToxEnv.environment_variables.fget

    # tox finds no interpreter for an environment that it cannot write, and looks for one early.
    def register_and_prepare(env: Any) -> None:
        register_config(env)
        make_writable(env.core["work_dir"])

    def set_up_unless_borrowed(env: Any) -> None:
        if not is_borrowed(env.env_dir):
            setup(env)
            return
        env._platform_check()
        for folder in (env.env_tmp_dir, env.env_log_dir):
            folder.mkdir(parents=True, exist_ok=True)
        env._paths = [env.env_dir / "bin"]

    def variables(env: Any) -> dict[str, str]:
        own: dict[str, str] = own_variables(env)
        own.update(command_variables(own.get("PYTHONPATH"), env.env_dir, env.core["tox_root"]))
        return own

    api.ToxEnv.register_config = register_and_prepare
    api.ToxEnv.setup = set_up_unless_borrowed
    api.ToxEnv.environment_variables = property(variables)

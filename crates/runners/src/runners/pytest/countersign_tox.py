"""Has tox use the environments of the user's checkout, and hand the loader on to its commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from countersign_environments import COPY, is_borrowed, mirror_if_linked, path_with_loader

STARTS_RUNNERS = True


def make_writable(work_folder: Path) -> None:
    for environment in list(work_folder.glob("*")):
        mirror_if_linked(environment)
    temporary = work_folder / ".tmp"
    if COPY is not None and temporary.is_symlink():
        temporary.unlink()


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
        own["PYTHONPATH"] = path_with_loader(own.get("PYTHONPATH"))
        return own

    api.ToxEnv.register_config = register_and_prepare
    api.ToxEnv.setup = set_up_unless_borrowed
    api.ToxEnv.environment_variables = property(variables)

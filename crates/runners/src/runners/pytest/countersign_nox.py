"""Has nox use the environments of the user's checkout, and hand the loader on to its commands."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from countersign_environments import is_borrowed, mirror_if_linked, path_with_loader

STARTS_RUNNERS = True
# The methods of a session that `nox --no-install` leaves out.
INSTALLERS = ("install", "conda_install", "run_install", "run_always")


def environment_of(session: Any) -> Path | None:
    """The folder of the session's environment, if it has one."""
    location = getattr(session.virtualenv, "location", None)
    return Path(location) if location else None


def keep_borrowed_environments(kind: Any) -> None:
    create = kind.create

    def create_unless_borrowed(environment: Any) -> Any:
        mirror_if_linked(Path(environment.location))
        return False if is_borrowed(Path(environment.location)) else create(environment)

    kind.create = create_unless_borrowed


def skip_if_borrowed(session_class: Any, method: str) -> None:
    install = getattr(session_class, method)

    def install_unless_borrowed(session: Any, *args: Any, **keys: Any) -> Any:
        environment = environment_of(session)
        if environment is not None and is_borrowed(environment):
            return None
        return install(session, *args, **keys)

    setattr(session_class, method, install_unless_borrowed)


def attach(sessions: Any) -> None:
    keep_borrowed_environments(sessions.VirtualEnv)
    keep_borrowed_environments(sessions.CondaEnv)
    for method in INSTALLERS:
        if hasattr(sessions.Session, method):
            skip_if_borrowed(sessions.Session, method)
    run = sessions.Session.run

    def run_with_loader(session: Any, *args: Any, env: Any = None, **keys: Any) -> Any:
        own_path = {**os.environ, **session.env, **(env or {})}.get("PYTHONPATH")
        env = {**(env or {}), "PYTHONPATH": path_with_loader(own_path)}
        return run(session, *args, env=env, **keys)

    sessions.Session.run = run_with_loader

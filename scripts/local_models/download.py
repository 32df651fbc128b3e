"""Downloads that show progress, resume after a break and are checked at the end."""

from __future__ import annotations

import hashlib
import http.client
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from .catalog import Blob

CHUNK = 1 << 20
# Connections in a row that may break without adding a byte.
FRUITLESS_TRIES = 5


class SetupError(Exception):
    """Something the user can fix; the message says how."""


def gigabytes(size: int) -> str:
    return f"{size / 1e9:.2f} GB"


def fetch(url: str, target: Path, expect: Blob | None = None, pause: float = 2.0) -> Path:
    """Download `url` to `target`, going on from `target.part` if that exists."""
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    part = target.with_name(target.name + ".part")
    if expect is None:
        # Without a checksum nothing could show that two halves belong together.
        part.unlink(missing_ok=True)
    part.touch()
    fruitless = 0
    while expect is None or part.stat().st_size < expect.size:
        before = part.stat().st_size
        try:
            _transfer(url, part, resume=expect is not None)
            break
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code in (401, 403, 404):
                raise SetupError(f"{url} answered {error.code} {error.reason}.") from error
            gained = expect is not None and part.stat().st_size > before
            fruitless = 0 if gained else fruitless + 1
            if fruitless >= FRUITLESS_TRIES:
                raise SetupError(
                    f"Downloading {url} keeps failing ({error}). Check the network and the free "
                    "disk space, then run this again: it resumes where it stopped."
                ) from error
            print(f"\n  {target.name}: {error}; resuming", file=sys.stderr)
            time.sleep(pause)
    if expect is not None and _sha256(part) != expect.sha256:
        part.unlink()
        raise SetupError(f"{url} does not have the pinned checksum. It was deleted; try again.")
    part.rename(target)
    return target


def _transfer(url: str, part: Path, resume: bool) -> None:
    have = part.stat().st_size if resume else 0
    headers = {"Range": f"bytes={have}-"} if have else {}
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=180) as reply:
        if reply.status != 206:
            have = 0
        total = have + int(reply.headers.get("Content-Length") or 0)
        progress = _Progress(part.stem, total)
        with part.open("ab" if have else "wb") as file:
            while chunk := reply.read(CHUNK):
                file.write(chunk)
                have += len(chunk)
                progress.show(have)
    if have < total:
        raise ConnectionError(f"the connection ended after {have} of {total} bytes")


class _Progress:
    """One line that rewrites itself on a terminal; a line for each tenth elsewhere."""

    def __init__(self, name: str, total: int) -> None:
        self.name, self.total, self.shown = name, total, -1
        self.live = sys.stderr.isatty()

    def show(self, have: int) -> None:
        if self.total < 10 * CHUNK:
            return
        percent = have * 100 // self.total
        step = percent if self.live else percent // 10
        if step != self.shown:
            self.shown = step
            end = "\r" if self.live and have < self.total else "\n"
            line = f"  {self.name}: {percent:3}% of {gigabytes(self.total)}"
            print(line, end=end, file=sys.stderr, flush=True)


def _sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()

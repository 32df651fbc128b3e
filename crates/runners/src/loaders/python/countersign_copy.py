"""Where the copy is in which the tests run, and what it only borrows from the user."""

from __future__ import annotations

import os

# `loaders/python_copy.rs` writes this file.
DESCRIPTION = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "copy")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


class Copy:
    def __init__(self, fields: list[str]) -> None:
        self.package_name, self.top, self.workdir, self.scratch, self.lender = fields[:5]
        # One working tree may lie in another, so the innermost comes first.
        self.checkouts = sorted(fields[5:], key=len, reverse=True)

    @staticmethod
    def read() -> Copy | None:
        """There is no copy if the tests run in the user's own checkout."""
        if not os.path.exists(DESCRIPTION):
            return None
        with open(DESCRIPTION, "rb") as file:
            return Copy(os.fsdecode(file.read()).split("\0"))

    def borrows(self, path: str) -> bool:
        """Whether `path` leads to something that was not made in this copy."""
        real = os.path.realpath(path)
        if is_within(self.lender, self.scratch) and is_within(real, self.lender):
            return True
        own_folders = (os.path.realpath(self.top), os.path.realpath(self.scratch))
        return not any(is_within(real, folder) for folder in own_folders)

    def counterpart(self, path: str) -> str | None:
        """The place in the copy for a path in the copy itself or in one of the user's checkouts."""
        for checkout in self.checkouts:
            if is_within(path, checkout) and not is_within(path, self.scratch):
                return self.top + path[len(checkout) :]
        return path if is_within(path, self.top) else None

"""What every package says about the project. Cargo's manifests are the source."""

from dataclasses import dataclass
from pathlib import Path

import tomllib

ROOT = Path(__file__).resolve().parents[2]
LICENCES = sorted(ROOT.glob("LICENSE-*"))
README = Path(__file__).with_name("README.md")


@dataclass(frozen=True)
class Project:
    version: str
    description: str
    license: str
    repository: str | None

    @staticmethod
    def read(repository: str | None) -> "Project":
        shared = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]
        own = tomllib.loads((ROOT / "crates/countersign/Cargo.toml").read_text())["package"]
        return Project(shared["version"], own["description"], shared["license"], repository)

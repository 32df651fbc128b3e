import json

import pytest
import tomllib
from jsonschema import Draft7Validator

from local_models.bench import REPOSITORY

FILES = {
    "task": ["examples/*/countersign.toml"],
    "team": [f"examples/team/{it}.toml" for it in ("parallel", "sequential", "alternatives")],
    "campaign": ["examples/campaign/*.toml"],
    "graph": ["crates/*/src/*/default.json", "crates/*/src/*/graph.json"],
}


def validator(name):
    return Draft7Validator(json.loads((REPOSITORY / "schemas" / f"{name}.json").read_text()))


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("schemas/*.json")), ids=lambda it: it.stem)
def test_each_is_a_schema(path):
    Draft7Validator.check_schema(json.loads(path.read_text()))
    assert not validator(path.stem).is_valid([])


@pytest.mark.parametrize("name", FILES)
def test_our_own_files_fit_and_an_unknown_key_does_not(name):
    paths = [path for pattern in FILES[name] for path in REPOSITORY.glob(pattern)]
    assert paths
    for path in paths:
        value = (json if path.suffix == ".json" else tomllib).loads(path.read_text())
        validator(name).validate(value)
        assert not validator(name).is_valid({**value, "protcet": []})


def test_a_command_is_a_string_or_an_array():
    for command, fits in [("make test", True), (["make"], True), (1, False)]:
        model = {"id": "w", "adapter": {"kind": "command", "argv": command}}
        assert validator("registry").is_valid({"models": [model]}) == fits
        assert validator("task").is_valid({"test": command}) == fits

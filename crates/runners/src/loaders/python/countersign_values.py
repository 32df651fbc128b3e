"""Turns Python values into the JSON of `calls/value.rs`, and back."""

from __future__ import annotations

import base64
import collections
import datetime
import decimal
import importlib
import json
import math
import pathlib
import pickle
import re
from typing import Any

MAX_DEPTH = 10
MAX_PARTS = 3000
COLLECTIONS: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": collections.deque,
}
MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "Counter": collections.Counter,
    "OrderedDict": collections.OrderedDict,
}
# A class that defines one of these is more than its fields.
CUSTOM_CREATION = ("__new__", "__reduce__", "__reduce_ex__", "__getattr__")


class TooLarge(Exception):
    """The value has too many parts, or holds itself."""


def describe(value: object) -> str:
    """The value as a person would write it, with no address in it."""
    cls: Any = type(value)
    try:
        if cls.__repr__ is object.__repr__ and is_plain_instance(value):
            fields = ", ".join(f"{name}={field!r}" for name, field in fields_of(value))
            text = f"{cls.__name__}({fields})"
        else:
            text = repr(value)
    except Exception:
        text = cls.__name__
    return re.sub(r" at 0x[0-9a-f]+", "", text)[:2000]


def is_plain_instance(value: object) -> bool:
    """Whether the value is an object that can be made again from its fields."""
    classes = type(value).__mro__[:-1]
    if not classes or "<locals>" in classes[0].__qualname__:
        return False
    return not any(name in vars(cls) for cls in classes for name in CUSTOM_CREATION)


def fields_of(value: object) -> list[tuple[str, object]]:
    fields = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        slots = vars(cls).get("__slots__", ())
        for name in [slots] if isinstance(slots, str) else slots:
            if not name.startswith("__") and hasattr(value, name):
                fields[name] = getattr(value, name)
    return list(fields.items())


def pickled(value: object) -> str | None:
    try:
        data = pickle.dumps(value)
    except Exception:
        return None
    return base64.b64encode(data).decode() if len(data) < 20_000 else None


def wrapped(value: Any) -> dict[str, object] | None:
    """The form of a value that is a number or a string at heart, and can be altered as one."""
    cls = type(value)
    if cls is bytes:
        return {"kind": "bytes", "value": value.decode("latin-1")}
    if isinstance(value, pathlib.PurePath):
        return {"kind": "path", "value": str(value)}
    if cls is decimal.Decimal and value.is_finite() and len(value.as_tuple().digits) < 18:
        exponent = value.as_tuple().exponent
        return {"kind": "decimal", "value": int(value.scaleb(-exponent)), "rest": str(exponent)}
    if cls is datetime.date:
        return {"kind": "date", "value": value.toordinal()}
    if cls is datetime.datetime:
        return {"kind": "date", "value": value.toordinal(), "rest": pickled(value.timetz())}
    if cls is datetime.timedelta and not value.microseconds:
        return {"kind": "seconds", "value": int(value.total_seconds())}
    return None


def unwrapped(kind: str, value: Any, rest: str | None) -> object:
    if kind == "bytes":
        return value.encode("latin-1")
    if kind == "path":
        return pathlib.Path(value)
    if kind == "decimal":
        return decimal.Decimal(value).scaleb(int(rest or 0))
    if kind == "seconds":
        return datetime.timedelta(seconds=value)
    date = datetime.date.fromordinal(value)
    return datetime.datetime.combine(date, pickle.loads(base64.b64decode(rest))) if rest else date


class Encoder:
    def __init__(self) -> None:
        self.parts = 0

    def encode(self, value: Any, depth: int = 0) -> object:
        self.parts += 1
        if self.parts > MAX_PARTS or depth > MAX_DEPTH:
            raise TooLarge
        cls = type(value)
        if cls is str and len(value) > 20_000:
            raise TooLarge
        is_number = (cls is int and abs(value) < 2**62) or (cls is float and math.isfinite(value))
        if value is None or cls in (bool, str) or is_number:
            return value
        depth += 1
        if cls is list:
            return [self.encode(item, depth) for item in value]
        if cls in COLLECTIONS.values():
            items = [self.encode(item, depth) for item in value]
            if isinstance(value, (set, frozenset)):
                items.sort(key=json.dumps)
            return {"kind": cls.__name__, "items": items}
        if cls in MAPPINGS.values() or cls is collections.defaultdict:
            entries = [[self.encode(part, depth) for part in entry] for entry in value.items()]
            return {"kind": cls.__name__, "entries": entries}
        is_named_tuple = isinstance(value, tuple) and hasattr(cls, "_fields")
        if is_named_tuple or (wrapped(value) is None and is_plain_instance(value)):
            own = value._asdict().items() if is_named_tuple else fields_of(value)
            fields = [[name, self.encode(field, depth)] for name, field in own]
            return {"class": f"{cls.__module__}:{cls.__qualname__}", "fields": fields}
        return wrapped(value) or {"text": describe(value), "data": pickled(value)}


def encode(value: object) -> object:
    """Raises `TooLarge` if the value cannot be written down."""
    return Encoder().encode(value)


def decode(form: Any) -> Any:
    if isinstance(form, list):
        return [decode(item) for item in form]
    if not isinstance(form, dict):
        return form
    if "items" in form:
        return COLLECTIONS[form["kind"]](decode(form["items"]))
    if "entries" in form:
        return MAPPINGS.get(form["kind"], dict)(dict(decode(form["entries"])))
    if "fields" in form:
        return decode_instance(form["class"], dict(decode(form["fields"])))
    if "value" in form:
        return unwrapped(form["kind"], form["value"], form.get("rest"))
    return pickle.loads(base64.b64decode(form["data"]))


def decode_instance(class_name: str, fields: dict[str, object]) -> object:
    module, _, qualified_name = class_name.partition(":")
    cls: Any = importlib.import_module(module)
    for name in qualified_name.split("."):
        cls = getattr(cls, name)
    if issubclass(cls, tuple):
        return cls(**fields)
    instance = object.__new__(cls)
    for name, field in fields.items():
        object.__setattr__(instance, name, field)
    return instance

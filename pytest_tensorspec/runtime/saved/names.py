"""File names that consist of fields, such as `step=0___rank=0___dump_index=7___name=layers.3.out`."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

Fields = tuple[tuple[str, str], ...]
"""Keys and values, in one order whatever the file's. `name` and `dump_index` are not among them."""
STEP, RANK = "step", "rank"
_KEY = r"[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*"
_SEPARATOR = re.compile(f"___(?={_KEY}=)")
"""A value may hold underscores too, so they separate only in front of a key."""
_OLDER_STEP = "forward_pass_id"


class FileName(NamedTuple):
    name: str
    fields: Fields
    dump_index: int | None


def parse_file_name(stem: str) -> FileName | None:
    """None for an ordinary name: one with no field `name`, or with a key twice."""
    parts = [part.partition("=") for part in _SEPARATOR.split(stem)]
    values = {key: value for key, equals, value in parts if equals}
    if "name" not in values or len(values) != len(parts):
        return None
    if _OLDER_STEP in values and STEP not in values:
        values[STEP] = values.pop(_OLDER_STEP)
    name = values.pop("name")
    dump_index = int(values.pop("dump_index")) if values.get("dump_index", "").isdecimal() else None
    keys = sorted(values, key=lambda key: (key != STEP, key != RANK, key))
    return FileName(name, tuple((sys.intern(key), sys.intern(values[key])) for key in keys), dump_index)


def natural(text: str) -> str:
    """A key for sorting that puts `layers.3` before `layers.10`: each number stands behind its length."""
    return re.sub(r"0*([0-9]+)", lambda number: f"{len(number[1]):03}{number[1]}", text)

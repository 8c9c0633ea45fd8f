"""Reads the TOML that users write, and checks its keys and their types."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.text_file import read_text
from pytest_tensorspec.cases.tokens import describe

Types = type | tuple[type, ...]
_WORDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a table",
}


class ConfigError(TensorspecError):
    """A fault in an option, in pyproject.toml, or in a file that they name."""


def load_toml(path: Path) -> dict[str, Any]:
    try:
        text = read_text(path)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}{_lookalike(text, str(error))}") from None


def _lookalike(text: str, message: str) -> str:
    """Name a character in the faulty line that only looks like ASCII."""
    position = re.search(r"\(at line (\d+), column \d+\)$", message)
    if not position:
        return ""
    line = text.split("\n")[int(position[1]) - 1]
    for character in line:
        if not character.isascii() and "instead" in describe(character):
            return f"; the line holds {describe(character)}"
    return ""


def check_table(table: Any, keys: Mapping[str, Types], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ConfigError(f"{where} must be a table, not {table!r}")
    for key, value in table.items():
        if key not in keys:
            raise ConfigError(f"{where}: {unknown('key', key, keys)}")
        wanted = keys[key]
        types = wanted if isinstance(wanted, tuple) else (wanted,)
        if type(value) not in types:
            raise ConfigError(
                f"{where}: {key} must be {' or '.join(_WORDS[each] for each in types)}, not {value!r}"
            )
    return table


def strings(value: Any, where: str) -> tuple[str, ...]:
    """One string or a list of them."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ConfigError(f"{where} must hold strings, not {value!r}")
    return tuple(items)

"""The values that exploring tries for an op's options."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from pytest_tensorspec.cases.toml_tables import load_toml


@cache
def shared_choices() -> dict[str, Any]:
    return load_toml(Path(__file__).with_name("choices.toml"))


def choices_for(family: str, entry: str) -> dict[str, list[Any]]:
    """By parameter. An empty list is for an option that must stay as the case has it."""
    tables = shared_choices()
    fixed: dict[str, list[Any]] = {name: [] for name in tables["fixed"]["parameters"]}
    return tables["parameters"] | fixed | tables["ops"].get(family, {}) | tables["ops"].get(entry, {})

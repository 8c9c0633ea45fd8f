"""Reads the YAML file of `--accuracy_manual_threshold_config` as threshold rules."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

import yaml

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.names import op_name

_KEY = "manual_threshold_config"


def manual_rules(path: Path) -> list[str]:
    """An API that the file names gets its `[atol, rtol]`, and every other must give equal values."""
    try:
        tables = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise TensorspecError(f"cannot read {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise TensorspecError(f"{path} is not YAML: {error}") from None
    if not (isinstance(tables, dict) and _KEY in tables and isinstance(tables[_KEY] or {}, dict)):
        raise TensorspecError(
            f"{path} needs the key {_KEY}, with lines such as `paddle.exp: [0, 1e-6]` under it"
        )
    rules = [_rule(str(api), limits, path) for api, limits in (tables[_KEY] or {}).items()]
    return [*rules, "allclose(atol=0.0, rtol=0.0)"]


def _rule(api: str, limits: Any, path: Path) -> str:
    try:  # To YAML, 1e-6 is text.
        numbers = [float(str(each)) for each in limits] if isinstance(limits, list) else []
    except ValueError:
        numbers = []
    if len(numbers) != 2 or not all(0 <= each < math.inf for each in numbers):
        raise TensorspecError(f"{path}: {api} takes [atol, rtol], two numbers from 0, not {limits!r}")
    return f"{re.escape(op_name(api))}/.*: allclose(atol={numbers[0]}, rtol={numbers[1]})"

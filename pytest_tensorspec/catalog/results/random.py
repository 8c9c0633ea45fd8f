"""The shapes of random samples."""

from __future__ import annotations

from typing import Any

from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast,
    lengths,
)


def normal(mean: Any, std: Any, shape: Any) -> Shape:
    return broadcast(mean, std) if shape is None or specs_in((mean, std)) else lengths(shape)

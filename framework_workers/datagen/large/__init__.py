"""Makes a large tensor in blocks, each of which depends only on the spec, the key and its place."""

from __future__ import annotations

from framework_workers.datagen.at_once import FIXED_KEY
from framework_workers.datagen.constraints import IN_ORDER
from framework_workers.datagen.large.blocks import Source
from framework_workers.datagen.large.elements import elements
from framework_workers.spec import TensorSpec


def can_stream(spec: TensorSpec) -> bool:
    given = spec.constraints.given()
    return not any(each.stat in given for each in IN_ORDER)


def streamed(spec: TensorSpec, key: str) -> Source:
    return elements(spec, FIXED_KEY if "fixed" in spec.constraints.given() else key)

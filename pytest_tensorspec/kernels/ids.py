"""What a tensor spec is called in the id of a parametrized test."""

from __future__ import annotations

import zlib
from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves


def parameter_id(value: Any) -> str | None:
    """For a spec, or a list or tuple of specs. Other values are left to pytest."""
    items = value if type(value) in (list, tuple) else [value]
    # Looking at one item first spares a long list of numbers from being gone through.
    if not items or type(items[0]) not in (TensorSpec, list, tuple):
        return None
    specs = leaves(value)
    return (
        "-".join(map(_spec_id, specs)) if specs and all(type(each) is TensorSpec for each in specs) else None
    )


def _spec_id(spec: TensorSpec) -> str:
    """As in `float32:8x64:positive:grad`. `-k` can match each part, and no shell needs it quoted."""
    parts = [spec.dtype.name, _lengths(spec.shape) or "scalar"]
    parts += [
        name if value is True else f"{name}={value}" for name, value in spec.constraints.given().items()
    ]
    if spec.elements is not None:
        is_one = len(spec.elements) == 1
        parts.append(
            f"values={spec.elements[0] if is_one else format(zlib.crc32(repr(spec.elements).encode()), '08x')}"
        )
    parts += ["noncontiguous"] if not spec.is_contiguous else []
    parts += [f"strides={_lengths(spec.strides)}"] if spec.strides else []
    parts += [f"offset={spec.offset}"] if spec.offset else []
    return ":".join([*parts, "grad"] if spec.need_grad else parts)


def _lengths(lengths: tuple[int, ...]) -> str:
    return "x".join(map(str, lengths))

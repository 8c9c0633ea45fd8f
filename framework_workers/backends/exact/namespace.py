"""The oracle's functions under numpy's names: the `xp` of formulas and of definitions."""

from __future__ import annotations

import operator
from types import SimpleNamespace
from typing import Any

from framework_workers.backends.exact import arrays, matrices, pointwise, reductions, structure, tape
from framework_workers.spec import DTYPES, DType, Unsupported
from framework_workers.spec.dtypes import BOOL, joined

abs, add, power, equal, promote_types = operator.abs, operator.add, operator.pow, operator.eq, joined
asarray, astype, broadcast_to, operands = arrays.asarray, arrays.astype, arrays.broadcast_to, arrays.operands
real, imag, conj = tape.real_part, tape.imaginary_part, tape.conjugated
linalg = matrices
bool_ = BOOL


def is_floating(x: arrays.Array) -> bool:
    return x.dtype.kind == "float"


def finfo(dtype: DType) -> SimpleNamespace:
    return SimpleNamespace(min=dtype.lowest, max=dtype.highest, eps=dtype.eps, tiny=dtype.smallest_normal)


iinfo = finfo


def __getattr__(name: str) -> Any:
    if name in DTYPES:
        return DTYPES[name]
    if name.startswith("_"):
        raise AttributeError(name)
    for module in (pointwise, reductions, structure, matrices):
        if hasattr(module, name):
            return getattr(module, name)
    raise Unsupported(f"exact has no function xp.{name}")

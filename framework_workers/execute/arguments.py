"""Prepares a call's arguments for a framework, by the roles that the catalog gives its parameters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from framework_workers.backends import Backend
from framework_workers.execute.inputs import Input
from framework_workers.spec import DTYPES, Device, DType
from framework_workers.spec.constants import Place, TorchConstant
from framework_workers.spec.dtypes import (
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    KIND_RANKS,
    widened,
)
from framework_workers.spec.nests import leaves, map_leaves
from framework_workers.spec.promotion import SCALAR_DTYPES, dtypes_by_tier
from framework_workers.spec.signature import JAX_PROMOTION, SPARSE_LAYOUTS, Signature

_DECIDE_SAVED_DTYPE = ("weight", "running_mean", "input")
_DTYPE_NAMES = {**DTYPES, "float": FLOAT64, "double": FLOAT64, "int": INT64, "uint16": DTYPES["bfloat16"]}
"""Paddle reads a dtype's name as numpy does, and has uint16 stand for bfloat16."""


def common_dtype(
    operands: Iterable[Any], backend: Backend | None = None, *, as_jax: bool = False
) -> DType | None:
    """Paddle's result type. Tensors with dimensions decide; 0-d ones, then numbers, can only raise the kind.

    torch's is the same. With a `backend`, the operands may be its tensors.
    """

    def describe(operand: Any) -> tuple[Any, DType] | None:
        if type(operand) is Input:
            return operand.spec.shape, operand.dtype
        if backend is not None and backend.is_tensor(operand):
            return operand.shape, backend.dtype_of(operand)
        return None

    result = None
    for dtype in dtypes_by_tier(operands, describe, as_jax=as_jax):
        if result is None:
            result = dtype
        elif KIND_RANKS[dtype.kind] > KIND_RANKS[result.kind]:
            result = dtype if result.kind != "float" else COMPLEX128 if result is FLOAT64 else COMPLEX64
    return result


class Preparer:
    """A native call gets its arguments as written. A mapping gets them as its roles say."""

    def __init__(
        self, backend: Backend, signature: Signature, *, native: bool, precision: DType | None = None
    ) -> None:
        """`precision` is the least that a dtype among the arguments may have, in a probe that widens the call."""
        self.backend, self.signature, self.native, self.precision = backend, signature, native, precision
        saved = [name for name, each in signature.parameters.items() if "saved" in each.roles]
        self._narrowed = saved if saved and not backend.saves_in_float32 else []
        """The saved statistics that this backend takes only in the dtype of the layer's parameters."""

    @property
    def leaves_tensors_alone(self) -> bool:
        """Whether `tensors` would return a program step's arguments as they are."""
        roles = [role for each in self.signature.parameters.values() for role in each.roles]
        return self.native and not self._narrowed and not any(role in SPARSE_LAYOUTS for role in roles)

    def constants(self, values: dict[str, Any]) -> dict[str, Any]:
        """Settle everything that is no tensor. The inputs that remain are the call's leaves."""
        settled = {}
        for name, value in values.items():
            roles = self.signature.parameters[name].roles
            if type(value) is str and "dtype" in roles and (self.precision or not self.native):
                value = _DTYPE_NAMES.get(value, value)
            static = not self.native and ("static" in roles or "sizes" in roles)
            settled[name] = map_leaves(self._static if static else self._constant, value)
        return settled

    def _static(self, leaf: Any) -> Any:
        return leaf.values.tolist() if type(leaf) is Input else self._constant(leaf)

    def _constant(self, leaf: Any) -> Any:
        if type(leaf) is DType:
            return self.backend.dtype(widened(leaf, self.precision) if self.precision else leaf)
        if type(leaf) is TorchConstant:
            return self.backend.constant(leaf)
        if leaf is Place.OWN:
            return self.backend.own_place() if self.native else None
        return self.backend.place(leaf) if type(leaf) is Device else leaf

    def tensors(self, values: dict[str, Any], tensors: dict[Input, Any]) -> dict[str, Any]:
        """Put the framework's tensors in the place of the inputs. This is part of what is differentiated.

        In a program's step they are there already.
        """
        parameters = self.signature.parameters
        common = None
        if not self.native:
            operands = [value for name, value in values.items() if "operand" in parameters[name].roles]
            as_jax = any(JAX_PROMOTION in parameters[name].roles for name in values)
            common = common_dtype(leaves(operands), self.backend, as_jax=as_jax) if operands else None
        prepared = {
            name: map_leaves(
                lambda leaf, p=parameters[name]: self._tensor(leaf, p.roles, common, tensors), value
            )
            for name, value in values.items()
        }
        if self._narrowed:
            like = next(prepared[name] for name in _DECIDE_SAVED_DTYPE if prepared.get(name) is not None)
            for name in self._narrowed:
                if prepared[name] is not None:
                    prepared[name] = self.backend.cast(prepared[name], self.backend.dtype_of(like))
        return prepared

    def _tensor(
        self, leaf: Any, roles: tuple[str, ...], common: DType | None, tensors: dict[Input, Any]
    ) -> Any:
        backend, value = self.backend, tensors[leaf] if type(leaf) is Input else leaf
        if not roles:
            return value
        is_tensor = type(leaf) is Input or backend.is_tensor(leaf)
        if self.native:
            layouts = [role for role in roles if role in SPARSE_LAYOUTS]
            return backend.sparse(value, layouts[0]) if is_tensor and layouts else value
        if not is_tensor and not ("tensor" in roles and type(leaf) in SCALAR_DTYPES):
            return leaf
        if is_tensor and ("static" in roles or "sizes" in roles):
            return value.tolist()
        if type(leaf) is Input:
            given = leaf.dtype
        else:
            given = backend.dtype_of(leaf) if is_tensor else SCALAR_DTYPES[type(leaf)]
        dtype = common if "operand" in roles and common is not None else given
        if "float" in roles and not dtype.inexact:
            is_wide = JAX_PROMOTION in roles and dtype.itemsize == 8
            dtype = FLOAT64 if is_wide else self.precision or FLOAT32
        if "index" in roles and dtype.kind == "int":
            dtype = INT64
        if not is_tensor:
            return backend.scalar(leaf, dtype)
        return value if dtype is given else backend.cast(value, dtype)

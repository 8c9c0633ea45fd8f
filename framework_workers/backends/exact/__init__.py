"""The oracle: a backend with no framework, which computes each op's definition in arbitrary precision.

A run is repeated with more bits until every result is settled. Only then is it rounded, once, to its dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import flint
import numpy as np

from framework_workers.backends import Backend, Pullback, of_some
from framework_workers.backends.exact import namespace, tape
from framework_workers.backends.exact.arrays import Array, asarray, astype
from framework_workers.backends.exact.numbers import (
    EFFORT,
    NO_ANSWER,
    Unsettled,
    is_finite,
    is_settled,
    precision,
    to_python,
)
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DType, Unsupported
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, widened

_BITS = (96, 320, 1280, 2560)
MOST_WORK = 2e7
"""Additions in one pass, forward or backward, with all its repetitions. That takes some seconds."""
_MOST_ELEMENTS = 1 << 19
T = TypeVar("T")


class ExactBackend(Backend):
    is_oracle = True
    has_mutable_tensors = False
    namespace = namespace
    most_work = MOST_WORK

    def __init__(self, settings: dict[str, Any]) -> None:
        """It has no device, mode or precision to take up."""

    @contextmanager
    def limited_to(self, most_work: float) -> Generator[None]:
        self.most_work = most_work
        try:
            yield
        finally:
            self.most_work = MOST_WORK

    def describe(self) -> dict[str, Any]:
        return {"version": flint.__version__, "device": "cpu"}

    def tensor(
        self, stored: np.ndarray, dtype: DType, *, need_grad: bool = False, contiguous: bool = True
    ) -> Array:
        if stored.size > _MOST_ELEMENTS:
            raise Unsupported("the case is too large for arbitrary precision")
        tensor = asarray(decode(stored, dtype), dtype)
        tensor.is_tracked = need_grad
        return tensor

    def to_host(self, tensor: Array) -> np.ndarray:
        """An element with no answer becomes NaN."""
        dtype = tensor.dtype
        if not dtype.inexact:
            return tensor.data
        values = tape.each_of(to_python, tensor).astype(storage_of(widened(dtype)))
        values[self.unanswered(tensor)] = np.nan
        return encode(_rounded(values, dtype) if dtype.kind == "float" else values, dtype)

    def unanswered(self, tensor: Array) -> np.ndarray:
        return tape.each_of(lambda e: e is NO_ANSWER or not is_settled(e, tensor.dtype), tensor).astype(bool)

    def is_tensor(self, value: Any) -> bool:
        return type(value) is Array

    def dtype_of(self, tensor: Array) -> DType:
        return tensor.dtype

    def dtype(self, dtype: DType) -> DType:
        return dtype

    def cast(self, tensor: Array, dtype: DType) -> Array:
        """Promotion is a part of what an op means, so this cast rounds."""
        exact = astype(tensor, dtype)
        if not dtype.inexact or dtype.mantissa_bits >= tensor.dtype.mantissa_bits > 0:
            return exact
        return Array(
            self.tensor(self.to_host(exact), dtype).data, dtype, [(exact, lambda gradient: gradient)]
        )

    def forward(
        self, function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int]
    ) -> tuple[dict[str, Any], Pullback]:
        dtypes = [FLOAT32, *(each.dtype for each in tensors)] if tensors else [FLOAT64]
        EFFORT.lowest_exponent = min(each.min_exponent - each.mantissa_bits for each in dtypes)
        by_bits: dict[int, dict[str, Any]] = {}

        def outputs_with(bits: int) -> dict[str, Any]:
            if bits not in by_bits:
                by_bits[bits] = function(*tensors)
            return by_bits[bits]

        def gradients_with(cotangents: dict[str, Any], bits: int) -> list[Any]:
            return _pulled_back(outputs_with(bits), cotangents, [tensors[at] for at in wanted])

        def pullback(cotangents: dict[str, Any]) -> list[Any]:
            return self._settled(partial(gradients_with, cotangents), lambda found: found)

        return self._settled(outputs_with, dict.values), pullback

    def _settled(self, run: Callable[[int], T], tensors_of: Callable[[T], Iterable[Any]]) -> T:
        EFFORT.work, EFFORT.most_work = 0.0, self.most_work
        found = None
        for bits in _BITS:
            try:
                with precision(bits):
                    found = run(bits)
            except Unsettled:
                continue
            floats = [each for each in tensors_of(found) if each is not None and each.dtype.inexact]
            if all(is_settled(number, each.dtype) for each in floats for number in each.data.flat):
                break
        if found is None:
            raise Unsupported("the result depends on a comparison that has no answer")
        return found

    def vjp(
        self,
        function: Callable[..., dict[str, Any]],
        tensors: list[Any],
        wanted: list[int],
        cotangents: dict[str, Any],
    ) -> list[Any]:
        leaves = [tensors[at].reshape(tensors[at].shape) for at in wanted]
        for each in leaves:
            each.is_tracked = True
        return _pulled_back(of_some(function, tensors, wanted)(*leaves), cotangents, leaves)


def _pulled_back(outputs: dict[str, Any], cotangents: dict[str, Any], leaves: list[Array]) -> list[Any]:
    """An output that is not finite has no slope."""
    seeds = []
    for name, cotangent in cotangents.items():
        has_slope = tape.each_of(is_finite, outputs[name]).astype(bool)
        seeds.append((outputs[name], tape.only_where(has_slope, cotangent)))
    return tape.gradients(seeds, leaves)


def _rounded(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Rounded in one step. By way of float32, a number just beside a tie would become one."""
    exponents = np.maximum(np.frexp(values)[1] - 1, dtype.min_exponent) - dtype.mantissa_bits
    return np.asarray(np.ldexp(np.rint(np.ldexp(values, -exponents)), exponents))

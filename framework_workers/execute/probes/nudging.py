"""What probes share: running a call in another precision, and on inputs that are moved a little."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from framework_workers.datagen import stream
from framework_workers.datagen.draws import raw_words
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.execute.call import Call, CallFailed
from framework_workers.execute.results import Results, Value
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, part_of, widened

_BLOCK = 1 << 16
_STEPS = {52: 2.0**-36, 23: 2.0**-14, 10: 2.0**-7, 7: 2.0**-5, 3: 2.0**-3, 2: 2.0**-3}
"""By mantissa bits: a relative step that is well above the rounding, and yet so short that an op is straight."""


def step_for(precision: DType) -> float:
    return _STEPS[precision.mantissa_bits]


def in_first_that_runs(
    call: Call, precisions: Sequence[DType | None], probe: Callable[[Call], Results]
) -> Results:
    """The probe's results in the first precision that the op takes. None stands for the case's own."""
    results = Results()
    for precision in precisions:
        call.widen(precision) if precision else call.restore()
        try:
            results = probe(call)
        except CallFailed as failed:
            results = Results(failure=failed.failure)
        if results.failure is None:
            break
        call.restore()
    return results


def float_results(results: Results) -> dict[str, Value]:
    """Those that are compared element by element. A backward pass that failed fails the probe."""
    if results.failure:
        raise CallFailed(results.failure)
    return {
        name: each for name, each in results.values.items() if each.dtype.inexact and each.compare.by_element
    }


def float_arrays(call: Call, results: Results) -> dict[str, np.ndarray]:
    """On the host, in double precision."""
    return {name: value.values(call.backend) for name, value in float_results(results).items()}


def largest_finite(values: np.ndarray) -> float:
    sizes = np.abs(values)
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0.0))


def input_peak(call: Call) -> float:
    floats = [(each.stored.reshape(-1), each.dtype) for each in call.inputs if each.dtype.inexact]
    blocks = (
        decode(flat[at : at + _BLOCK], dtype) for flat, dtype in floats for at in range(0, flat.size, _BLOCK)
    )
    return max(map(largest_finite, blocks), default=0.0)


class Nudger:
    """Runs a call with each element of each float input multiplied by its own factor near 1."""

    def __init__(self, call: Call, *, cotangents: bool, at_zero: float = 0.0, is_firm: bool = False) -> None:
        """`at_zero` is the size by which an input's zeros are moved, as if they had it. Otherwise they stay.

        A firm one moves every element by at least half the step.
        """
        self.call, self._moves_cotangents, self._at_zero, self._is_firm = call, cotangents, at_zero, is_firm
        self.inputs = [each for each in call.inputs if each.dtype.inexact]
        self.last_moved: list[np.ndarray] = []
        """The real numbers in the last run's inputs and cotangents."""

    def run(self, direction: int, step: float, *, rounded_to: DType | None = None) -> Results:
        """Each `direction` is another random choice of factors between `1 - step` and `1 + step`."""
        call, self.last_moved = self.call, []

        def moved(name: str, stored: np.ndarray, dtype: DType) -> np.ndarray:
            return self._moved(stored, dtype, f"{call.key}/nudge/{direction}/{name}", step, rounded_to)

        centres = [each.stored for each in self.inputs]
        for each in self.inputs:
            each.stored = moved(each.name, each.stored, each.dtype)
        call.change_cotangent = moved if self._moves_cotangents else None
        call.expendable = () if call.callee.operation.mutates else self.inputs
        try:
            return call.run()
        finally:
            call.change_cotangent, call.expendable = None, ()
            for each, centre in zip(self.inputs, centres, strict=True):
                each.stored = centre

    def _moved(
        self, stored: np.ndarray, dtype: DType, key: str, step: float, rounded_to: DType | None
    ) -> np.ndarray:
        wide = widened(dtype, FLOAT32)
        values = decode(stored, dtype).astype(storage_of(wide), copy=False)
        reals = values.reshape(-1).view(storage_of(part_of(wide)))
        rng = stream(key)
        if reals.size <= _BLOCK:
            moved = self._moved_block(reals, rng, step, rounded_to)
        else:
            moved = np.empty_like(reals)
            for start in range(0, reals.size, _BLOCK):
                block = slice(start, start + _BLOCK)
                moved[block] = self._moved_block(reals[block], rng, step, rounded_to)
        self.last_moved.append(moved)
        return encode(moved.view(values.dtype), dtype).reshape(stored.shape)

    def _moved_block(
        self, reals: np.ndarray, rng: np.random.Generator, step: float, rounded_to: DType | None
    ) -> np.ndarray:
        change = raw_words(rng, reals.size, "i1").astype(reals.dtype)
        if self._is_firm:
            change = change / 2 + np.where(change < 0, -64, 64).astype(reals.dtype)
        change *= step / 128
        moved = change + 1
        moved *= reals
        # Many ops refuse a probability above 1, so such an element moves the other way.
        passes_one = np.flatnonzero((moved > 1) & (reals <= 1))
        if passes_one.size:
            moved[passes_one] = reals[passes_one] * (1 - change[passes_one])
        if self._at_zero:
            moved = np.where(reals == 0, change * self._at_zero, moved)
        if rounded_to:
            moved = moved.astype(storage_of(rounded_to)).astype(reals.dtype)
        return moved

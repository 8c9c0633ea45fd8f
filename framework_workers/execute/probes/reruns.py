"""Probes that run a call again, and leave it to the judge to compare."""

from __future__ import annotations

import contextlib

import numpy as np

from framework_workers.datagen.storage import encode
from framework_workers.execute.call import Call, CallFailed
from framework_workers.execute.metrics import same_bits
from framework_workers.execute.probes.nudging import Nudger, in_first_that_runs, input_peak
from framework_workers.execute.replies import Compare, InputSize, Overwritten, TensorKind
from framework_workers.execute.results import Results, Value
from framework_workers.spec.dtypes import FLOAT32, FLOAT64


def plain(call: Call) -> Results:
    return call.run()


def unviewed(call: Call) -> Results:
    """The outputs as the framework gives them."""
    return call.run(gradients=False, viewed=False)


def unit_cotangents(call: Call) -> Results:
    """The gradient of a function of one number is then its slope."""
    call.change_cotangent = lambda _, stored, dtype: encode(np.ones(stored.shape), dtype)
    try:
        return call.run()
    finally:
        call.change_cotangent = None


def wide(call: Call) -> Results:
    """The same values in float64. A half-precision call that cannot run so runs in float32."""
    has_halves = any(0 < each.dtype.mantissa_bits < FLOAT32.mantissa_bits for each in call.inputs)
    results = in_first_that_runs(call, (FLOAT64, FLOAT32) if has_halves else (FLOAT64,), plain)
    results.figures = InputSize(input_peak(call))
    return results


def samples(call: Call, rounds: int) -> Results:
    """The random draws of that many runs, each with another seed. A call that ignores the seed gives one run's."""
    drawn: dict[str, list[np.ndarray]] = {}
    for _ in range(rounds):
        for name, value in call.run(gradients=False).values.items():
            if value.compare is Compare.SAMPLE:
                drawn.setdefault(name, []).append(value.data.reshape(-1))
        call.seed = (call.seed + 1) % 2**32
    results = Results()
    for name, runs in drawn.items():
        repeats = all(same_bits(each, runs[0]) for each in runs if each.shape == runs[0].shape)
        results.values[name] = Value.of_array(
            runs[0] if repeats else np.concatenate(runs), compare=Compare.SAMPLE
        )
    return results


def overwriting(call: Call) -> Results:
    """Which results of one call are changed by a second call, on other inputs, while they are still in use."""
    backend = call.backend
    first = {
        name: value
        for name, value in call.run(viewed=False).values.items()
        if backend.is_tensor(value.data) and value.kind is not TensorKind.INPUT
    }
    copies = {name: value.stored(backend).copy() for name, value in first.items()}
    call.seed ^= 1
    with contextlib.suppress(CallFailed):  # The other inputs need not be valid.
        Nudger(call, cotangents=True).run(0, 2.0**-4)
    changed = [name for name, value in first.items() if not same_bits(value.stored(backend), copies[name])]
    return Results(figures=Overwritten(tuple(changed)))

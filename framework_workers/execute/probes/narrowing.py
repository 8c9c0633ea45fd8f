"""Finds the float64 results that were rounded to float32 on the way, as by a reference that calls `x.float()`."""

from __future__ import annotations

import numpy as np

from framework_workers.execute.call import Call
from framework_workers.execute.probes.nudging import Nudger, float_arrays
from framework_workers.execute.replies import Narrowed
from framework_workers.execute.results import Results

_LINES = 4
_STEP = 2.0**-21
"""A few of float32's roundings. Over such steps, a smooth op bends by about 2**-42 of its scale."""
_ROUGH = 2.0**-30
"""Rounding to float32 bends it by about 2**-24."""


def narrowing(call: Call) -> Results:
    nudger = Nudger(call, cotangents=True)
    bends: dict[str, list[np.ndarray]] = {}
    for direction in range(_LINES if nudger.inputs else 0):
        line = [float_arrays(call, nudger.run(direction, steps * _STEP)) for steps in (1, 2, 3)]
        for name in line[0]:
            near, middle, far = (each.get(name, np.empty(0)).reshape(-1) for each in line)
            if near.shape == middle.shape == far.shape:
                scale = np.maximum(np.abs(middle), np.abs(far - near) / _STEP)
                bends.setdefault(name, []).append(np.abs(far - 2 * middle + near) / scale)
    return Results(figures=Narrowed(tuple(name for name, each in bends.items() if _is_rough(each))))


def _is_rough(by_line: list[np.ndarray]) -> bool:
    """Whether most elements bend. A few would only show kinks, or a formula that cancels."""
    if len({each.shape for each in by_line}) > 1:
        return False
    bend = np.fmax.reduce(by_line)
    bend = bend[np.isfinite(bend)]
    return bool(bend.size and np.median(bend) > _ROUGH)

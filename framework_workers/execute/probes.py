"""The ways in which a worker can run a case. All but `plain` and `timed` serve to explain a difference."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from framework_workers.datagen import stream
from framework_workers.datagen.storage import decode
from framework_workers.execute.call import Call
from framework_workers.execute.replies import Conditioning, InputSize, Probe, Sensitivity, Slopes, TensorKind
from framework_workers.execute.results import Results, Value
from framework_workers.execute.timing import timed

_STEP = 2.0**-36
"""A relative nudge that crosses no kink but one it stands on, and is far above float64's rounding."""
_JUMP = 1e-4
"""A nudge that changes a result by this share of its size has crossed a discontinuity."""
_NOISE = 1e-11
"""Up to this share of its size, a result that bends under the nudge shows rounding. Beyond it, a jump."""
_DIRECTIONS = 3


def plain(call: Call) -> Results:
    return call.run()


def again(call: Call) -> Results:
    """The same once more, to see whether it repeats."""
    return call.run()


def unviewed(call: Call) -> Results:
    """The outputs as the framework gives them."""
    return call.run(gradients=False, viewed=False)


def wide(call: Call) -> Results:
    """The same values in double precision."""
    call.widen()
    results = call.run()
    sizes = (np.abs(each.stored) for each in call.inputs if each.dtype.inexact)
    results.figures = InputSize(max(map(_largest, sizes), default=0.0))
    return results


def _largest(sizes: np.ndarray) -> float:
    return float(np.max(sizes, where=np.isfinite(sizes), initial=0.0))


def _arrays(call: Call, probe: Callable[[Call], Results] = plain) -> dict[str, np.ndarray]:
    values = probe(call).values
    return {name: v.values(call.backend) for name, v in values.items() if v.dtype.inexact and v.has_data}


def _nudged(
    call: Call, direction: int, steps: dict[str, float], at_zero: float
) -> Iterator[dict[str, np.ndarray]]:
    """The results with every float input moved a little in a random direction, then in the opposite one."""
    moves = []
    for position, each in enumerate(call.inputs):
        if each.dtype.inexact:
            draws = stream(f"{call.key}/nudge/{direction}/{position}").uniform(-1, 1, each.spec.shape)
            sizes = np.where(each.stored == 0, at_zero, np.nan_to_num(np.abs(each.stored), posinf=0.0))
            move = steps.get(each.name, _STEP) * (draws / 2 + np.copysign(0.5, draws)) * sizes
            moves.append((each, each.stored, move))
    for sign in (1, -1):
        for each, centre, move in moves:
            each.stored = np.asarray(centre + sign * move)
        try:
            yield _arrays(call)
        finally:
            for each, centre, _ in moves:
                each.stored = centre


def conditioning(call: Call) -> Results:
    """For each result: how far a relative change of 1 in the inputs would move it, and its rounding noise."""
    narrow = [(each, each.dtype.eps) for each in call.inputs if each.dtype.inexact and each.dtype.eps > _STEP]
    call.widen()
    for position, (each, eps) in enumerate(narrow):  # Ties are kinks, whose bend would pass for noise.
        draws = stream(f"{call.key}/untie/{position}").uniform(-1, 1, each.spec.shape)
        each.stored = np.asarray(each.stored * (1 + eps / 8 * draws))
    centre = _arrays(call)
    figures = {name: [0.0, 0.0] for name in centre}
    for direction in range(_DIRECTIONS):
        above, below = _nudged(call, direction, {}, 0.0)
        for name, values in centre.items():
            if not values.shape == above[name].shape == below[name].shape:
                continue
            up, down = above[name] - values, below[name] - values
            size = _largest(np.abs(values))
            straight = np.abs(up + down) <= np.maximum(np.abs(up - down) / 8, _NOISE * max(size, 1e-2))
            smooth = straight & (np.abs(up - down) <= max(_JUMP * size, 1e-12))
            found = _largest(np.abs(up - down)[smooth]) / (2 * _STEP), _largest(np.abs(up + down)[smooth])
            figures[name] = [max(pair) for pair in zip(figures[name], found, strict=True)]
    return Results(figures=Conditioning({name: Sensitivity(*found) for name, found in figures.items()}))


def envelope(call: Call, name: str) -> Results:
    """The least and greatest gradient just beside the inputs. At a kink, all between them is valid."""
    rounding = {each.name: 2 * each.dtype.eps for each in call.inputs if each.dtype.inexact}
    call.widen()
    around = [
        np.stack([found[name].real, found[name].imag])
        for direction, steps in enumerate(({}, {}, rounding, rounding))
        for found in _nudged(call, direction, steps, 1e-6)
    ]
    return Results(
        {"low": Value.of_array(np.min(around, axis=0)), "high": Value.of_array(np.max(around, axis=0))}
    )


def pooled(call: Call) -> Results:
    """Gradients averaged over input elements of equal value, so that it does not matter who won a tie."""
    results = call.run()
    names = {each.gradient_name: each for each in call.inputs if each.dtype.kind == "float"}
    names = {name: each for name, each in names.items() if name in results.values}
    gradients = [results.values[name].values(call.backend).reshape(-1) for name in names]
    _, group = np.unique(
        np.concatenate([each.values.reshape(-1) for each in names.values()]), return_inverse=True
    )
    means = (np.bincount(group, np.concatenate(gradients)) / np.bincount(group))[group]
    parts = np.split(means, np.cumsum([gradient.size for gradient in gradients])[:-1])
    values = {
        name: replace(Value.of_array(part.reshape(each.spec.shape), each.dtype), kind=TensorKind.GRADIENT)
        for (name, each), part in zip(names.items(), parts, strict=True)
    }
    return replace(results, values=values)


def slopes(call: Call, name: str, index: int) -> Results:
    """One element of a gradient by finite differences, from the left and from the right."""
    call.widen()
    (each,) = (each for each in call.inputs if each.gradient_name == name)
    outputs = unviewed(call).values
    if (view := call.view_of(outputs)) and not view.keeps_gradients:
        return Results(figures=Slopes(()))
    outputs = call.differentiable(outputs)
    weights = {key: decode(call.cotangent(key, output), output.dtype) for key, output in outputs.items()}
    centre, original = _arrays(call, unviewed), each.stored
    size = 1e-5 * max(abs(original.flat[index]), 0.1)
    found = [0j, 0j]
    for direction in (1, 1j) if each.dtype.kind == "complex" else (1,):
        for side, step in enumerate((-size, size)):
            each.stored = original.copy()
            each.stored.flat[index] += step * direction
            moved = _arrays(call, unviewed)
            change = 0.0
            for key, weight in weights.items():
                same = (moved[key] == centre[key]) | (np.isnan(moved[key]) & np.isnan(centre[key]))
                change += np.vdot(weight, np.where(same, 0, moved[key] - centre[key])).real
            found[side] += complex(direction * change / step)
    return Results(figures=Slopes(tuple(found)))


PROBES: dict[Probe, Callable[..., Results]] = {
    Probe(function.__name__): function
    for function in (plain, again, unviewed, wide, conditioning, envelope, pooled, slopes, timed)
}

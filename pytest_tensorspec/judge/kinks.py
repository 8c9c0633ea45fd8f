"""Gradients that differ only where the op has no single gradient. Both results are fetched to the host."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from framework_workers.execute.metrics import Stored
from framework_workers.execute.replies import Output, Probe
from framework_workers.execute.weighing import Budget, Weighed, weigh
from framework_workers.spec.dtypes import COMPLEX128, FLOAT64
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.judge.runs import CaseRun, result_of
from pytest_tensorspec.judge.tolerances import WORST
from pytest_tensorspec.judge.verdicts import Step

_JUMP = 24
"""Units. A smooth gradient moves by up to 8 as the inputs move within two ulps."""


def excuse(
    run: CaseRun,
    a: Output,
    b: Output,
    scale: Output | None,
    budget: Budget,
    is_within_budget: Callable[[Weighed], bool],
) -> Step | None:
    """The step by which the gradients agree, if they do. The elements that it does not excuse keep their budget."""
    ours, theirs = _values(run, a), _values(run, b)
    sizes = np.zeros(a.shape) if scale is None else _values(run, scale)
    with np.errstate(all="ignore"):
        if ties := run.reply(REFERENCE, Probe.TIES).outputs:
            step, excused = Step.TIES_POOLED, _in_ties_that_agree(run, ties, budget).get(a.name, False)
        else:
            unit = budget.unit * np.maximum(np.abs(theirs), sizes) + budget.floor
            step, excused = Step.SUBGRADIENT, _within_jumps(run, a, ours, theirs, unit)
    if not np.any(excused):
        return None
    dtype = COMPLEX128 if a.dtype.kind == "complex" else FLOAT64
    rest = Stored(np.where(excused, theirs, ours), dtype)
    return (
        step if is_within_budget(weigh(rest, Stored(theirs, dtype), Stored(sizes, FLOAT64), budget)) else None
    )


def _values(run: CaseRun, output: Output) -> np.ndarray:
    values = run.values(output)
    return values.astype(np.result_type(values, np.float64))


def _in_ties_that_agree(run: CaseRun, ties: tuple[Output, ...], budget: Budget) -> dict[str, np.ndarray]:
    """For each gradient, the elements of the ties that get the same total on both sides, however it is shared."""
    pairs = [[result_of(run, side, each) for side in COMPARED] for each in ties]
    if not all(a and b for a, b in pairs):
        return {}
    groups = {each.name: run.values(each) + 1 for each in ties}  # 0 is then for elements in no tie.
    group = np.concatenate([each.reshape(-1) for each in groups.values()])
    ours, theirs = (
        np.concatenate([_values(run, each).reshape(-1) for each in side if each])
        for side in zip(*pairs, strict=True)
    )
    total = np.bincount(group, np.abs(theirs))
    allowed = WORST * (budget.unit * total + budget.floor * np.bincount(group))
    agrees = np.abs(np.bincount(group, ours - theirs)) <= allowed
    # Shares of opposite signs could add up to the right total as well.
    of_one_sign = np.abs(np.bincount(group, theirs)) >= total - allowed
    agrees &= ~(of_one_sign & (np.bincount(group, np.abs(ours)) > 8 * total + allowed))
    agrees[0] = False
    return {name: agrees[each] for name, each in groups.items()}


def _within_jumps(
    run: CaseRun, a: Output, ours: np.ndarray, theirs: np.ndarray, unit: np.ndarray
) -> np.ndarray:
    """The elements at which the reference's gradient jumps, and both sides give a value within the jump."""
    bounds = _envelope(run, REFERENCE, a)
    if bounds is None:
        return np.zeros(a.shape, bool)
    low, high = bounds
    parts = np.array([[each.real, each.imag] for each in (ours, theirs)])
    within = ((parts >= low - WORST * unit) & (parts <= high + WORST * unit)).all(axis=(0, 1))
    excused = within & (high - low > _JUMP * unit).any(axis=0)
    # The target must see the jump too, or it is a fault in the reference's backward pass.
    if excused.any() and (of_target := _envelope(run, TARGET, a)) is not None:
        excused &= (of_target[1] - of_target[0] > _JUMP * unit).any(axis=0)
    return excused


def _envelope(run: CaseRun, side: Side, like: Output) -> list[np.ndarray] | None:
    """The least and greatest gradient beside the inputs, each with an axis in front for the parts of a number."""
    bounds = run.reply(side, Probe.ENVELOPE, name=like.name).outputs
    return [run.values(each) for each in bounds] if bounds and bounds[0].shape[1:] == like.shape else None

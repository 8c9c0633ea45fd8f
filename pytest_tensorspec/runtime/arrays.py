"""The judge's `CaseRun` for arrays that are already in this process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute.finished import stored
from framework_workers.execute.metrics import Stored
from framework_workers.execute.replies import Compare, Failure, FailureKind, Output, Probe, Reply, TensorKind
from framework_workers.spec.dtypes import BOOL, FLOAT64, DType
from framework_workers.spec.operation import Traits
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.thresholds import Rule
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.outcomes import of_tensors
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.verdicts import Verdict
from pytest_tensorspec.runtime.host import HostMeasurements

Named = Mapping[str, Stored | None]
_NEIGHBOURS, _SAMPLED, _BLOCK = 32, 1 << 16, 1 << 16
_CANNOT_RUN = Reply(failure=Failure(FailureKind.NO_MAPPING, "arrays cannot be run again"))


def named(name: str, nest: Any) -> Iterator[tuple[str, Stored | None]]:
    if isinstance(nest, Mapping):
        for key, item in nest.items():
            yield from named(f"{name}.{key}", item)
    elif isinstance(nest, (list, tuple)) and not (
        nest and all(isinstance(item, (int, float, complex)) for item in nest)
    ):
        for position, item in enumerate(nest):
            yield from named(f"{name}.{position}", item)
    else:
        yield name, None if nest is None else stored(nest)


class ArrayRun(HostMeasurements):
    """Finished arrays. Nothing can be run again, but the caller may give the reference in float64 too."""

    sides = COMPARED

    def __init__(self, target: Named, reference: Named, wide: Named | None, *, elementwise: bool) -> None:
        self._elementwise = elementwise
        self._arrays: list[Stored] = []
        self._replies = {
            (TARGET, Probe.PLAIN): self._reply_with(target),
            (REFERENCE, Probe.PLAIN): self._reply_with(reference),
        }
        if wide:
            self._replies[REFERENCE, Probe.WIDE] = self._reply_with(wide)

    def _reply_with(self, arrays: Named) -> Reply:
        outputs = []
        for name, each in arrays.items():
            if each is None:
                outputs.append(Output(name, TensorKind.OUTPUT, BOOL, (), Compare.NONE, BOOL))
                continue
            described = name, TensorKind.OUTPUT, each.dtype, each.array.shape, Compare.VALUE, each.dtype
            outputs.append(Output(*described, key=len(self._arrays)))
            self._arrays.append(each)
        return Reply(tuple(outputs))

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        if probe is Probe.SCALES and (side, probe) not in self._replies:
            floats = [each for each in self.reply(side).outputs if each.dtype.inexact]
            scales = {
                each.name: _usual_sizes(self.stored(each), elementwise=self._elementwise) for each in floats
            }
            self._replies[side, probe] = self._reply_with(scales)
        return self._replies.get((side, probe), _CANNOT_RUN)

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        """There is no other process that could get on with it."""

    def stored(self, output: Output) -> Stored:
        return self._arrays[output.key]

    def independent(self, first: Side, second: Side) -> bool:
        return True


def _usual_sizes(stored: Stored, *, elementwise: bool) -> Stored:
    """Stands in for the scales that probing would give: the size of an element's neighbours, or of the median.

    An element that is small beside them is taken to be so by cancellation. Medians leave out masked values.
    """
    elements = stored.array.reshape(-1)
    sample = _sizes(elements[:: elements.size // _SAMPLED | 1], stored.dtype)
    usual = np.quantile(sample[sample > 0], 0.5, method="lower") if sample.any() else 0.0
    scales = np.full(elements.size, min(usual, 1.0) if elementwise else usual * 2)
    if not elementwise and elements.size >= _NEIGHBOURS:
        for start in range(0, elements.size, _BLOCK):
            block = scales[start : start + _BLOCK]
            # The last group of neighbours is filled up from the tensor's start.
            positions = np.arange(start, start + block.size + -block.size % _NEIGHBOURS)
            groups = _sizes(elements.take(positions, mode="wrap"), stored.dtype).reshape(-1, _NEIGHBOURS)
            local = np.quantile(groups, 0.5, axis=1, method="lower")
            block[:] = np.repeat(np.maximum(local, usual), _NEIGHBOURS)[: block.size] * 2
    return Stored(scales.reshape(stored.array.shape), FLOAT64)


def _sizes(elements: np.ndarray, dtype: DType) -> np.ndarray:
    sizes = np.abs(decode(elements, dtype)).astype(np.float64, copy=False)
    return np.nan_to_num(sizes, copy=False, posinf=0.0)


def compare_arrays(
    target: Named,
    reference: Named,
    rules: Sequence[Rule],
    *,
    prefix: str = "",
    wide: Named | None = None,
    elementwise: bool = False,
    precision: DType | None = None,
) -> Verdict:
    """With a `precision`, float dtypes may differ, and are judged at the coarsest of theirs and that one."""
    run = ArrayRun(target, reference, wide, elementwise=elementwise)
    criteria = Criteria(prefix, rules, Traits(elementwise=elementwise), mixed=precision)
    tensors = judge_tensors(run, run.reply(TARGET).outputs, run.reply(REFERENCE).outputs, criteria)
    return of_tensors(tensors, criteria)

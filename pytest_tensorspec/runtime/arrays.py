"""The judge's `Bench` for arrays that are already in this process."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers.datagen.storage import is_bits, storage_of
from framework_workers.messages import Failure, Output, Reply
from framework_workers.metrics import Stored
from framework_workers.spec import DTYPES, TensorspecError
from pytest_tensorspec.judge.bench import REFERENCE, TARGET
from pytest_tensorspec.judge.outcomes import agreement, mismatch
from pytest_tensorspec.judge.rules import Rule
from pytest_tensorspec.judge.tensors import Criteria, judge_tensors
from pytest_tensorspec.judge.verdicts import Verdict
from pytest_tensorspec.runtime.host import HostMeasurements

Named = Mapping[str, Stored | None]


def stored(value: Any) -> Stored:
    """A numpy, torch, Paddle or JAX array, or a number. A framework is used only if it is already imported."""
    torch, paddle = sys.modules.get("torch"), sys.modules.get("paddle")
    if torch and isinstance(value, torch.Tensor):
        name = str(value.dtype).removeprefix("torch.")
        value = (value if value.layout is torch.strided else value.to_dense()).detach().cpu()
        if name in DTYPES and is_bits(DTYPES[name]):
            value = value.view(torch.int16 if name == "bfloat16" else torch.uint8)
        array = value.numpy(force=True) if name in DTYPES else None
    elif paddle and isinstance(value, paddle.Tensor):
        name, array = (
            str(value.dtype).removeprefix("paddle."),
            (value.to_dense() if value.is_sparse() else value).numpy(),
        )
    else:
        array = np.asarray(value)
        name = array.dtype.name
        array = array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    if name not in DTYPES or array is None:
        raise TensorspecError(f"cannot compare a {type(value).__name__} of dtype {name}")
    return Stored(np.asarray(array, order="C").view(storage_of(DTYPES[name])), DTYPES[name])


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


class ArrayBench(HostMeasurements):
    def __init__(self, target: Named, reference: Named, names: tuple[str, str], wide: Named | None) -> None:
        self.names = {TARGET: names[0], REFERENCE: names[1]}
        self._arrays: list[Stored] = []
        self._replies = {(TARGET, "plain"): self._reply(target), (REFERENCE, "plain"): self._reply(reference)}
        if wide:
            self._replies[REFERENCE, "wide"] = replace(self._reply(wide), figures={"input_peak": 0.0})

    def _reply(self, arrays: Named) -> Reply:
        outputs = []
        for name, each in arrays.items():
            if each is None:
                outputs.append(Output(name, "bool", (), "none"))
            else:
                outputs.append(Output(name, each.dtype.name, each.array.shape, key=len(self._arrays)))
                self._arrays.append(each)
        return Reply(tuple(outputs))

    def run(self, side: str, study: str = "plain", **options: Any) -> Reply:
        return self._replies.get(
            (side, study), Reply(failure=Failure("unsupported", "arrays cannot be run again"))
        )

    def stored(self, output: Output) -> Stored:
        return self._arrays[output.key]

    def independent(self, first: str, second: str) -> bool:
        return True


def compare_arrays(
    target: Named,
    reference: Named,
    rules: Sequence[Rule],
    *,
    names: tuple[str, str] = ("actual", "expected"),
    prefix: str = "",
    wide: Named | None = None,
    elementwise: bool = False,
) -> Verdict:
    bench = ArrayBench(target, reference, names, wide)
    criteria = Criteria(prefix, rules, elementwise, one_call=False)
    tensors = judge_tensors(bench, bench.run(TARGET).outputs, bench.run(REFERENCE).outputs, criteria)
    return (
        agreement(tensors, asks_for_nan=True) if all(each.passed for each in tensors) else mismatch(tensors)
    )

"""Changes how a call hands its values to the op: in another layout, or as one element of a batch."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from framework_workers.datagen import generate
from framework_workers.datagen.layouts import MARGIN, laid_out
from framework_workers.datagen.storage import decode, encode
from framework_workers.execute.call import Call, CallFailed, Prepared
from framework_workers.execute.checks.readings import BATCHINGS, Randomness, Variation
from framework_workers.execute.inputs import Input
from framework_workers.execute.metrics import same_bits
from framework_workers.execute.replies import Failure, FailureKind
from framework_workers.execute.results import Results
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32
from framework_workers.spec.layout import Layout, row_major

_PADDING = 3
"""Elements after each row, and before the first. An odd number also spoils the alignment."""
_DECOY_FACTORS = (0.75, 0.5)
"""For floats that the case writes out. Such a factor keeps signs, order, symmetry and probabilities valid."""
_OTHER_SEEDS = 12
_FOR_THE_FIRST = (Variation.FIRST_REVERSED, Variation.FIRST_BATCHED)
_FOR_THE_OTHERS = (Variation.OTHERS_REVERSED, Variation.OTHERS_BATCHED)


def vary(call: Call, variation: Variation) -> bool:
    """False where the variation leaves the call as it is, or as another variation does."""
    sources = call.prepare().sources
    if variation in (*_FOR_THE_FIRST, *_FOR_THE_OTHERS) and len(sources) < 2:
        return False
    inputs = varied_inputs(sources, variation)
    if variation in BATCHINGS:
        call.wrap_with(partial(_batched, call, inputs, variation))
        return bool(inputs)
    _require_strides(call)
    if variation is Variation.COTANGENTS:
        call.cotangent_tensor = partial(_strided_cotangent, call)
        return any(each.spec.need_grad for each in inputs)
    return lay_out(inputs, variation)


def varied_inputs(sources: list[Input], variation: Variation) -> list[Input]:
    if variation in _FOR_THE_FIRST:
        return sources[:1]
    return sources[1:] if variation in _FOR_THE_OTHERS else sources


def lay_out(inputs: list[Input], variation: Variation) -> bool:
    """Gives the inputs the variation's layout. False where they all have it."""
    has_changed = False
    for each in inputs:
        layout = _layout(each.spec.shape, variation)
        if each.stored.size and (layout or variation is Variation.CONTIGUOUS) and layout != each.layout:
            each.layout, has_changed = layout, True
    return has_changed


def _require_strides(call: Call) -> None:
    memory = call.backend.tensor(np.zeros(MARGIN + 1, np.float32), FLOAT32)
    if call.backend.strided(memory, MARGIN, Layout((1,), (1,)), need_grad=False) is None:
        raise CallFailed(Failure(FailureKind.NO_KERNEL, "its tensors have no strides"))


def _in_order(shape: tuple[int, ...], axes: list[int]) -> tuple[int, ...]:
    """The strides with which those axes lie in memory from the outermost to the innermost."""
    strides = row_major(tuple(shape[axis] for axis in axes))
    return tuple(strides[axes.index(axis)] for axis in range(len(shape)))


def _layout(shape: tuple[int, ...], variation: Variation) -> Layout | None:
    """None where it is the plain row-major one."""
    axes, strides, offset = list(range(len(shape))), row_major(shape), 0
    if variation in (Variation.REVERSED, Variation.FIRST_REVERSED, Variation.OTHERS_REVERSED):
        strides = _in_order(shape, axes[::-1])
    elif variation is Variation.CHANNELS_LAST and len(shape) >= 4:
        strides = _in_order(shape, [0, *axes[2:], 1])
    elif variation is Variation.PADDED:
        strides, offset = row_major((*shape[:-1], shape[-1] + _PADDING)) if shape else (), _PADDING
    elif variation is Variation.STEP_OF_TWO:
        strides = row_major(shape, 2)
    elif variation is Variation.ZERO_STRIDES:
        strides = tuple(0 if length == 1 else stride for length, stride in zip(shape, strides, strict=True))
    return Layout(shape, strides, offset) if offset or strides != row_major(shape) else None


def cotangent_layout(shape: tuple[int, ...]) -> Layout | None:
    return _layout(shape, Variation.REVERSED if len(shape) > 1 else Variation.STEP_OF_TWO)


def _strided_cotangent(call: Call, stored: np.ndarray, dtype: DType) -> Any:
    layout = cotangent_layout(stored.shape)
    if layout is None or not stored.size:
        return call.backend.tensor(stored, dtype)
    memory = call.backend.tensor(laid_out(stored, dtype, layout), dtype)
    return call.backend.strided(memory, MARGIN, layout, need_grad=False)


def decoys_of(source: Input, key: str) -> list[np.ndarray]:
    """The other elements of the batch: what the input's spec gives for other seeds."""
    spec, decoys = source.spec, []
    for factor in _DECOY_FACTORS:
        values = decode(generate(spec, f"{key}/decoy/{source.name}/{factor}"), spec.dtype)
        if spec.elements is not None and spec.dtype.inexact:
            values = values * factor
        decoys.append(encode(np.asarray(values), source.dtype))
    return decoys


def place_in_batch(variation: Variation) -> tuple[int, int]:
    """The position of the case's own element, and the batch's axis."""
    return (2, -1) if variation is Variation.BATCH_BEHIND else (1, 0)


def _batched(call: Call, batched: list[Input], variation: Variation, prepared: Prepared) -> Prepared:
    """The op mapped over a batch, of whose results only those for the case's own inputs are returned."""
    backend, function = call.backend, prepared.function
    position, axis = place_in_batch(variation)
    decoys = [
        [backend.tensor(decoy, each.dtype) for decoy in decoys_of(each, call.key)]
        if each in batched
        else None
        for each in prepared.sources
    ]

    def mapped(*tensors: Any) -> dict[str, Any]:
        batches = [
            tensor if others is None else [*others[:position], tensor, *others[position:]]
            for tensor, others in zip(tensors, decoys, strict=True)
        ]
        return {name: each[position] for name, each in backend.vmap(function, batches, axis).items()}

    return prepared._replace(function=mapped)


def randomness(call: Call) -> Results:
    """Whether the seed decides the results. Garbage that differs from run to run is not random in that sense."""
    for each in call.inputs:
        each.layout = None
    own_seed = call.seed

    def drawn(other: int) -> list[np.ndarray]:
        call.seed = own_seed ^ other
        values = call.run(gradients=False, viewed=False).values.values()
        return [each.stored(call.backend).copy() for each in values if each.has_data]

    def are_equal(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
        return [each.shape for each in ours] == [each.shape for each in theirs] and all(
            map(same_bits, ours, theirs)
        )

    first = drawn(0)
    for other in range(1, _OTHER_SEEDS):
        if not are_equal(first, second := drawn(other)):
            return Results(figures=Randomness(are_equal(first, drawn(0)) and are_equal(second, drawn(other))))
    return Results(figures=Randomness(False))

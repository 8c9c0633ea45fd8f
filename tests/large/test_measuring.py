"""The figures of large tensors, held against those that any tensor gets."""

from dataclasses import astuple

import numpy as np
import pytest

from framework_workers.datagen.storage import encode
from framework_workers.execute import large_metrics, metrics
from framework_workers.execute.metrics import Location, Stored
from framework_workers.execute.replies import Compare, Output, TensorKind
from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.pieces import Part
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.onsets import onset_of
from pytest_tensorspec.report.wording import onset_text

SIZE = 300_007


@pytest.fixture(autouse=True)
def _short_stretches(monkeypatch):
    monkeypatch.setattr(large_metrics, "_STRETCH", 70_001)


@pytest.mark.parametrize(
    "name", ["bool", "int8", "uint8", "int32", "int64", "uint64", "bfloat16", "float16", "float32", "float64"]
)
@pytest.mark.parametrize("wrong", [slice(0), slice(-1, None), slice(150_000, None, 3), slice(None)])
def test_they_are_the_same(name, wrong):
    dtype, rng = DTYPES[name], np.random.default_rng(0)
    if dtype.inexact:
        right, other = (encode(rng.normal(size=SIZE), dtype) for _ in range(2))
        right[7] = other[200_001] = encode(np.array(np.nan), dtype)
    else:  # The whole range, so that a difference does not fit the dtype.
        low, high = (0, 1) if name == "bool" else (np.iinfo(name).min, np.iinfo(name).max)
        right, other = (rng.integers(low, high, SIZE, dtype=name, endpoint=True) for _ in range(2))
    ours = right.copy()
    ours[wrong] = other[wrong]
    a, b, rtol = Stored(ours, dtype), Stored(right, dtype), 0.125 * dtype.inexact
    assert astuple(large_metrics.measure(a, b, rtol)) == pytest.approx(
        astuple(metrics.measure(a, b, rtol)), rel=1e-4
    )
    found, expected = large_metrics.locate(a, b, rtol, 0.0), metrics.locate(a, b, rtol, 0.0)
    assert (found.count, found.first, found.bins) == (expected.count, expected.first, expected.bins)
    assert not found.count or found.index == expected.index


def test_a_part_knows_where_its_elements_lie():
    whole, part = np.arange(2 * 7 * 3).reshape(2, 7, 3), Part((2, 7, 3), 1, 2, 5)
    places = whole[part.slices].reshape(-1).tolist()
    assert [part.in_whole(index) for index in range(len(places))] == places
    assert [part.in_part(place) for place in places] == list(range(len(places)))
    assert list(part.stretches()) == [6, 27]


@pytest.mark.parametrize(
    ("dtype", "size", "input_size", "first", "count", "onset"),
    [
        ("int8", 2**31 + 1000, 0, 2**31, 1000, "element 2^31"),
        ("int8", 2**32 + 1000, 0, 2**32 + 2, 900, "element 2^32"),
        ("float32", 2**30 + 1000, 0, 2**29, 2**29, "byte 2^31"),
        ("float32", 2**21 + 64, 2**31 + 2**16, 2**21, 64, "element 2^31 of an input"),
        ("int8", 2**31 + 1000, 0, 2**31 - 5, 1005, None),
        ("int8", 2**31 + 2**27, 0, 2**31 + 2**26, 1, None),
        ("int8", 2**31 + 1000, 0, 0, 2**31, None),
    ],
)
def test_errors_that_begin_at_a_power_of_two_are_named_so(dtype, size, input_size, first, count, onset):
    dtype = DTYPES[dtype]
    output = Output("out", TensorKind.OUTPUT, dtype, (size,), Compare.VALUE, dtype)
    criteria = Criteria(inputs=[TensorSpec.of(dtype, (input_size,))])
    found = onset_of(output, Location(count, first, 0, 1, first=first), criteria)
    assert (found and onset_text(found)) == onset


def test_every_float16_is_widened_exactly():
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for values in (every, every[np.isfinite(every)]):
        found = large_metrics._floats(Stored(values, DTYPES["float16"]))
        assert found.tobytes() == values.astype(np.float32).tobytes()

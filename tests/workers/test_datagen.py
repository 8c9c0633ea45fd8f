import itertools
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, assume, example, given, reject, settings
from hypothesis import strategies as st
from support import FRAMEWORKS
from support.strategies import specs

from framework_workers import threads
from framework_workers.datagen import cotangent, digest, generate
from framework_workers.datagen.sources import is_streamed, source_of
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DTYPES, SpecError, Tensor, TensorSpec


def values_of(spec, key="key"):
    with np.errstate(all="ignore"):
        return decode(generate(spec, key), spec.dtype)


def check_stats(spec, x):
    stats, eps = spec.constraints.given(), spec.dtype.eps
    if spec.dtype.inexact:
        x = x.astype(complex if spec.dtype.kind == "complex" else float)
    finite = x[np.isfinite(x)]
    assert np.isnan(x).any() == ("has_nan" in stats)
    assert np.isinf(x).any() == ("has_inf" in stats)
    for prefix, part in (("", finite), ("real_", finite.real), ("imag_", finite.imag)):
        low, high = stats.get(f"{prefix}min", -np.inf), stats.get(f"{prefix}max", np.inf)
        if low != high and spec.dtype.inexact:
            assert ((part.real >= low) & (part.real <= high)).all()
    if spec.dtype.kind == "int":
        steps = stats.get("row_step", 0), stats.get("column_step", 0)
        drawn = np.atleast_2d(x)
        for step, places in zip(steps, np.indices(drawn.shape[-2:], sparse=True), strict=True):
            drawn = drawn - places.astype(x.dtype) * x.dtype.type(step)
        assert stats.get("low", -np.inf) <= int(drawn.min()) <= int(drawn.max()) < stats.get("high", np.inf)
    rows = np.atleast_1d(x)
    checks = {
        "nonzero": lambda: (x != 0).all(),
        "positive": lambda: (finite > 0).all(),
        "unique": lambda: np.unique(finite).size == finite.size,
        "sorted": lambda: np.array_equal(np.sort(rows), rows, equal_nan=True),
        "symmetric": lambda: np.array_equal(x, x.swapaxes(-1, -2), equal_nan=True),
        "hermitian": lambda: np.array_equal(x, x.conj().swapaxes(-1, -2)),
        "positive_definite": lambda: (
            (np.linalg.eigvalsh(x / np.abs(x).max()) > 0).all() and np.array_equal(x, x.swapaxes(-1, -2))
        ),
        "diagonally_dominant": lambda: (np.linalg.cond(x.reshape(-1, *x.shape[-2:])[-999:]) < 20).all(),
        "zero_ratio": lambda: x.size < 1 << 20 or (x == 0).mean() >= 0.8 * stats["zero_ratio"],
        "only_column": lambda: not np.delete(x, stats["only_column"], axis=-1).any(),
        "normalized": lambda: (x >= 0).all() and np.allclose(rows.sum(-1), 1, atol=4 * eps),
        "lower_triangular": lambda: not np.triu(x, 1).any(),
        "upper_triangular": lambda: not np.tril(x, -1).any(),
        "whole": lambda: (finite % 1 == 0).all(),
        "all_true": x.all,
        "all_false": lambda: not x.any(),
        "true_ratio": lambda: x.sum() == round(x.size * stats["true_ratio"]),
    }
    assert [name for name in stats if name in checks and not checks[name]()] == []


@settings(max_examples=1500)
@given(specs())
@example(Tensor.float16((2, 2)).stats(positive=True, max=1e-6))
@example(Tensor.float16((7, 7)).stats(positive_definite=True, min=6e4))
def test_every_accepted_spec_gets_data_that_satisfies_it(spec):
    check_data(spec)


MANY = (1 << 20) + 77
LARGE_SHAPES = [
    (MANY,),
    (2, MANY),
    (MANY // 3, 4),
    (3, MANY // 2),
    (MANY // 8, 3, 3),
    (2, 1030, 1030),
    (25, 210, 210),
]


@pytest.mark.slow
@settings(max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
@given(specs(), st.sampled_from(LARGE_SHAPES))
def test_so_does_every_large_one(small, shape):
    try:
        spec = TensorSpec.of(small.dtype, shape).with_stats(**small.constraints.given())
    except SpecError:
        reject()
    assume(is_streamed(spec))
    check_data(spec)


@pytest.mark.parametrize(
    "spec",
    [
        Tensor.float32((MANY,)).stats(min=2, max=2.00003),
        Tensor.float64((MANY,)).stats(mean=1, std=2, min=0),
        Tensor.bfloat16((MANY,)).stats(whole=True, nonzero=True),
        Tensor.float16((MANY,)).stats(has_nan=True, has_inf=True),
        Tensor.complex64((MANY,)).stats(real_min=1, has_nan=True),
        Tensor.int8((MANY,)).stats(low=-128, high=128, nonzero=True),
        Tensor.uint64((MANY,)).stats(low=2**63, high=2**64),
        Tensor.int32((MANY,)).stats(low=-5, high=MANY - 4, unique=True, nonzero=True),
        Tensor.int64((2, MANY)).stats(low=-9, high=10, nonzero=True, sorted=True),
        Tensor.int32((MANY // 3, 4)).stats(low=0, high=3, row_step=5, column_step=2),
        Tensor.int16((3, MANY // 2)).stats(only_column=70_000),
        Tensor.bool((MANY,)).stats(true_ratio=0.37),
        Tensor.float32((2, MANY)).stats(sorted=True, zero_ratio=0.25),
        Tensor.float32((MANY // 3, 4)).stats(sorted=True),
        Tensor.float32((MANY // 3, 4)).stats(normalized=True),
        Tensor.float16((2, MANY)).stats(normalized=True),
        Tensor.float32((MANY // 8, 3, 3)).stats(diagonally_dominant=True, lower_triangular=True),
        Tensor.float32((3, MANY // 2)).stats(diagonally_dominant=True, upper_triangular=True),
        Tensor.float64((900, 35, 35)).stats(positive_definite=True),
        Tensor.complex128((900, 35, 35)).stats(hermitian=True),
    ],
    ids=lambda spec: f"{spec.dtype}{spec.shape}{list(spec.constraints.given())}",
)
def test_a_large_tensor_keeps_its_stats_in_every_range(spec):
    assert is_streamed(spec)
    check_data(spec)


def check_data(spec):
    with np.errstate(all="ignore"):
        stored = generate(spec, "key")
        assert (stored.shape, stored.dtype) == (spec.shape, storage_of(spec.dtype))
        again, source = np.empty(spec.size, stored.dtype), source_of(spec, "key")
        cuts = sorted({0, spec.size // 7, spec.size // 2, min(spec.size // 2 + 1, spec.size), spec.size})
        for start, stop in reversed(list(itertools.pairwise(cuts))):
            source.fill(again[start:stop], start)
        assert np.array_equal(stored.reshape(-1).view(np.uint8), again.view(np.uint8))
        overrides = {"flip_chance", "causal", "mask_ratio"}.intersection(spec.constraints.given())
        if spec.size and spec.elements is None and not overrides:
            check_stats(spec, decode(stored, spec.dtype))


def test_masks():
    above = ~np.tri(5, dtype=bool)
    assert (values_of(Tensor.bool((2, 5, 5)).stats(all_true=True, causal=True)) == ~above).all()
    assert (values_of(Tensor.bool((5, 5)).stats(all_false=True, causal=True, mask_value=True)) == above).all()
    additive = values_of(Tensor.bfloat16((5, 5)).stats(min=0, max=0, causal=True))
    assert (additive == np.where(above, -np.inf, 0)).all()
    for causal in (False, True):
        scores = values_of(Tensor.float32((9, 5, 5)).stats(mask_ratio=1.0, mask_value=-1e9, causal=causal))
        assert ((scores != -1e9).sum(-1) == 1).all()
    labels = values_of(Tensor.int64((1000,)).stats(low=0, high=3, mask_ratio=0.25, mask_value=-100))
    assert (set(labels.tolist()), (labels == -100).sum()) == ({-100, 0, 1, 2}, 250)
    for dtype, stats in (("int8", {"mask_ratio": 0.5}), ("float16", {"causal": True, "mask_value": -1e9})):
        with pytest.raises(SpecError, match="mask_value"):
            getattr(Tensor, dtype)((2, 2)).stats(**stats)


def test_mean_and_std():
    x = values_of(Tensor.float32((200_000,)).stats(mean=5, std=0.5))
    assert (x.mean(), x.std()) == pytest.approx((5, 0.5), abs=0.01)


def test_unique_can_fill_its_whole_range():
    assert sorted(values_of(Tensor.int8((255,)).stats(low=-128, high=128, unique=True, nonzero=True))) == [
        *range(-128, 0),
        *range(1, 128),
    ]
    assert np.unique(values_of(Tensor.bfloat16((129,)).stats(min=1, max=2, unique=True))).size == 129


def test_values_are_row_major_or_fill():
    assert values_of(Tensor.int64((2, 2)).values([1, 2, 3, 2**63 - 1])).tolist() == [[1, 2], [3, 2**63 - 1]]
    assert values_of(Tensor.bfloat16((3,)).values(1.5)).tolist() == [1.5] * 3


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_default_values_reach_clamps_and_imaginary_parts(name):
    for key in "abcdefgh":
        x = values_of(getattr(Tensor, name)((4,)), key)
        assert x.real.max() > 6
        assert x.real.min() < -6
        assert (np.abs(x.imag).max() > 6) == (name == "complex64")


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_formats_that_numpy_lacks_agree_with_ml_dtypes(name):
    dtype, theirs = DTYPES[name], getattr(ml_dtypes, name)
    every = np.arange(256**dtype.itemsize).astype(storage_of(dtype))
    np.testing.assert_array_equal(decode(every, dtype), every.view(theirs).astype(np.float32))
    grid = np.sort(decode(every, dtype)[np.isfinite(decode(every, dtype))])
    x = np.concatenate(
        [grid, grid[1:] / 2 + grid[:-1] / 2, np.random.default_rng(0).normal(size=999).astype(np.float32)]
    )
    np.testing.assert_array_equal(encode(x, dtype), x.astype(theirs).view(storage_of(dtype)))


def test_cotangents_are_the_same_numbers_in_every_precision():
    drawn = [
        decode(cotangent(DTYPES[name], (50,), "k"), DTYPES[name])
        for name in ("bfloat16", "float16", "float64")
    ]
    assert drawn[0].tolist() == drawn[1].tolist() == drawn[2].tolist()
    assert np.unique(drawn[0]).size > 30


def test_the_data_of_a_key_never_changes():
    chosen = [
        Tensor.float32((100,)),
        Tensor.float64((4, 4)).stats(positive_definite=True),
        Tensor.int32((9,)),
        Tensor.bool((9,)),
    ]
    assert digest(generate(spec, "0/key") for spec in chosen) == 1932618720
    assert digest(generate(spec, "1/key") for spec in chosen) != 1932618720


@pytest.mark.parametrize("size", [5, 2036, 100_001])
def test_a_digest_sees_one_bit_and_the_order(size):
    data = generate(Tensor.float32((size,)), "key")
    others = [np.roll(data, 2), np.sort(data)]
    for at in (0, size // 2, size - 1):
        others.append(data.copy())
        others[-1].view(np.uint32)[at] ^= 1
    assert digest([data.copy()]) == digest([data]) not in {digest([each]) for each in others}


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize("name", ["bool", "bfloat16", "float32"])
def test_large_views_come_back_as_they_read(lab, framework, name):
    for index in ("slice(7, None, None)", "slice(7, None, 2)"):
        text = f"Tensor.__getitem__(Tensor.{name}((500, 300)), {index})"
        key = f"0/{lab.result(text, framework, None).job.entry.id}/0"
        expected = values_of(getattr(Tensor, name)((500, 300)), key)[7 :: 1 + ("2" in index)]
        np.testing.assert_array_equal(lab.values(text, framework)["out"], expected, strict=True)


@pytest.mark.parametrize("name", ["float32", "bfloat16", "int8", "complex64"])
def test_a_large_input_takes_little_more_than_its_size(name, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)  # Each thread has a few megabytes of its own.
    spec = getattr(Tensor, name)(((1 << 26) // DTYPES[name].itemsize,))
    tracemalloc.start()
    generate(spec, "key")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * spec.nbytes


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int16", "int64", "float16", "bfloat16", "float64", "complex64", "complex128"]
)
def test_tensors_reach_each_framework_and_come_back(lab, framework, name):
    for shape, state in (((3, 5), ""), ((), ""), ((0, 2), ""), ((3, 5), ".state(is_contiguous=False)")):
        text = f"Tensor.detach(Tensor.{name}({shape}){state})"
        key = f"0/{lab.result(text, framework, None).job.entry.id}/0"
        np.testing.assert_array_equal(
            lab.values(text, framework)["out"], values_of(getattr(Tensor, name)(shape), key), strict=True
        )


@pytest.mark.parametrize("framework", ["paddle", "torch"])
def test_non_contiguous_inputs_really_are(lab, framework):
    assert lab.values("layout(Tensor.float32((3, 4)))", framework)["out"]
    assert not lab.values(
        "layout(Tensor.float32((3, 4)).state(is_contiguous=False, need_grad=True))", framework
    )["out"]


@pytest.mark.parametrize("stat", ["positive", "positive_definite"])
def test_positive_needs_a_bound_that_the_dtype_does_not_round_to_zero(stat):
    with pytest.raises(SpecError, match="max=1e-06"):
        Tensor.float8_e4m3fn((2, 2)).stats(**{stat: True}, max=1e-6)

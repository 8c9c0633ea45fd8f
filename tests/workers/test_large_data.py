"""What a tensor of billions of elements looks like, seen through ranges of it."""

import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from framework_workers import datagen
from framework_workers.datagen import at_once, constraints, cotangent, digest, generate, large
from framework_workers.datagen.sources import cotangent_source, is_streamed, source_of
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DTYPES, Tensor

HUGE = (1 << 34) + 5
MANY = (1 << 20) + 1
PLAIN = [getattr(Tensor, name)((HUGE,)) for name in DTYPES]
FLOATS = [
    getattr(Tensor, name)((HUGE,)).stats(**stats)
    for name in ("bfloat16", "float32", "float64")
    for stats in ({}, {"min": -1, "max": 3}, {"mean": 2, "std": 3})
]
MASKS = [
    Tensor.bool((HUGE,)).stats(true_ratio=0.5),
    Tensor.bool((HUGE,)).stats(all_true=True, flip_chance=0.3),
    Tensor.float32((HUGE,)).stats(min=1, max=1, mask_ratio=0.3, mask_value=0),
]


def named(spec):
    return f"{spec.dtype}{spec.constraints.given() or ''}"


def read(source, dtype, start, count):
    out = np.empty(count, storage_of(dtype))
    source.fill(out, start)
    values = decode(out, dtype)
    return (values.real + values.imag).astype(float) if dtype.kind == "complex" else values.astype(float)


def largest_correlation(stretches):
    """Between any two of them, in standard errors."""
    return np.abs(np.triu(np.corrcoef(stretches), 1)).max() * len(stretches[0]) ** 0.5


@pytest.mark.parametrize("spec", PLAIN + FLOATS[1:] + MASKS, ids=named)
def test_stretches_are_unrelated_at_any_distance_by_which_an_index_may_wrap(spec):
    source = source_of(spec, "key")
    starts = [0, *(1 << power for power in range(12, 34)), *(3 << power for power in range(12, 32))]
    assert largest_correlation([read(source, spec.dtype, start, 4096) for start in starts]) < 5
    first = read(source, spec.dtype, 0, 1 << 16)
    assert largest_correlation([first[lag:][: 1 << 15] for lag in (0, *(1 << n for n in range(12)))]) < 5


@pytest.mark.parametrize("spec", [FLOATS[0], FLOATS[3], FLOATS[5], Tensor.int8((HUGE,)), MASKS[0]], ids=named)
def test_no_stretch_comes_again_at_another_place(spec):
    """Blocks draw on pools and tables, so a stretch could return in any of them, shifted."""
    source, length = source_of(spec, "key"), 128 if spec.dtype.kind == "bool" else 32 // spec.dtype.itemsize
    blocks = np.empty((24, (1 << 18) // spec.dtype.itemsize), storage_of(spec.dtype))
    for index, block in enumerate(blocks):
        source.fill(block, index << 29)
    stretches = blocks.reshape(-1, length).view(np.uint64)
    hashes = stretches @ np.random.default_rng(0).integers(0, 2**64, stretches.shape[1], np.uint64)
    assert np.unique(hashes).size == hashes.size
    spectra = np.fft.rfft([(x := decode(each, spec.dtype).astype(float)) - x.mean() for each in blocks[:5]])
    at_every_shift = np.fft.irfft(spectra[1:] * spectra[0].conj()) / np.fft.irfft(np.abs(spectra[0]) ** 2)[0]
    assert np.abs(at_every_shift).max() < 0.03


@pytest.mark.parametrize("name", ["bfloat16", "float32", "complex64"])
def test_inputs_and_cotangents_are_unrelated(name):
    spec = getattr(Tensor, name)((HUGE,))
    keys = [f"0/case/{index}" for index in range(6)]
    sources = [source_of(spec, key) for key in keys] + [
        cotangent_source(spec.dtype, spec.shape, key) for key in keys
    ]
    stretches = [read(each, spec.dtype, start, 8192) for each in sources for start in (0, 1 << 31, 1 << 32)]
    assert max(largest_correlation(stretches), largest_correlation(np.abs(stretches))) < 5


@pytest.mark.parametrize("spec", [*FLOATS, Tensor.int8((HUGE,)), Tensor.int64((HUGE,))], ids=named)
def test_the_distribution_is_that_of_a_small_tensor(spec):
    source, count = source_of(spec, "key"), 1 << 15
    parts = np.array([read(source, spec.dtype, (index << 29) + 64, count) for index in range(32)])
    small = getattr(Tensor, spec.dtype.name)((parts.size,)).stats(**spec.constraints.given())
    expected, drawn = np.sort(decode(generate(small, "key"), spec.dtype).astype(float)), np.sort(parts, None)
    probes = expected[::1001]
    assert (
        np.abs(np.searchsorted(drawn, probes) - np.searchsorted(expected, probes)).max() < 0.004 * drawn.size
    )
    assert drawn[[99, -100]] == pytest.approx(expected[[99, -100]], abs=0.2 * expected.std())
    assert np.unique(drawn[drawn > 1]).size > 0.95 * np.unique(expected[expected > 1]).size
    # Sums vary as those of independent elements do.
    assert parts.reshape(-1, 256).sum(-1).std() == pytest.approx(16 * expected.std(), rel=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bool", "int8", "int32", "bfloat16", "float32"])
def test_the_mean_of_a_billion_elements_has_no_bias(name):
    spec, count = getattr(Tensor, name)((HUGE,)), 1 << 18
    source = source_of(spec, "key")
    std, mean = read(source, spec.dtype, 0, count).std(), 0.5 * (name == "bool")
    errors = [(read(source, spec.dtype, at, count).mean() - mean) / std for at in range(0, 1 << 30, count)]
    assert abs(np.mean(errors)) * 2**15 < 4
    assert np.std(errors) * count**0.5 == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("ratio", [1e-6, 0.6, 1 - 3e-6])
def test_a_ratio_is_exact_though_long_rows_differ_in_it(ratio):
    mask = generate(Tensor.bool((23, 1 << 19)).stats(true_ratio=ratio), "key")
    counts = np.array([np.count_nonzero(row) for row in mask])
    assert counts.sum() == round(mask.size * ratio)
    assert counts.std() == pytest.approx((mask.shape[1] * ratio * (1 - ratio)) ** 0.5, rel=0.5)


def test_all_of_a_large_tensor_comes_out_both_ways():
    spec = Tensor.bool((1 << 21,)).stats(all_true=True, flip_chance=0.693 / 2**21)
    flips = [np.flatnonzero(~generate(spec, str(key))) for key in range(100)]
    assert 35 < sum(each.size == 0 for each in flips) < 65
    assert np.bincount(np.concatenate(flips) >> 19).min() > 7


@pytest.mark.parametrize(
    "spec",
    [
        *(each for each in FLOATS if not each.constraints.is_normal),
        Tensor.float16((HUGE,)).stats(positive=True),
        Tensor.float32((HUGE,)).stats(min=-3e38, max=3e38),
        Tensor.int8((HUGE,)),
        Tensor.uint8((HUGE,)).stats(low=0, high=100, nonzero=True),
        Tensor.int64((HUGE,)).stats(low=-(2**63), high=2**63),
    ],
    ids=named,
)
def test_the_extremes_lie_at_the_end_and_within_the_bounds(spec):
    source, stats = source_of(spec, "key"), spec.constraints
    body, end = (read(source, spec.dtype, at, 1 << 18) for at in (HUGE * 15 // 16, HUGE - (1 << 18)))
    low, high = stats.limits(spec.dtype) if spec.dtype.inexact else stats.limits(spec.dtype, HUGE)
    assert low <= end.min() < body.min() < body.max() < end.max() <= high
    assert ((body.min() <= end) & (end <= body.max())).mean() == pytest.approx(0.5, abs=0.1)
    assert end.all() or not stats.nonzero


@pytest.mark.parametrize("name", ["int8", "bfloat16", "float64"])
def test_the_end_is_the_same_in_any_ranges_and_its_stretches_are_unrelated(name):
    spec = getattr(Tensor, name)((HUGE,))
    source, first = source_of(spec, "key"), HUGE - HUGE // 32 - 5000
    in_ranges = [read(source, spec.dtype, first + 9973 * at, 9973) for at in range(120)]
    assert (np.concatenate(in_ranges) == read(source, spec.dtype, first, 9973 * 120)).all()
    starts = [HUGE - (1 << power) for power in range(12, 29)]
    assert largest_correlation([read(source, spec.dtype, start, 4096) for start in starts]) < 5


@pytest.mark.parametrize("expected", [0.35, 0.7, 5.0])
def test_rare_flips_come_at_the_end_and_are_as_many_as_ever(expected):
    size = 17_000_000
    spec = Tensor.bool((size,)).stats(all_false=True, flip_chance=expected / size)
    flips = [np.flatnonzero(generate(spec, str(key))) for key in range(100)]
    assert np.mean([each.size for each in flips]) == pytest.approx(expected, abs=0.3 * expected**0.5)
    in_end = [np.count_nonzero(each >= size - size // 32) for each in flips]
    assert np.mean(in_end) == pytest.approx(min(expected, 0.7), abs=0.22)


def test_fixed_tensors_differ_only_in_their_flips():
    fixed = Tensor.float32((MANY,)).stats(fixed=True)
    values, one, other = generate(fixed, "a"), *(generate(fixed.stats(flip_chance=0.01), key) for key in "bc")
    assert ((one == values) | (one == 0)).all()
    assert (one != other).mean() == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("shape", [(50_000, 5, 5), (2, 1100, 1100)])
def test_masks(shape):
    above = ~np.tri(shape[-1], dtype=bool)
    assert (generate(Tensor.bool(shape).stats(all_true=True, causal=True), "key") == ~above).all()
    assert (
        generate(Tensor.bool(shape).stats(all_false=True, causal=True, mask_value=True), "key") == above
    ).all()
    additive = generate(Tensor.float16(shape).stats(min=0, max=0, causal=True), "key")
    assert (additive == np.where(above, -np.inf, 0)).all()
    for causal in (False, True):
        scores = generate(Tensor.float32(shape).stats(mask_ratio=1.0, mask_value=-1e9, causal=causal), "key")
        assert ((scores != -1e9).sum(-1) == 1).all()
    labels = generate(Tensor.int64(shape).stats(low=0, high=3, mask_ratio=0.25, mask_value=-100), "key")
    assert (labels == -100).sum() == labels.size // 4


def test_a_causal_mask_is_right_beyond_2_to_the_32():
    width, row = 100_003, 77_777
    source = source_of(Tensor.bool((3, width, width)).stats(all_true=True, causal=True), "key")
    assert (read(source, DTYPES["bool"], (2 * width + row) * width, width) == (np.arange(width) <= row)).all()


@pytest.mark.parametrize("shape", [(1 << 40, 6, 6), (99, 4, MANY // 3), (99, MANY // 3, 4)])
def test_matrices_have_ranks_of_their_own(shape):
    spec, full = Tensor.float32(shape).stats(random_rank=True), min(shape[1:])
    matrices = read(source_of(spec, "key"), spec.dtype, 0, 8 * shape[1] * shape[2]).reshape(8, *shape[1:])
    ranks = set(np.linalg.matrix_rank(matrices[:, :99, :99]).tolist())
    assert len(ranks) > 1
    assert ranks <= set(range(full // 2, full + 1))


def test_long_sorted_rows_differ():
    first, second = generate(Tensor.float32((2, MANY)).stats(sorted=True), "key")
    assert (first != second).mean() > 0.99


def test_cotangents_are_the_same_numbers_in_every_precision():
    made = [cotangent(DTYPES[name], (MANY,), "k") for name in ("bfloat16", "float16", "float64")]
    assert (decode(made[0], DTYPES["bfloat16"]) == made[2]).all()
    assert (made[1] == made[2]).all()
    assert np.unique(np.abs(made[2]))[[0, -1]].tolist() == [0.5, 2 - 2**-6]
    source = cotangent_source(DTYPES["float16"], (MANY,), "k")
    assert (read(source, DTYPES["float16"], 131_000, 99) == made[2][131_000:][:99]).all()
    assert (
        cotangent(DTYPES["complex64"], (MANY,), "k") == cotangent(DTYPES["complex128"], (MANY,), "k")
    ).all()


def test_a_filled_tensor_is_streamed():
    for name, value in (("bfloat16", 1.5), ("uint64", 2**64 - 1), ("complex64", 2j), ("bool", True)):
        out = np.zeros(3, storage_of(DTYPES[name]))
        source_of(getattr(Tensor, name)((HUGE,)).values(value), "key").fill(out, 1 << 33)
        assert decode(out, DTYPES[name]).tolist() == [value] * 3


def test_threads_can_share_a_source():
    spec = Tensor.float32((MANY // 6, 7)).stats(mean=0, zero_ratio=0.3, sorted=True)
    source, out = source_of(spec, "key"), np.empty(spec.size, np.float32)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: source.fill(out[at : at + 9973], at), range(0, spec.size, 9973)))
    assert (out == generate(spec, "key").reshape(-1)).all()
    with pytest.raises(IndexError, match="not among"):
        source.fill(out, 1)


def test_a_constraint_without_a_rule_still_holds(monkeypatch):
    class Descending(constraints.Constraint):
        stat = "sorted"

        def apply(self, values):
            return np.sort(values)[::-1].copy()

    for module in (at_once, large):
        monkeypatch.setattr(module, "IN_ORDER", (Descending,))
    monkeypatch.delitem(large.RULES, "sorted")
    spec = Tensor.int32((MANY,)).stats(sorted=True)
    assert not is_streamed(spec)
    assert (np.diff(read(source_of(spec, "key"), spec.dtype, 0, MANY)) <= 0).all()


def test_the_bits_of_the_largest_small_tensors_never_change():
    shape = (1 << 20,)
    arrays = [
        generate(getattr(Tensor, name)(shape), "key") for name in ("float32", "bfloat16", "int8", "bool")
    ]
    arrays += [cotangent(DTYPES[name], shape, "key") for name in ("bfloat16", "complex64")]
    assert digest(arrays) == 1680374879


def test_the_bits_of_large_tensors_are_the_same_everywhere():
    others = [
        Tensor.int64((HUGE,)).stats(unique=True),
        Tensor.int64((HUGE,)).stats(low=0, high=1 << 40),
        Tensor.float32((HUGE,)).stats(sorted=True, zero_ratio=0.25),
        Tensor.float16((HUGE,)).stats(normalized=True),
        Tensor.float16((HUGE, 3, 3)).stats(diagonally_dominant=True),
        Tensor.float32((HUGE,)).stats(has_nan=True, nonzero=True),
    ]
    arrays = []
    for spec in itertools.chain(PLAIN, FLOATS, MASKS, others):
        for start in ((1 << 32) - 2500, spec.size - 5000):
            arrays.append(np.empty(5000, storage_of(spec.dtype)))
            source_of(spec, "key").fill(arrays[-1], start)
    assert digest(arrays) == 2817084475


def test_a_digest_does_not_depend_on_how_it_is_shared_out(monkeypatch):
    data = generate(Tensor.float32((100_001,)), "key")
    expected = digest([data])
    monkeypatch.setattr(datagen, "_ROWS_FOR_A_THREAD", 7)
    assert digest([data]) == expected


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_converting_takes_little_more_than_the_result(name):
    dtype = DTYPES[name]
    stored = generate(getattr(Tensor, name)((2000, 2000)), "key")
    tracemalloc.start()
    again = encode(decode(stored.T, dtype).T, dtype)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (again == stored).all()
    assert peak < 1.15 * (4 * stored.size + stored.nbytes)

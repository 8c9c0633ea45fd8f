import math
from fractions import Fraction

import numpy as np
import pytest

from framework_workers.execute.metrics import locate, locate_bits, measure
from pytest_tensorspec.runtime.arrays import stored


def measured(a, b, rtol=0.0):
    return measure(stored(a), stored(b), rtol)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("size", [1, 1000, 100_003])
def test_figures_follow_their_definitions(dtype, size):
    rng = np.random.default_rng(size)
    a, b = (
        (rng.normal(size=size) + (1j * rng.normal(size=size) if "complex" in dtype else 0)).astype(dtype)
        for _ in "ab"
    )
    x, y = a.astype(complex), b.astype(complex)
    apart = np.abs(x - y)
    found = measured(a, b, 0.5)
    expected = (
        apart.max(),
        apart.mean(),
        (apart**2).sum() / (abs(x) ** 2 + abs(y) ** 2).sum(),
        abs(y).max(),
        max((apart - 0.5 * abs(y)).max(), 0),
    )
    assert (found.max_abs, found.mean_abs, found.rel, found.peak, found.excess) == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float32", 1e-30), ("float32", 1e38), ("float64", 1e-200), ("float64", 1e300)]
)
def test_rel_survives_squares_that_leave_the_range(dtype, scale):
    x = np.array([scale, -scale], dtype)
    assert measured(x, -x).rel == pytest.approx(2)


def test_large_integers_differ_exactly():
    assert measured(np.array([2**62 + 1]), np.array([2**62])).max_abs == 1
    assert measured(np.array([2**63 - 1]), np.array([-(2**63)])).max_abs == float(Fraction(2**64 - 1))
    assert measured(np.array([0], "uint64"), np.array([2**64 - 1], "uint64")).max_abs == 2.0**64


def test_nans_and_infinities_must_stand_in_the_same_places():
    a = np.array([math.nan, math.inf, -math.inf, math.nan, math.inf, 1.0, 2.0])
    b = np.array([math.nan, math.inf, math.inf, 1.0, math.nan, 1.0, 2.5])
    found = measured(a, b)
    assert (found.misplaced, found.max_abs, found.peak, found.all_nan) == (3, 0.5, 2.5, False)
    assert measured(a[:1], -a[:1]).all_nan


def test_signed_zeros_are_equal_but_not_identical():
    found = measured(np.array([0.0]), np.array([-0.0]))
    assert (found.max_abs, found.rel, found.identical) == (0, 0, False)


def test_locate_counts_places_and_finds_the_worst():
    a = np.zeros(128_000, "float32")
    b = a.copy()
    b[[5, 100_000, 127_999]] = 1, 3, 0.01
    place = locate(stored(a), stored(b), 0.0, 0.1)
    assert (place.count, place.index, place.a, place.b) == (2, 100_000, 0.0, 3.0)
    assert np.flatnonzero(place.bins).tolist() == [0, 50]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("beside", [1.0, 0.0, math.nan], ids=["ordinary", "zeros", "nans"])
def test_max_ulp_counts_the_numbers_between_at_any_size(dtype, beside):
    info = np.finfo(dtype)
    for start in (0.0, info.smallest_subnormal, info.tiny, 1e-3, 1.0, -1.5, info.max / 2.5):
        b = np.full(40, beside, dtype)
        b[7] = start
        a = b.copy()
        for _ in range(3):
            a[7] = np.nextafter(a[7], np.copysign(info.max, a[7]))
        assert measured(a, b).max_ulp == 3, start


def test_max_ulp_is_in_the_coarser_dtype_and_stays_finite():
    assert measured(np.array([1.0], "float32"), np.array([1 + 2.0**-25])).max_ulp == 0.25
    assert measured(np.array([8.0, 1], "float32"), np.array([0.0, 1], "float32")).max_ulp == 2.0**152
    assert measured(np.array([8.0]), np.array([0.0])).max_ulp == np.finfo("float64").max


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64", "complex128"])
def test_elements_whose_bits_differ_are_counted_once_each(dtype):
    a = np.zeros((4, 6), dtype)
    b = a.copy()
    b[1, 2] = b[3, 0] = -a[0, 0]
    place = locate_bits(stored(a), stored(b))
    assert (place.count, place.index, repr(place.b)) == (2, 8, repr(b[1, 2].item()))

"""The stats that let an op's answer come out both ways."""

import numpy as np
import pytest

from framework_workers.datagen import digest, generate
from framework_workers.spec import SpecError, Tensor


@pytest.mark.parametrize(
    "spec",
    [
        Tensor.float32((200, 6, 9)).stats(random_rank=True),
        Tensor.float64((200, 6, 6)).stats(random_rank=True, symmetric=True),
        Tensor.complex64((200, 6, 6)).stats(random_rank=True, hermitian=True),
    ],
)
def test_random_rank_gives_every_rank_from_half_to_full(spec):
    assert set(np.linalg.matrix_rank(generate(spec, "key")).tolist()) == {3, 4, 5, 6}


def test_fixed_tensors_are_equal_for_every_key_but_their_flips_are_not():
    fixed = Tensor.float32((50,)).stats(fixed=True)
    values = generate(fixed, "one")
    assert np.unique(values).size == 50
    assert np.array_equal(values, generate(fixed, "another"))
    flipped = [generate(fixed.stats(flip_chance=0.2), key) for key in ("one", "another")]
    assert not np.array_equal(*flipped)
    assert all(((each == values) | (each == 0)).all() for each in flipped)


@pytest.mark.parametrize(
    ("spec", "usual"),
    [
        (Tensor.bool((100_000,)).stats(all_true=True), True),
        (Tensor.int8((100_000,)).stats(low=0, high=1), False),
        (Tensor.bfloat16((100_000,)).stats(zero_ratio=1), False),
        (Tensor.complex64((100_000,)), True),
    ],
)
def test_flip_chance_turns_the_truth_of_that_share(spec, usual):
    flipped = generate(spec.stats(flip_chance=0.1), "key").astype(bool) != usual
    assert flipped.mean() == pytest.approx(0.1, abs=0.005)


def test_complex_specials_stand_in_one_part_at_a_time():
    x = generate(Tensor.complex64((5,)).stats(has_nan=True, has_inf=True), "key")
    assert [int(test(part).sum()) for test in (np.isnan, np.isinf) for part in (x.real, x.imag)] == [1] * 4
    assert np.isfinite(x).sum() == 1


def test_only_column_leaves_zeros_in_the_others():
    x = generate(Tensor.int64((40, 3)).stats(low=0, high=90, only_column=1), "key")
    assert x.any(axis=0).tolist() == [False, True, False]


def test_their_data_never_changes():
    chosen = [
        Tensor.float32((3, 4, 5)).stats(random_rank=True),
        Tensor.int32((30,)).stats(fixed=True, flip_chance=0.3),
        Tensor.complex64((40,)).stats(zero_ratio=0.3, has_nan=True, has_inf=True),
    ]
    assert digest(generate(spec, "0/key") for spec in chosen) == 1479144983


@pytest.mark.parametrize(
    ("spec", "stats", "message"),
    [
        (Tensor.float32((4,)), {"random_rank": True}, "needs matrices"),
        (Tensor.float32((4, 4)), {"random_rank": True, "positive_definite": True}, "cannot be combined"),
        (Tensor.bool((4,)), {"flip_chance": 1.5}, "between 0 and 1"),
        (Tensor.int32((4, 2)), {"only_column": 2}, "not on the last axis"),
        (Tensor.int32((4, 2)), {"only_column": 0, "low": 1}, "0 outside"),
        (Tensor.complex64((2,)), {"has_nan": True, "has_inf": True}, "need 3"),
        (Tensor.complex64((4,)), {"zero_ratio": 0.5, "real_min": 1}, "0 outside"),
    ],
)
def test_stats_that_no_data_satisfies_are_refused(spec, stats, message):
    with pytest.raises(SpecError, match=message):
        spec.stats(**stats)

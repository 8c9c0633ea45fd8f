"""Data that is generated from a measured spec must resemble the real tensor."""

import numpy as np
import pytest

from framework_workers.datagen import generate
from framework_workers.record.measuring import resembling
from framework_workers.spec import DTYPES, TensorSpec


def measured(real, **state):
    spec = TensorSpec.of(DTYPES[real.dtype.name], real.shape).with_state(**state)
    return resembling(spec, lambda index: real[index])


def imitation(real, **state):
    return generate(measured(real, **state), "key")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("scale", [1e-12, 0.02, 300.0, 1e6])
def test_the_scale_is_kept_and_no_element_is(rng, scale):
    real = rng.normal(scale, scale, (8, 100, 70)).astype(np.float32)
    made = imitation(real)
    assert (made.mean(), made.std()) == pytest.approx((scale, scale), rel=0.1)
    assert measured(real).elements is None
    assert all(value == float(f"{value:.2g}") for value in measured(real).constraints.given().values())


def test_signs_and_zeros_are_kept(rng):
    assert imitation(rng.lognormal(-20, 3, 5000).astype(np.float32)).min() > 0
    activations = imitation(np.maximum(rng.normal(size=5000), 0))
    assert (activations.min(), (activations == 0).mean()) == pytest.approx((0, 0.5), abs=0.07)


@pytest.mark.parametrize("lowest", [-np.inf, np.finfo(np.float32).min, -1e9, -1e4])
@pytest.mark.parametrize("length", [8, 700])
def test_a_causal_mask_is_kept(lowest, length):
    real = np.where(np.tri(length, dtype=bool), 0, lowest).astype(np.float32)[None].repeat(2, 0)
    assert (imitation(real) == real).all()
    assert (imitation(real == 0) == (real == 0)).all()


@pytest.mark.parametrize("padded", [(slice(2, None), ..., slice(400, None)), (7, 0, 77, 77)])
def test_a_mask_is_seen_though_the_first_matrix_has_none(padded):
    real = np.zeros((8, 1, 512 if len(padded) == 3 else 128, 512), np.float32)
    real[padded] = -np.inf
    made = imitation(real)
    assert set(np.unique(made)) == {-np.inf, 0}
    assert np.isfinite(made).any(-1).all()


def test_indices_stay_valid(rng):
    labels = np.where(rng.random(3000) < 0.3, -100, rng.integers(0, 10, 3000))
    assert set(imitation(labels)) == {-100, *range(10)}
    pixels = np.where(rng.random(3000) < 0.1, 255, rng.integers(0, 19, 3000))
    assert set(imitation(pixels)) == {255, *range(19)}
    assert sorted(imitation(rng.permutation(3000))) == list(range(3000))
    assert (np.diff(imitation(np.sort(rng.integers(0, 50, 3000)))) >= 0).all()


def test_offsets_start_at_zero_and_stay_within_their_data(rng):
    real = np.cumsum([0, *rng.integers(0, 9, 500)])
    made = imitation(real)
    assert (made[0], (np.diff(made) >= 0).all()) == (0, True)
    assert real[-1] / 2 < made[-1] <= real[-1]


@pytest.mark.parametrize("size", [257, 1200, 99_999])
def test_a_boolean_index_selects_as_many_elements(rng, size):
    real = rng.random(size) < 0.4937
    assert imitation(real).sum() == real.sum()


def test_structure_is_kept(rng):
    factor = np.tril(rng.normal(size=(6, 6))) + 3 * np.eye(6)
    assert np.linalg.eigvalsh(imitation(factor @ factor.T)).min() > 0
    assert not np.triu(imitation(factor), 1).any()
    assert imitation(rng.dirichlet(np.ones(7), 20)).sum(-1) == pytest.approx(1)


def test_an_untrained_parameter_gets_values_that_a_kernel_cannot_ignore():
    assert not imitation(np.zeros(64)).any()
    assert imitation(np.zeros(64), need_grad=True).all()


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_diverged_tensor_keeps_its_specials(rng, special):
    real = rng.normal(size=500)
    real[::9] = special
    made = imitation(real)
    assert np.array_equal(np.unique(made[~np.isfinite(made)]), [special], equal_nan=True)
    assert np.abs(made[np.isfinite(made)]).max() < 5

"""The oracle itself, against mpmath, against identities, and at the numbers that are not ordinary."""

import math

import mpmath as mp
import numpy as np
import pytest
from support import ROOT

from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.accuracy.functions import function_of
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.runtime.pool import ORACLE

X = "Tensor.float64((1,))"
GRAD = ".state(need_grad=True)"
ANY = [-712.0, -45.0, -3.3, -0.7, -1e-9, 1e-30, 0.4, 1.7, 19.5, 705.0]
POSITIVE = [1e-200, 1e-9, 0.4, 1.000001, 2.5, 19.5, 1e200]
WITHIN_ONE = [-0.999999, -0.3, 1e-30, 0.6, 1 - 2**-50]
SHARES = [1e-200, 1e-9, 0.3, 0.500001, 1 - 2**-50]
inf, nan = math.inf, math.nan


def softplus(x):
    return mp.log1p(mp.exp(x))


BY_MPMATH = {
    **{name: (getattr(mp, name), ANY) for name in "sin cos tan sinh cosh tanh atan asinh exp expm1".split()},  # noqa: SIM905
    **{name: (getattr(mp, name), WITHIN_ONE) for name in ("asin", "acos", "atanh", "erfinv", "log1p")},
    **{name: (getattr(mp, name), POSITIVE) for name in ("sqrt", "log", "log10", "digamma")},
    "acosh": (mp.acosh, POSITIVE[3:]),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "rsqrt": (lambda x: x**-0.5, POSITIVE),
    "exp2": (lambda x: 2**x, ANY),
    "erf": (mp.erf, ANY),
    "erfc": (mp.erfc, ANY),
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), [*ANY[2:], 3e6]),
    "ndtr": (mp.ncdf, ANY),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), [*ANY, -3e6]),
    "ndtri": (lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1), SHARES[1:]),
    "logit": (lambda x: mp.log(x / (1 - x)), SHARES),
    "entr": (lambda x: -x * mp.log(x), POSITIVE),
    "sinc": (mp.sincpi, ANY[2:-1]),
    "i0": (lambda x: mp.besseli(0, x), ANY),
    "i1": (lambda x: mp.besseli(1, x), ANY),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), ANY),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), ANY),
    "gammaln": (lambda x: mp.loggamma(x).real, [-3.3, -0.7, *POSITIVE]),
    "polygamma({}, 2)": (lambda x: mp.psi(2, x), [-3.3, -0.7, 0.4, 19.5]),
    "multigammaln({}, 2)": (lambda x: mp.log(mp.sqrt(mp.pi) * mp.gamma(x) * mp.gamma(x - 0.5)), [0.7, 19.5]),
    "pow({}, 2.5)": (lambda x: x**2.5, POSITIVE[1:-1]),
    "nn.sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), ANY),
    "nn.silu": (lambda x: x / (1 + mp.exp(-x)), ANY),
    "nn.softplus": (lambda x: x if x > 20 else softplus(x), ANY),
    "nn.log_sigmoid": (lambda x: -softplus(-x), ANY),
    "nn.mish": (lambda x: x * mp.tanh(softplus(x)), ANY),
    "nn.tanhshrink": (lambda x: x - mp.tanh(x), ANY),
    "nn.elu": (lambda x: x if x > 0 else mp.expm1(x), ANY),
    "nn.gelu": (lambda x: x * mp.ncdf(x), ANY),
    "nn.gelu({}, True)": (
        lambda x: x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))),
        ANY,
    ),
}


def evaluate(lab, name, points):
    function = function_of(name.format(X) if "{" in name else f"{name}({X})", lab.runner.catalog)
    return function.evaluate(lab.runner.pool, ORACLE, np.array(points), FLOAT64)


@pytest.mark.parametrize("name", BY_MPMATH)
def test_values_and_slopes_are_those_of_mpmath(lab, name):
    function, points = BY_MPMATH[name]
    with mp.workprec(1500):
        steps = {mp.mpf(x): abs(x) * mp.mpf(2) ** -150 for x in points}
        values = [float(function(x)) for x in steps]
        slopes = [float((function(x + step) - function(x - step)) / (2 * step)) for x, step in steps.items()]
    found = evaluate(lab, name, points)
    np.testing.assert_allclose(found["value"], values, rtol=2.3e-16, atol=1e-323)
    np.testing.assert_allclose(found["gradient"], slopes, rtol=2.3e-16, atol=1e-323)


@pytest.mark.parametrize("name", "sqrt log asin acos atan acosh atanh exp tan sinh".split())  # noqa: SIM905
def test_complex_values_are_those_of_mpmath(lab, name):
    points = [1.5 + 0.25j, -3 - 1e-9j, -3 + 1e-9j, 1e-20 + 2j]
    with mp.workprec(300):
        right = [complex(getattr(mp, name)(mp.mpc(each))) for each in points]
    found = lab.values(f"{name}(Tensor.complex128((4,)).values({points}))", "exact")["out"]
    np.testing.assert_allclose(found, right, rtol=2.3e-16)


@pytest.mark.parametrize(
    ("name", "points", "values"),
    [
        ("log", [0.0, -1.0, inf, nan], [-inf, nan, inf, nan]),
        ("reciprocal", [0.0, -0.0, -inf], [inf, -inf, 0.0]),
        ("digamma", [0.0, -0.0, inf], [-inf, inf, inf]),
        ("gammaln", [0.0, -2.0, -inf], [inf, inf, inf]),
        ("erfinv", [1.0, -1.0, 2.0], [inf, -inf, nan]),
        ("nn.silu", [-inf, inf], [0.0, inf]),
        ("i0e", [-inf, inf], [0.0, 0.0]),
        ("sinc", [0.0, 3.0], [1.0, 0.0]),
        ("entr", [0.0, -1.0], [0.0, -inf]),
        ("round", [0.5, 1.5, -2.5], [0.0, 2.0, -2.0]),
    ],
)
def test_poles_and_limits(lab, name, points, values):
    np.testing.assert_array_equal(evaluate(lab, name, points)["value"], values)


def holding(dtype, *values):
    return f"Tensor.{dtype}(({len(values)},)).values({list(values)})"


@pytest.mark.parametrize(
    ("call", "right"),
    [
        (f"sqrt({holding('complex128', complex(-4, 0.0))})", [2j]),
        (f"sum({holding('float64', 1e300, 1.0, -1e300)})", 1.0),
        (f"add({holding('int8', 127)}, {holding('int8', 1)})", [-128]),
        (f"floor_divide({holding('int64', -7, 2**62 + 1)}, {holding('int64', 2, 1)})", [-4, 2**62 + 1]),
        (f"remainder({holding('float64', 1e300)}, {holding('float64', 7.0)})", [int(1e300) % 7]),
        (
            f"nextafter({holding('float32', 1.0, 0.0)}, {holding('float32', 2.0, -1.0)})",
            [1 + 2**-23, -(2**-149)],
        ),
        (f"logsumexp({holding('float32', 3e38, -inf)})", np.float32(3e38)),
        # By way of float32, this would be a tie, and round down.
        (f"sum({holding('bfloat16', 1.0, 2**-8, 2**-40)})", 1 + 2**-7),
    ],
)
def test_a_result_is_rounded_once(lab, call, right):
    assert lab.values(call, "exact")["out"].tolist() == right


@pytest.mark.parametrize(
    ("call", "weights"),
    [
        (f"nn.softmax(Tensor.float64((3, 5)){GRAD})", "rows add up to 1"),
        (f"nn.layer_norm(Tensor.float64((3, 5)){GRAD}, 5)", "rows add up to 0"),
    ],
)
def test_what_ignores_an_offset_has_gradients_that_add_up_to_zero(lab, call, weights):
    found = lab.values(call, "exact")
    np.testing.assert_allclose(found["out"].sum(-1), int(weights[-1]), atol=1e-15)
    np.testing.assert_allclose(found["grad.x"].sum(-1), 0, atol=1e-15)
    assert np.all(found["grad.x"] != 0)


def test_the_inverse_of_an_ill_conditioned_matrix_is_whole(lab):
    pascal = [[float(math.comb(row + column, row)) for column in range(12)] for row in range(12)]
    inverse = lab.values(f"linalg.inv(Tensor.float64((12, 12)).values({pascal}))", "exact")["out"]
    assert np.array_equal(inverse @ pascal, np.eye(12))


@pytest.mark.parametrize("name", ["digamma", "nn.softmax", "cumprod"])
def test_second_derivatives_agree_with_finite_differences(lab, name):
    call = f"{name}(Tensor.float64((3,)).stats(min=0.5, max=2.0){GRAD}{', 0' * (name == 'cumprod')})"
    verdict = lab.judge(call, "exact", None, checks=parse_checks(["second"]))
    assert verdict.passed
    assert "passed" in [each.status for each in verdict.checks]


def test_a_case_that_is_too_large_says_so(lab):
    verdict = lab.judge("matmul(Tensor.float32((400, 400)), Tensor.float32((400, 400)))", "torch", "exact")
    assert verdict.outcome == "unsupported"
    assert "too large for arbitrary precision" in verdict.reason


def test_the_manual_counts_the_ops():
    catalog = Catalog(())
    names = [name for name in catalog.names() if not name.startswith("Tensor.") and not name.endswith("_")]
    defined = {op.defined_as for op in map(catalog.op, names) if op.has_definition}
    assert f"defines {len(defined)} ops" in (ROOT / "docs" / "exact.md").read_text()

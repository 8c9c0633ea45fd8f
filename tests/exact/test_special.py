"""The special functions that only one framework has: against mpmath, and against that framework."""

import json
import math

import mpmath as mp
import numpy as np
import pytest
from support import ROOT, tensorspec

from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog

ANY, POSITIVE = [-45.0, -3.3, -1e-9, 0.4, 1.7, 19.5], [1e-200, 1e-9, 0.4, 1.0, 2.5, 19.5, 160.0]


def chebyshev(kind, x, n):
    of_second_kind = {"v": -1, "w": 1}
    if kind in of_second_kind:
        return mp.chebyu(n, x) + of_second_kind[kind] * (mp.chebyu(n - 1, x) if n else 0)
    return mp.chebyt(n, x) if kind == "t" else mp.chebyu(n, x)


DEGREES = [(x, n) for x in (-1.2, 0.3, 0.95) for n in (0.0, 1.0, 2.0, 7.0, 30.0)]
POWERS = [(0.3, -1.5), (2.0, 1e-9), (7.0, 2.5)]
BY_MPMATH = {
    "bessel_j0": (lambda x: mp.besselj(0, x), [*ANY, 1e15]),
    "bessel_j1": (lambda x: mp.besselj(1, x), [*ANY, 1e15]),
    "bessel_y0": (lambda x: mp.bessely(0, x), POSITIVE),
    "bessel_y1": (lambda x: mp.bessely(1, x), POSITIVE),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), POSITIVE),
    "modified_bessel_k1": (lambda x: mp.besselk(1, x), POSITIVE),
    "scaled_modified_bessel_k0": (lambda x: mp.besselk(0, x) * mp.exp(x), [*POSITIVE, 1e15]),
    "scaled_modified_bessel_k1": (lambda x: mp.besselk(1, x) * mp.exp(x), [*POSITIVE, 1e15]),
    "spherical_bessel_j0": (mp.sinc, ANY),
    "airy_ai": (mp.airyai, ANY),
    **{f"chebyshev_polynomial_{k}": (lambda x, n, k=k: chebyshev(k, x, n), DEGREES) for k in "tuvw"},
    **{
        f"shifted_chebyshev_polynomial_{k}": (lambda x, n, k=k: chebyshev(k, 2 * x - 1, n), DEGREES)
        for k in "tuvw"
    },
    "hermite_polynomial_h": (lambda x, n: mp.hermite(n, x), DEGREES),
    "hermite_polynomial_he": (lambda x, n: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n, DEGREES),
    "laguerre_polynomial_l": (lambda x, n: mp.laguerre(n, 0, x), DEGREES),
    "legendre_polynomial_p": (lambda x, n: mp.legendre(n, x), DEGREES),
    "dawsn": (lambda x: mp.sqrt(mp.pi) / 2 * mp.exp(-x * x) * mp.erfi(x), [*ANY, 3e6, -3e6]),
    "wofz": (lambda x: mp.exp(-x * x) * mp.erfc(-1j * x), ANY),
    "fresnel": (lambda x: (mp.fresnels(x), mp.fresnelc(x)), ANY),
    "sici": (lambda x: (mp.si(x), mp.ci(x).real), ANY),
    "expi": (mp.ei, ANY),
    "exp1": (mp.e1, POSITIVE),
    "expn": (mp.expint, [(0.0, 0.4), (3.0, 0.4), (6.0, 19.5)]),
    "spence": (lambda x: mp.polylog(2, 1 - x).real, [0.0, 0.4, 1.0, 2.5, 19.5]),
    "loggamma": (mp.loggamma, POSITIVE),
    "factorial": (mp.factorial, POSITIVE),
    "gammasgn": (lambda x: mp.sign(mp.gamma(x)), [-44.5, *ANY[1:]]),
    "poch": (mp.rf, [(2.5, 1.7), (-3.3, 2.0), (19.5, -0.4)]),
    "betainc": (
        lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True),
        [(0.5, 3.3, 0.2), (19.5, 2.0, 0.9)],
    ),
    "hyp1f1": (mp.hyp1f1, [(1.5, 2.5, 0.7), (-3.0, 0.4, 19.5), (0.4, 1.7, -45.0)]),
    "hyp2f1": (mp.hyp2f1, [(1.5, 2.5, 0.4, 0.7), (1.0, 1.0, 2.0, -3.3)]),
    "boxcox": (lambda x, power: (x**power - 1) / power, POWERS),
    "boxcox1p": (lambda x, power: ((1 + x) ** power - 1) / power, POWERS),
    "log1mexp": (lambda x: mp.log(-mp.expm1(-x)), POSITIVE),
}


def outputs(lab, name, points):
    columns = np.array(points).reshape(len(points), -1).T.tolist()
    tensors = ", ".join(f"Tensor.float64(({len(points)},)).values({each})" for each in columns)
    return np.array(list(lab.values(f"special.{name}({tensors})", "exact").values())).T.squeeze()


def test_each_is_held_against_mpmath():
    assert {name for name in Catalog().names() if name.startswith("special.")} == {
        f"special.{each}" for each in BY_MPMATH
    }


@pytest.mark.parametrize("name", BY_MPMATH)
def test_values_are_those_of_mpmath(lab, name):
    function, points = BY_MPMATH[name]
    with mp.workprec(400):
        right = np.array([function(*map(mp.mpf, np.atleast_1d(each))) for each in points]).astype(complex)
    np.testing.assert_allclose(outputs(lab, name, points), right, rtol=2.3e-16)


@pytest.mark.parametrize(
    ("name", "points", "values"),
    [
        ("bessel_y0", [0.0, -1.0], [-math.inf, math.nan]),
        ("bessel_j0", [0.0, math.inf], [1.0, 0.0]),
        ("modified_bessel_k1", [0.0, math.inf], [math.inf, 0.0]),
        ("gammasgn", [0.0, -0.0, -2.0, math.inf], [1.0, -1.0, math.nan, 1.0]),
        ("factorial", [-1.0, 0.0], [0.0, 1.0]),
    ],
)
def test_poles_and_limits(lab, name, points, values):
    np.testing.assert_array_equal(outputs(lab, name, points), values)


@pytest.mark.parametrize(("framework", "wrong"), [("torch", []), ("jax", ["jax.scipy.special.spence"])])
@pytest.mark.slow(after=1)
def test_the_framework_means_the_same_function(lab, framework, wrong):
    """Several lose digits, and the slope of `spence` is a listed defect."""
    cases = [each.case for each in all_entries(open_source(ROOT / "cases" / "special" / f"{framework}.txt"))]
    verdicts = [(case.op, lab.judge(render_case(case), framework, "exact")) for case in cases]
    assert (
        sorted(
            {op for op, each in verdicts if not each.passed and each.severity not in ("precision", "tail")}
        )
        == wrong
    )


@pytest.mark.parametrize(
    "call",
    [
        "jax.scipy.special.gamma(Tensor.float64((4,)).values([-2.5, -1.5, -0.5, 3.5]))",
        "jax.scipy.special.beta(Tensor.float64((2,)).values([-1.5, 2.0]), Tensor.float64((2,)).values(0.75))",
        "jnp.divmod(Tensor.float32((8,)), Tensor.float32((8,)))",
    ],
)
def test_a_translation_finds_its_functions_in_the_oracle(lab, call):
    verdict = lab.judge(call, "jax", "exact")
    assert verdict.passed, verdict.reason


def test_an_overflow_near_the_largest_number_is_told_as_one(lab):
    verdict = lab.judge(
        "jnp.std(Tensor.float32((4,)).values([-3.4e38, -3.4e38, 3.4e38, 1.0]))", "jax", "exact"
    )
    assert verdict.reason == "out: it overflows where the right value is finite"


@pytest.mark.integration
def test_a_sweep_says_that_it_leaves_them_out(project):
    done = tensorspec("accuracy", "(^erf|exp1)$", "--backend=torch", "--dtype=bfloat16", "--json")
    assert "1 of special.* are left out" in done.stderr
    assert {json.loads(line)["op"] for line in done.stdout.splitlines()} == {"erf"}

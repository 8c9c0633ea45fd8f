"""What these functions mean, as formulas over FLINT's balls."""

from __future__ import annotations

from collections.abc import Callable

from flint import acb, arb

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array, as_inexact
from framework_workers.backends.exact.numbers import EFFORT, INF, NAN, NO_ANSWER, Number, pi, real
from framework_workers.backends.exact.pointwise import pointwise
from framework_workers.ops.definitions import defines

_HIGHEST_DEGREE = 1000
_ASYMPTOTIC = 1 << 20
"""Beyond this, a product of a huge and a tiny factor is taken from Tricomi's function."""


def _from_zero_on(formula: Callable[[Number], Number], *, at_zero: float) -> Callable[..., Array]:
    return pointwise(lambda x: NAN if x < 0 else at_zero if x == 0 else formula(x))


def _is_pole_of_gamma(x: Number) -> bool:
    return x <= 0 and x.is_integer()


# Bessel's and Airy's functions.

defines("special.bessel_j0")(pointwise(lambda x: x.bessel_j(0), at_infinity=0.0))
defines("special.bessel_j1")(pointwise(lambda x: x.bessel_j(1), at_infinity=0.0))
defines("special.spherical_bessel_j0")(pointwise(lambda x: x.sinc(), at_infinity=0.0))
defines("special.airy_ai")(pointwise(lambda x: x.airy_ai(), at_infinity=0.0))
defines("special.bessel_y0")(_from_zero_on(lambda x: x.bessel_y(0), at_zero=-INF))
defines("special.bessel_y1")(_from_zero_on(lambda x: x.bessel_y(1), at_zero=-INF))
defines("special.modified_bessel_k0")(_from_zero_on(lambda x: x.bessel_k(0), at_zero=INF))
defines("special.modified_bessel_k1")(_from_zero_on(lambda x: x.bessel_k(1), at_zero=INF))
defines("special.scaled_modified_bessel_k0")(_from_zero_on(lambda x: x.bessel_k(0, scaled=True), at_zero=INF))
defines("special.scaled_modified_bessel_k1")(_from_zero_on(lambda x: x.bessel_k(1, scaled=True), at_zero=INF))


# Orthogonal polynomials.

Next = Callable[[Number, int, Number, Number], Number]
"""From x, a degree k, and the values at the degrees k and k - 1, to the value at k + 1."""


def _polynomials(linear: Callable[[Number], Number], following: Next) -> Callable[..., Array]:
    """`linear` is the one of degree 1."""

    def formula(x: Number, n: Number) -> Number:
        if not (n.is_integer() and 0 <= n <= _HIGHEST_DEGREE):
            return NO_ANSWER
        degree = int(n.unique_fmpz())
        EFFORT.spend(4 * degree)
        value, higher = real(1), linear(x)
        for k in range(1, degree + 1):
            value, higher = higher, following(x, k, higher, value)
        return value

    of_tensors = pointwise(formula, tensors=2)
    return lambda x, n: of_tensors(x, xp.stop_gradient(xp.asarray(n)))


def _define_chebyshev(kind: str, linear: Callable[[Number], Number]) -> None:
    defines(f"special.chebyshev_polynomial_{kind}")(
        _polynomials(linear, lambda x, k, value, lower: 2 * x * value - lower)
    )
    defines(f"special.shifted_chebyshev_polynomial_{kind}")(
        _polynomials(lambda x: linear(2 * x - 1), lambda x, k, value, lower: (4 * x - 2) * value - lower)
    )


_define_chebyshev("t", lambda x: x)
_define_chebyshev("u", lambda x: 2 * x)
_define_chebyshev("v", lambda x: 2 * x - 1)
_define_chebyshev("w", lambda x: 2 * x + 1)
defines("special.hermite_polynomial_h")(
    _polynomials(lambda x: 2 * x, lambda x, k, value, lower: 2 * (x * value - k * lower))
)
defines("special.hermite_polynomial_he")(
    _polynomials(lambda x: x, lambda x, k, value, lower: x * value - k * lower)
)
defines("special.laguerre_polynomial_l")(
    _polynomials(lambda x: 1 - x, lambda x, k, value, lower: ((2 * k + 1 - x) * value - k * lower) / (k + 1))
)
defines("special.legendre_polynomial_p")(
    _polynomials(lambda x: x, lambda x, k, value, lower: ((2 * k + 1) * x * value - k * lower) / (k + 1))
)


# Integrals.

defines("special.expi")(pointwise(lambda x: -INF if x == 0 else x.ei()))
defines("special.exp1")(_from_zero_on(lambda x: x.expint(1), at_zero=INF))
defines("special.spence")(pointwise(lambda x: NAN if x < 0 else acb(1 - x).polylog(2).real))
_sine_integral, _cosine_integral = (
    pointwise(lambda x: x.si()),
    pointwise(lambda x: -INF if x == 0 else abs(x).ci()),
)
_fresnel_sine, _fresnel_cosine = pointwise(lambda x: x.fresnel_s()), pointwise(lambda x: x.fresnel_c())
defines("special.sici")(lambda x: (_sine_integral(x), _cosine_integral(x)))
defines("special.fresnel")(lambda x: (_fresnel_sine(x), _fresnel_cosine(x)))


def _exponential_integral(n: Number, x: Number) -> Number:
    if n < 0 or x < 0:
        return NAN
    if x == 0:
        return 1 / (n - 1) if n > 1 else INF
    return x.expint(n)


defines("special.expn")(pointwise(_exponential_integral, tensors=2))


@defines("special.dawsn")
@pointwise
def dawson(x: Number) -> Number:
    if abs(x) > _ASYMPTOTIC:
        return x.sgn() * -acb(-x * x).hypgeom_u(0.5, 0.5).imag / 2
    return pi().sqrt() / 2 * (-x * x).exp() * x.erfi()


_faddeeva = pointwise(lambda z: (-z * z).exp() * (z * -1j).erfc(), takes_complex=True)


@defines("special.wofz")
def faddeeva(x: Array) -> Array:
    x = as_inexact(x)
    return _faddeeva(x if x.dtype.kind == "complex" else x + 0j)


# Relatives of the gamma function.

defines("special.factorial")(pointwise(lambda x: real(0) if x < 0 else (x + 1).gamma()))
defines("special.loggamma")(
    pointwise(lambda x: NAN if type(x) is arb and x < 0 else x.lgamma(), takes_complex=True)
)
defines("special.poch")(pointwise(lambda z, m: z.rising(m), tensors=2))


@defines("special.gammasgn")
def sign_of_gamma(x: Array) -> Array:
    """It alternates between the poles, at which only a zero has a side."""
    whole = xp.floor(x := as_inexact(x))
    between_poles = xp.where(whole == x, NAN, 1 - 4 * (whole / 2 - xp.floor(whole / 2)))
    return xp.where(x < 0, between_poles, xp.where(xp.isnan(x), x, xp.copysign(xp.ones_like(x), x)))


def _incomplete_beta(a: Number, b: Number, x: Number) -> Number:
    if a < 0 or b < 0 or x < 0 or x > 1:
        return NAN
    return NO_ANSWER if a == 0 or b == 0 else x.beta_lower(a, b, regularized=True)


def _kummer(a: Number, b: Number, x: Number) -> Number:
    return NO_ANSWER if _is_pole_of_gamma(b) else x.hypgeom_1f1(a, b)


def _gauss(a: Number, b: Number, c: Number, x: Number) -> Number:
    return NO_ANSWER if _is_pole_of_gamma(c) or x > 1 else x.hypgeom_2f1(a, b, c)


defines("special.betainc")(pointwise(_incomplete_beta, tensors=3))
defines("special.hyp1f1")(pointwise(_kummer, tensors=3))
defines("special.hyp2f1")(pointwise(_gauss, tensors=4))


# Logarithms and powers.


def _box_cox(logarithm: Number, power: Number) -> Number:
    return logarithm if power == 0 else (power * logarithm).expm1() / power


defines("special.boxcox")(pointwise(lambda x, lmbda: NAN if x < 0 else _box_cox(x.log(), lmbda), tensors=2))
defines("special.boxcox1p")(
    pointwise(lambda x, lmbda: NAN if x < -1 else _box_cox(x.log1p(), lmbda), tensors=2)
)
defines("special.log1mexp")(
    _from_zero_on(lambda x: (-(-x).expm1()).log() if x < 1 else (-(-x).exp()).log1p(), at_zero=-INF)
)

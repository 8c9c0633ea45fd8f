"""What the functions of one number mean. A formula for `pointwise` takes FLINT's balls, and others take tensors."""

from __future__ import annotations

import math

from flint import acb, arb

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact import tape
from framework_workers.backends.exact.arrays import Array, on_parts
from framework_workers.backends.exact.numbers import INF, NAN, NO_ANSWER, Number, pi, real
from framework_workers.backends.exact.pointwise import pointwise
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.spec.dtypes import COMPLEX64, COMPLEX128, FLOAT64

by_formula("stanh")
for _name in (
    *("ceil", "floor", "square", "sqrt", "rsqrt", "erf", "i0"),
    *("exp", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
):
    defines(_name)(getattr(xp, _name))
defines("trunc", rename={"input": "x"})(xp.trunc)
defines("sign", "sgn")(xp.sign)
defines("Tensor.sigmoid")(xp.sigmoid)

defines("abs")(lambda x: abs(x))
defines("neg")(lambda x: -x)
defines("positive")(lambda x: x)
defines("reciprocal")(lambda x: 1 / x)
defines("deg2rad")(lambda x: x * (pi() / 180))
defines("rad2deg")(lambda x: x * (180 / pi()))
defines("exp2")(lambda x: 2**x)
defines("frac")(lambda x: x - xp.trunc(x))


@defines("frexp")
def frexp(x: Array) -> tuple[Array, Array]:
    exponent = xp.asarray([math.frexp(each)[1] for each in xp.ravel(x).tolist()], x.dtype).reshape(x.shape)
    return x * 2**-exponent, exponent


@defines("round")
def rounded(x: Array, decimals: int) -> Array:
    """A tie goes to the even digit."""

    def of_real(part: Array) -> Array:
        unit = 10 ** abs(decimals)
        whole = xp.rint(part * unit if decimals >= 0 else part / unit)
        return whole / unit if decimals >= 0 else whole * unit

    if x.dtype.inexact:
        return on_parts(of_real, x)
    return x if decimals >= 0 else xp.astype(of_real(xp.astype(x, FLOAT64)), x.dtype)


# Complex numbers.

defines("real")(lambda x: x.real)
defines("imag")(lambda x: xp.imag(x))
defines("conj")(lambda x: x.conj())


@defines("angle")
def angle(x: Array) -> Array:
    if x.dtype.kind == "complex":
        return xp.atan2(xp.imag(x), x.real)
    return xp.where(xp.isnan(x), x, xp.floor(xp.where(xp.isfinite(x), x, 0)) * 0 + xp.where(x < 0, pi(), 0))


@defines("complex")
def from_parts(real: Array, imag: Array) -> Array:
    real, imag = xp.operands(real, imag)
    return tape.from_parts(real, imag, COMPLEX128 if real.dtype is FLOAT64 else COMPLEX64)


@defines("polar")
def polar(abs: Array, angle: Array) -> Array:
    return from_parts(abs * xp.cos(angle), abs * xp.sin(angle))


# Special functions.

defines("sinc")(pointwise(lambda x: x.sinc_pi(), takes_complex=True))
defines("erfinv")(pointwise(lambda x: NAN if abs(x) > 1 else x.erfinv()))
defines("erfc")(pointwise(lambda x: x.erfc()))
defines("i1")(pointwise(lambda x: x.bessel_i(1)))
defines("i0e")(pointwise(lambda x: abs(x).bessel_i(0, scaled=True)))
defines("i1e")(pointwise(lambda x: x.sgn() * abs(x).bessel_i(1, scaled=True)))
defines("entr")(pointwise(lambda x: -INF if x < 0 else -x * x.log()))


@defines("erfcx")
@pointwise
def erfcx(x: Number) -> Number:
    """For a huge `x`, the two factors are beyond even FLINT's range, and Tricomi's function gives their product."""
    return (x * x).hypgeom_u(0.5, 0.5) / pi().sqrt() if x > 1 << 20 else (x * x).exp() * x.erfc()


def _normal_cdf(x: Number) -> Number:
    return (-x / real(2).sqrt()).erfc() / 2


defines("ndtr")(pointwise(_normal_cdf))
defines("ndtri")(pointwise(lambda x: NAN if x < 0 or x > 1 else -real(2).sqrt() * (2 * x).erfcinv()))


@defines("log_ndtr")
@pointwise
def log_ndtr(x: Number) -> Number:
    if x < -(1 << 20):
        return ((x * x / 2).hypgeom_u(0.5, 0.5) / (2 * pi().sqrt())).log() - x * x / 2
    return _normal_cdf(x).log() if x < 0 else (-_normal_cdf(-x)).log1p()


_log_odds = pointwise(lambda x: NAN if x < 0 or x > 1 else (x / (1 - x)).log())


@defines("logit")
def logit(x: Array, eps: float | None) -> Array:
    return _log_odds(xp.clip(x, eps, 1 - real(eps)) if eps else x)


def _log_gamma(x: Number) -> Number:
    """Of the absolute value. Below zero it follows from the reflection formula."""
    if x <= 0 and x.is_integer():
        return INF
    return x.lgamma() if x > 0 else (pi() / abs(x.sin_pi())).log() - (1 - x).lgamma()


gammaln = defines("gammaln")(pointwise(_log_gamma, at_infinity=INF))


def _log_beta(x: Number, y: Number) -> Number:
    first, second, both = map(_log_gamma, (x, y, x + y))
    return NO_ANSWER if float in map(type, (first, second, both)) else first + second - both


defines("betaln")(pointwise(_log_beta, tensors=2))


@defines("multigammaln")
def multigammaln(x: Array, p: int) -> Array:
    return sum((gammaln(x - each / 2) for each in range(1, p)), gammaln(x)) + pi().log() * p * (p - 1) / 4


@defines("digamma", "polygamma")
@pointwise
def polygamma(x: Number, n: int = 0) -> Number:
    if x < 0 and x.is_integer():  # The rules would find these poles too, but slowly.
        return INF if n % 2 else NO_ANSWER
    if not n:
        return x.digamma()
    order = real(n + 1)
    if x > 0:
        series = order.zeta(x)
    else:  # The terms left of zero are the difference of two series, which spares adding them one by one.
        part = x - x.floor()
        series = order.zeta(part) + (-1) ** (n + 1) * (order.zeta(1 - part) - order.zeta(1 - x))
    return (-1) ** (n + 1) * math.factorial(n) * series


def _hurwitz_zeta(x: Number, y: Number) -> Number:
    if x <= 1:
        return INF if x == 1 else NAN
    return x.zeta(y) if y > 0 else acb(x).zeta(y).real if x.is_integer() and y > -1000 else NO_ANSWER


defines("zeta")(pointwise(_hurwitz_zeta, tensors=2))


def _incomplete_gamma(x: Number, y: Number, of_part: str) -> Number:
    return NAN if x < 0 or y < 0 else NO_ANSWER if x == 0 else getattr(arb, of_part)(y, x, regularized=1)


defines("gammainc", fixed={"of_part": "gamma_lower"})(pointwise(_incomplete_gamma, tensors=2))
defines("gammaincc", fixed={"of_part": "gamma_upper"})(pointwise(_incomplete_gamma, tensors=2))

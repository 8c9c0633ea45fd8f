"""Matrix decompositions, whose factors are free in sign, phase, order or basis.

Outputs become invariants that hold for repeated eigenvalues too: the spectrum, the product of the factors,
and their orthonormality or triangularity. Cotangents are those of a loss which that freedom leaves unchanged.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.views import Arrays, ShapeOnly, View

Shape = tuple[int, ...]
_SLANT = 0.6180339887
"""Eigenvalues are also sorted by `real + _SLANT * imag`, which tells conjugate and opposite ones apart."""


def _adjoint(matrices: np.ndarray) -> np.ndarray:
    return np.swapaxes(matrices, -1, -2).conj()


def _gram(columns: np.ndarray) -> np.ndarray:
    """The inner products of the columns, which are the identity if those are orthonormal."""
    return _adjoint(columns) @ columns


def _scale_columns(columns: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return columns * factors[..., None, :]


def _largest_magnitude(values: np.ndarray) -> np.ndarray:
    """The largest size along the last axis, or 1 where there is nothing but zeros."""
    peak = np.abs(values).max(axis=-1, keepdims=True, initial=0)
    return np.where(peak > 0, peak, 1)


def _in_double_precision(values: np.ndarray) -> np.ndarray:
    return values.astype(np.result_type(values, np.float64))


class HermitianInput(View):
    """The input varies only among Hermitian matrices, so only that part of its gradient is defined."""

    def applies(self) -> bool:
        return bool(self.arguments.get("hermitian", True))

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        return {
            name: (each + _adjoint(each)) / 2 if each.ndim > 1 and each.shape[-1] == each.shape[-2] else each
            for name, each in gradients.items()
        }

    def direction(self, step: np.ndarray) -> np.ndarray:
        return self.gradients({"": step})[""]


class TriangularFactor(View):
    """The factor `y` varies only among triangular matrices, so only that part of its gradient is defined."""

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        triangle = np.triu if self.arguments["upper"] else np.tril
        return {
            name: triangle(each) if name == "grad.y" and each.ndim > 1 else each
            for name, each in gradients.items()
        }


class _Decomposition(View):
    """A decomposition of the matrices `x`. Factors of a wrong shape are left for the comparison to report."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        super().__init__(arguments, raw)
        self.x = _in_double_precision(arguments["x"])
        self.rows, self.columns = (1, 1, *self.x.shape)[-2:]
        self.size = min(self.rows, self.columns)

    def shapes(self) -> dict[str, Shape]:
        """Each factor's shape after the batch dimensions."""
        raise NotImplementedError

    def applies(self) -> bool:
        return self.x.ndim > 1 and all(
            name in self.raw and self.raw[name].shape == (*self.x.shape[:-2], *shape)
            for name, shape in self.shapes().items()
        )


def _outer_cotangent(vectors: np.ndarray, factors: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The cotangent of V in the loss Re <drawn, V diag(factors) V^H>, with the real factors held fixed."""
    return _scale_columns((drawn + _adjoint(drawn)) @ vectors, factors)


class Eigh(_Decomposition, HermitianInput):
    def shapes(self) -> dict[str, Shape]:
        return {"out.0": (self.rows,), "out.1": (self.rows, self.rows)}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        values, vectors = outputs["out.0"], outputs["out.1"]
        product = _scale_columns(vectors, values) @ _adjoint(vectors)
        return {"out.0": values, "out.1": _gram(vectors), "out.product": product}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return drawn | {"out.1": _outer_cotangent(self.raw["out.1"], self.raw["out.0"], drawn["out.1"])}


class Eigenvalues(_Decomposition):
    """Complex numbers in any order. No order of them survives rounding, so three projections are sorted."""

    values = "out"

    def shapes(self) -> dict[str, Shape]:
        return {self.values: (self.rows,)}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        values = outputs[self.values]
        return {
            self.values: np.sort(values.real) + 1j * np.sort(values.imag),
            f"{self.values}.slanted": np.sort(values.real + _SLANT * values.imag),
        }

    def cotangents(self, drawn: Arrays) -> Arrays:
        """A smooth function of each eigenvalue, wherever it stands."""
        values = self.raw[self.values]
        return {self.values: drawn[self.values][..., :1] * np.exp(values / _largest_magnitude(values))}


class Eig(Eigenvalues):
    """A defective matrix's vectors have no inverse, so they are held to x V = V diag(w) and unit length."""

    values = "out.0"

    def shapes(self) -> dict[str, Shape]:
        return {"out.0": (self.rows,), "out.1": (self.rows, self.rows)}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        vectors = outputs["out.1"]
        residual = self.x @ vectors - _scale_columns(vectors, outputs["out.0"])
        lengths = np.linalg.norm(vectors, axis=-2)
        return super().outputs(outputs) | {"out.1": self.x + residual, "out.1.lengths": lengths}

    def cotangents(self, drawn: Arrays) -> Arrays:
        values = self.raw["out.0"]
        of_vectors = _outer_cotangent(self.raw["out.1"], values.real + _SLANT * values.imag, drawn["out.1"])
        return super().cotangents(drawn) | {"out.1": of_vectors}


def _singular_cotangents(u: np.ndarray, s: np.ndarray, v: np.ndarray, left: Any, right: Any) -> Any:
    """The cotangents of U and V in the loss Re <left right^H, U diag(s) V^H>, with s held fixed."""
    s = s / np.sqrt(max(s.shape[-1], 1))
    return _scale_columns(left @ (_adjoint(right) @ v), s), _scale_columns(right @ (_adjoint(left) @ u), s)


class Svd(_Decomposition):
    def shapes(self) -> dict[str, Shape]:
        left, right = (self.rows, self.columns) if self.arguments["full_matrices"] else (self.size, self.size)
        return {"out.0": (self.rows, left), "out.1": (self.size,), "out.2": (right, self.columns)}

    def _thin(self, factors: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """The columns of U and V that have a singular value."""
        return factors["out.0"][..., : self.size], _adjoint(factors["out.2"][..., : self.size, :])

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        u, v = self._thin(outputs)
        return {
            "out.0": _gram(outputs["out.0"]),
            "out.1": outputs["out.1"],
            "out.2": _gram(_adjoint(outputs["out.2"])),
            "out.product": _scale_columns(u, outputs["out.1"]) @ _adjoint(v),
        }

    def cotangents(self, drawn: Arrays) -> Arrays:
        u, v = self._thin(self.raw)
        of_u, of_v = _singular_cotangents(u, self.raw["out.1"], v, *self._thin(drawn))
        chosen = {name: np.zeros_like(drawn[name]) for name in ("out.0", "out.2")}
        chosen["out.0"][..., : self.size] = of_u
        chosen["out.2"][..., : self.size, :] = _adjoint(of_v)
        return drawn | chosen


class LowRank(_Decomposition):
    """A randomised SVD. Where it has room for the whole rank it is exact, and is compared as an SVD is.

    Otherwise it depends on the framework's draws. Then U^H x V = diag(s) still holds, and as s alone grows
    with x, and in proportion, so does Euler's identity <gradient, x> = <cotangent of s, s>.
    """

    def __init__(self, arguments: dict[str, Any], raw: Arrays) -> None:
        super().__init__(arguments, raw)
        self.count = min(6 if arguments["q"] is None else arguments["q"], self.size)
        if arguments.get("M") is not None:
            self.x = self.x - arguments["M"]
        if arguments.get("center") and self.x.size:
            self.x = self.x - self.x.mean(axis=-2, keepdims=True)
        measurable = self.x.size and np.isfinite(self.x).all()
        self.ranks = np.asarray(np.linalg.matrix_rank(self.x) if measurable else self.size)

    def shapes(self) -> dict[str, Shape]:
        return {"out.0": (self.rows, self.count), "out.1": (self.count,), "out.2": (self.columns, self.count)}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        u, s, v = (outputs[f"out.{at}"] for at in range(3))
        grams = {"out.0": _gram(u), "out.2": _gram(v)}
        if np.all(self.ranks <= self.count):
            return grams | {"out.1": s, "out.product": _scale_columns(u, s) @ _adjoint(v)}
        identity, descending = np.eye(self.count), -np.sort(-np.abs(s))
        residual = (_adjoint(u) @ self.x @ v - _scale_columns(identity, s)) / _largest_magnitude(s)[..., None]
        return grams | {
            "out.1": 1 + (s - descending) / _largest_magnitude(s),
            "out.product": identity + residual,
        }

    def cotangents(self, drawn: Arrays) -> Arrays:
        if np.any(self.ranks < self.count):  # The vectors of a singular value 0 have no derivative.
            return {}
        u, s, v = (self.raw[f"out.{at}"] for at in range(3))
        of_u, of_v = _singular_cotangents(u, s, v, drawn["out.0"], drawn["out.2"])
        return {"out.0": of_u, "out.1": 1 + np.abs(drawn["out.1"]), "out.2": of_v}

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        if self.count == self.size:
            return gradients
        inputs = {f"grad.{name}": self.arguments.get(name) for name in ("x", "M")}
        inputs = {name: each for name, each in inputs.items() if each is not None}
        viewed: dict[str, Any] = dict.fromkeys(gradients, ShapeOnly())
        if self.count and all(
            np.shape(gradients.get(name, 0)) == each.shape for name, each in inputs.items()
        ):
            growth = sum(np.vdot(gradients[name], each).real for name, each in inputs.items())
            expected = np.vdot(1 + np.abs(self.weights["out.1"]), self.raw["out.1"])
            viewed["grad.x.euler"] = growth / expected
        return viewed


class Qr(_Decomposition):
    def shapes(self) -> dict[str, Shape]:
        if self.arguments["mode"] == "r":
            return {"out": (self.size, self.columns)}
        inner = self.rows if self.arguments["mode"] == "complete" else self.size
        return {"out.0": (self.rows, inner), "out.1": (inner, self.columns)}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        name = "out" if "out" in outputs else "out.1"
        r = outputs[name]
        viewed = {name: _adjoint(r[..., : self.size]) @ r, f"{name}.below": np.tril(r, -1)}
        if name == "out":
            return viewed
        return viewed | {"out.0": _gram(outputs["out.0"]), "out.product": outputs["out.0"] @ r}

    def cotangents(self, drawn: Arrays) -> Arrays:
        """As if R had a positive diagonal, which makes the factors unique. A lone R or a too wide Q gets none."""
        if "out" in drawn or self.raw["out.0"].shape[-1] > self.size:
            return {}
        signs = np.where(np.diagonal(self.raw["out.1"], axis1=-2, axis2=-1).real < 0, -1, 1)
        return {"out.0": _scale_columns(drawn["out.0"], signs), "out.1": drawn["out.1"] * signs[..., None]}


class Lu(_Decomposition):
    """Rows of equal size are equally good pivots, so pivots count through the product and the size of L."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays, first_row: int = 1) -> None:
        """`first_row` is the number by which a pivot names it."""
        super().__init__(arguments, {**raw, "out.1": raw["out.1"] + 1 - first_row} if "out.1" in raw else raw)

    def shapes(self) -> dict[str, Shape]:
        return {"out.0": (self.rows, self.columns), "out.1": (self.size,)}

    def applies(self) -> bool:
        if not (self.arguments["pivot"] and super().applies()):
            return False
        return bool(np.all((self.raw["out.1"] >= 1) & (self.raw["out.1"] <= self.rows)))

    def _factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """L, U, and for each row of their product, the row of x that it equals."""
        packed, pivots = self.raw["out.0"], self.raw["out.1"]
        order = np.broadcast_to(np.arange(self.rows), packed.shape[:-1]).copy()
        for row in range(self.size):
            partner = pivots[..., row, None] - 1
            moved = np.take_along_axis(order, partner, -1)
            np.put_along_axis(order, partner, order[..., row, None].copy(), -1)
            order[..., row, None] = moved
        lower = np.tril(packed[..., : self.size], -1) + np.eye(self.rows, self.size)
        return lower, np.triu(packed[..., : self.size, :]), order[..., None]

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        lower, upper, order = self._factors()
        product = np.take_along_axis(lower @ upper, np.argsort(order, axis=-2), -2)
        bound = np.sqrt(2) if np.iscomplexobj(lower) else 1.0  # LAPACK chooses by |real| + |imaginary|.
        growth = np.abs(lower).max(axis=(-2, -1), initial=bound)
        return outputs | {"out.0": product, "out.1": ShapeOnly(), "out.0.growth": growth}

    def cotangents(self, drawn: Arrays) -> Arrays:
        """The cotangent of the packed factors in the loss Re <drawn, P L U>."""
        lower, upper, order = self._factors()
        weights = np.take_along_axis(drawn["out.0"], order, -2)
        packed = np.zeros_like(weights)
        packed[..., : self.size] += np.tril(weights @ _adjoint(upper), -1)
        packed[..., : self.size, :] += np.triu(_adjoint(lower) @ weights)
        return {"out.0": packed}

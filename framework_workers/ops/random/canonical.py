"""Random results, compared by shape, dtype, support and distribution."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.shared.canonical import sample
from framework_workers.views import Arrays, ShapeOnly, View

_BOUND_SLACK = 2.0**-8
"""The share by which a bound may move when it is rounded to the coarsest dtype that is drawn."""


def _is_whole(out: np.ndarray) -> np.ndarray:
    return np.isfinite(out) & (out == np.floor(out))


class Draws(View):
    """Each element is one draw.

    Where the parameters differ between elements, `statistics` takes them out or mixes them in: the pooled
    draws alone would not show that each element followed its own.
    """

    def support(self, out: np.ndarray) -> Any:
        """Which draws the distribution can give."""
        return np.isfinite(out)

    def statistics(self, out: np.ndarray) -> Arrays:
        """The samples to compare by distribution, by name."""
        return {"draws": out}

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        try:
            with np.errstate(all="ignore"):
                supported, statistics = np.all(self.support(outputs["out"])), self.statistics(outputs["out"])
        except (ValueError, LookupError):  # The result does not fit the parameters.
            return outputs
        samples = {f"out.{name}": sample(values) for name, values in statistics.items()}
        return {"out": ShapeOnly(), "out.in_support": supported, **samples}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return {}


class Uniform(Draws):
    def support(self, out: np.ndarray) -> Any:
        low, high = self.arguments.get("min", 0), self.arguments.get("max", 1)
        return (out >= low - _BOUND_SLACK * abs(low)) & (out <= high + _BOUND_SLACK * abs(high))


class Integers(Draws):
    def support(self, out: np.ndarray) -> Any:
        low, high = self.arguments["low"], self.arguments["high"]
        low, high = (0, low) if high is None else (low, high)
        return _is_whole(out) & (out >= low) & (out < high)


class Permutation(Draws):
    def support(self, out: np.ndarray) -> Any:
        return np.sort(out) == np.arange(out.size)

    def statistics(self, out: np.ndarray) -> Arrays:
        return {"displacement": out - np.arange(out.size)}


class Normal(Draws):
    def statistics(self, out: np.ndarray) -> Arrays:
        mean, std = self.arguments["mean"], self.arguments["std"]
        if np.size(std) == out.size:
            std = np.reshape(std, out.shape)
        return {"standardised": (out - mean) / np.where(std == 0, 1, std)}


class LogNormal(Normal):
    def support(self, out: np.ndarray) -> Any:
        return out >= 0

    def statistics(self, out: np.ndarray) -> Arrays:
        return super().statistics(np.log(out))


class Cauchy(Draws):
    def support(self, out: np.ndarray) -> Any:
        return ~np.isnan(out)


class Exponential(Draws):
    def support(self, out: np.ndarray) -> Any:
        return np.isfinite(out) & (out >= 0)


class Gamma(Exponential):
    def statistics(self, out: np.ndarray) -> Arrays:
        return {"ratio": out / self.arguments["x"]}


class Geometric(Draws):
    def support(self, out: np.ndarray) -> Any:
        return _is_whole(out) & (out >= 1)

    def statistics(self, out: np.ndarray) -> Arrays:
        return {"ratio": out * self.arguments["probs"]}


class Poisson(Draws):
    def support(self, out: np.ndarray) -> Any:
        return _is_whole(out) & (out >= 0) & ((self.arguments["x"] > 0) | (out == 0))

    def statistics(self, out: np.ndarray) -> Arrays:
        return {"residual": out - self.arguments["x"]}


class Binomial(Draws):
    def parameters(self) -> tuple[Any, Any]:
        return np.trunc(self.arguments["count"]), self.arguments["prob"]

    def support(self, out: np.ndarray) -> Any:
        count, chance = self.parameters()
        return _is_whole(out) & (out >= count * (chance == 1)) & (out <= count * (chance > 0))

    def statistics(self, out: np.ndarray) -> Arrays:
        count, chance = self.parameters()
        return {"residual": out - count * chance}


class Bernoulli(Binomial):
    def parameters(self) -> tuple[Any, Any]:
        return 1, self.arguments["x" if self.arguments["p"] is None else "p"]


class Multinomial(Draws):
    def _weights(self, out: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.arguments["x"], out, -1)

    def support(self, out: np.ndarray) -> Any:
        distinct = self.arguments["replacement"] or np.all(np.diff(np.sort(out)) != 0)
        return (out >= 0) & (self._weights(out) > 0) & distinct

    def statistics(self, out: np.ndarray) -> Arrays:
        """Without replacement, only the first draws of the rows are independent."""
        independent = out if self.arguments["replacement"] else out[..., :1]
        return {"category": independent, "weight": self._weights(independent)}


class GumbelSoftmax(Draws):
    """A soft result gives back the differences of its noise, and determines its own gradient."""

    def _with_axis_last(self, array: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.atleast_1d(array), self.arguments["axis"], -1)

    def support(self, out: np.ndarray) -> Any:
        return (out == 0) | (out == 1) if self.arguments["hard"] else out >= 0

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        viewed = super().outputs(outputs)
        return (
            viewed
            if viewed is outputs
            else viewed | {"out.total": self._with_axis_last(outputs["out"]).sum(-1)}
        )

    def statistics(self, out: np.ndarray) -> Arrays:
        out, logits = self._with_axis_last(out), self._with_axis_last(self.arguments["x"])
        if self.arguments["hard"]:
            return {"logit": (out * logits).sum(-1)}
        noise = np.log(out) * self.arguments["temperature"] - logits
        return {"noise": noise[..., 1::2] - noise[..., :-1:2]}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return drawn

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        gradient, out, weights = gradients["grad.x"], self.raw["out"], self.weights["out"]
        if not out.ndim or not gradient.shape == out.shape == self.arguments["x"].shape:
            return gradients
        if self.arguments["hard"]:  # It is the gradient of a soft result that cannot be seen.
            return {"grad.x": ShapeOnly(), "grad.x.flows": np.any(gradient != 0)}
        centred = weights - (weights * out).sum(self.arguments["axis"], keepdims=True)
        return {"grad.x": weights + (gradient * self.arguments["temperature"] - out * centred)}


class ClassCentres(View):
    """The classes that occur come first, in order. Any other distinct classes may follow."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        centres, occurring = outputs["out.1"].reshape(-1), np.unique(self.arguments["label"]).size
        within = np.all((centres >= 0) & (centres < self.arguments["num_classes"]))
        return outputs | {
            "out.1": ShapeOnly(),
            "out.1.positive": centres[:occurring],
            "out.1.negative": sample(centres[occurring:]),
            "out.1.in_support": within & (np.unique(centres).size == centres.size),
        }

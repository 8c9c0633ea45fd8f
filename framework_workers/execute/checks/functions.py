"""An op, and its gradient, as plain functions of the inputs that want a gradient."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode, encode
from framework_workers.execute.call import Call
from framework_workers.execute.checks.readings import Mode
from framework_workers.execute.inputs import Input
from framework_workers.execute.results import Value

Arrays = dict[str, np.ndarray]


def flat(arrays: Arrays) -> np.ndarray:
    return np.concatenate([each.reshape(-1) for each in arrays.values()])


def inner(weights: np.ndarray, values: np.ndarray) -> float:
    """A NaN without weight does not count."""
    return float(np.vdot(weights, np.where(weights == 0, 0, values)).real)


class Op:
    """The call's differentiable outputs. Making one runs the op."""

    def __init__(self, call: Call) -> None:
        self.call, self.backend = call, call.backend
        self.function, self.sources, _, written = call.prepare()
        self.wanted = [each for each in self.sources if each.spec.need_grad]
        self.places = [self.sources.index(each) for each in self.wanted]
        produced, _ = self._run(self.function)
        self.outputs = {
            name: Value.of_tensor(tensor, self.backend)
            for name, tensor in produced.items()
            if name not in written
        }
        self.results = call.differentiable(self.outputs)
        self.cotangents = {
            name: decode(call.cotangent(name, each), each.dtype) for name, each in self.results.items()
        }
        # An output from which no gradient flows, such as a saved mean, is declared a constant by the framework.
        for name in list(self.results) if self.wanted and len(self.results) > 1 else ():
            if not self.gradients({name: self.cotangents[name]}):
                del self.results[name], self.cotangents[name]
        # Each is made once, so that a compiler can keep its work. Tangents are arguments for the same reason.
        self._first_tangents = self._in_forward_mode(self._differentiable)
        self._second_tangents = self._in_forward_mode(self._first_tangents)
        self._gradients = self._gradient_function()
        self._tangents_of_gradients = self._in_forward_mode(self._gradients)

    def values(self) -> Arrays:
        produced, _ = self._run(self.function)
        return {name: self._array(produced[name]) for name in self.results}

    def gradients(self, weights: Arrays | None = None) -> Arrays:
        """By the input's name. One that the framework does not give is left out."""
        _, pullback = self._run(self.function)
        return self._by_input(pullback(self._as_outputs(weights or self.cotangents)))

    def derivative(self, mode: Mode, weights: Arrays, source: Input, direction: np.ndarray) -> float | None:
        """Along the direction in `source`. None where the framework gives no such derivative.

        In a first-order mode it is that of the weighted outputs, and otherwise that of the weighted gradients.
        """
        if mode is Mode.REVERSE:
            found = self.gradients(weights).get(source.name)
        elif mode is Mode.REVERSE_OVER_REVERSE:
            produced, pullback = self._run(self._gradients)
            given = {e.name: self._tensor(weights[e.name], e) for e in self.wanted if e.name in produced}
            found = self._by_input(pullback(given)).get(source.name) if given else None
        else:
            return self._by_forward_mode(mode, weights, {source.name: direction})
        return None if found is None else inner(direction, found)

    def _by_forward_mode(self, mode: Mode, weights: Arrays, direction: Arrays) -> float | None:
        if mode is Mode.FORWARD_OVER_FORWARD:
            tangents, _ = self._run(self._second_tangents, weights, direction)
            weights = self.cotangents
        else:
            function = self._first_tangents if mode is Mode.FORWARD else self._tangents_of_gradients
            tangents, _ = self._run(function, direction)
        terms = [
            inner(weights[name], self._array(each)) for name, each in tangents.items() if name in weights
        ]
        return sum(terms) if terms else None

    def _run(
        self, function: Callable[..., dict[str, Any]], *directions: Arrays
    ) -> tuple[dict[str, Any], Any]:
        wanted = [] if directions else self.wanted
        tensors = self.call.leaves(self.sources, wanted)
        for direction in directions:
            tensors += [self._tensor(direction.get(e.name, np.zeros(e.spec.shape)), e) for e in self.wanted]
        self.backend.seed(self.call.seed)
        return self.backend.forward(function, tensors, self.places if wanted else [])

    def _differentiable(self, *tensors: Any) -> dict[str, Any]:
        produced = self.function(*tensors)
        return {name: produced[name] for name in self.results}

    def _in_forward_mode(self, function: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
        """A function that takes a tangent for each wanted input after `function`'s own arguments."""
        count = len(self.wanted)

        def tangents(*tensors: Any) -> dict[str, Any]:
            return self.backend.jvp(function, list(tensors[:-count]), self.places, list(tensors[-count:]))

        return tangents

    def _gradient_function(self) -> Callable[..., dict[str, Any]]:
        cotangents = self._as_outputs(self.cotangents)

        def gradients(*tensors: Any) -> dict[str, Any]:
            found = self.backend.vjp(self._differentiable, list(tensors), self.places, cotangents)
            return {e.name: each for e, each in zip(self.wanted, found, strict=True) if each is not None}

        return gradients

    def _as_outputs(self, weights: Arrays) -> dict[str, Any]:
        return {name: self._tensor(each, self.results[name]) for name, each in weights.items()}

    def _by_input(self, gradients: Any) -> Arrays:
        dense = [each if each is None else self.backend.dense(each) for each in gradients]
        return {
            source.name: self._array(each).reshape(source.spec.shape)
            for source, each in zip(self.wanted, dense, strict=True)
            if each is not None and math.prod(each.shape) == source.spec.size
        }

    def _tensor(self, values: np.ndarray, like: Input | Value) -> Any:
        values = np.array(values if like.dtype.kind == "complex" else values.real, order="C")
        return self.backend.tensor(encode(values, like.dtype), like.dtype)

    def _array(self, tensor: Any) -> np.ndarray:
        return Value.of_tensor(self.backend.dense(tensor), self.backend).values(self.backend)

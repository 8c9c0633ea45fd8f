"""Works out a call's results from what its op says of them. All that needs no arguments is done once for an op."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from framework_workers.spec import DTYPES, DType, TensorSpec, TensorspecError
from framework_workers.spec.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INT64,
    KIND_RANKS,
    joined,
    part_of,
)
from framework_workers.spec.errors import unknown
from framework_workers.spec.nests import leaves, specs_in
from framework_workers.spec.promotion import dtypes_by_tier
from framework_workers.spec.signature import JAX_PROMOTION, NO_GRADIENT, Parameter, Signature
from pytest_tensorspec.catalog.results import FIRST, Lengths, Result, find_rule, rule_parameters
from pytest_tensorspec.catalog.results.common import Shape, broadcast_shapes, lengths

Arguments = dict[str, Any]
"""Those that a call gives, by parameter."""
Foreseen = tuple[Shape, DType]
_Shapes = Callable[[Arguments], Shape | list[Shape]]

INVALID_CALL_ERRORS = (TensorspecError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
DERIVED_DTYPES: dict[str, Callable[[DType], DType]] = {
    "real": part_of,
    "complex": lambda dtype: joined(dtype, COMPLEX64),
    "float": lambda dtype: dtype if dtype.inexact else FLOAT32,
    "total": lambda dtype: dtype if dtype.inexact else INT64,
}
OF_NUMBERS = "numbers"
"""Stands for the dtype of the `static` arguments."""
_DTYPE_NAMES = {**DTYPES, "float": FLOAT64, "double": FLOAT64, "int": INT64}
_PLAIN_ROLES = frozenset({"static", "sizes"})
"""The roles whose tensors stand for numbers."""


def promoted(operands: Iterable[Any], *, as_jax: bool = False) -> DType | None:
    """Tensors with dimensions decide. 0-d ones, and then numbers, can only raise the kind."""
    result = None
    for dtype in dtypes_by_tier(operands, _as_foreseen, as_jax=as_jax):
        if result is None or KIND_RANKS[dtype.kind] > KIND_RANKS[result.kind]:
            result = joined(result, dtype) if result else dtype
    return result


def _as_foreseen(operand: Any) -> Foreseen | None:
    return (operand.shape, operand.dtype) if type(operand) is TensorSpec else None


class Foresight:
    """Of one op. Its methods raise one of INVALID_CALL_ERRORS for arguments that make no sense."""

    def __init__(
        self,
        signature: Signature,
        results: Sequence[Result] | None,
        temporaries: Sequence[Result] | None,
        *,
        elementwise: bool,
    ) -> None:
        self._parameters = parameters = signature.parameters
        inputs = [each for each in parameters.values() if each.name != "out"]
        self._tensors = [each.name for each in inputs if _PLAIN_ROLES.isdisjoint(each.roles)]
        self._numbers = [each.name for each in inputs if "static" in each.roles]
        self._sizes = [each.name for each in inputs if "sizes" in each.roles]
        self._dtypes = [each.name for each in inputs if each.roles == ("dtype",) or _is_dtype(each)]
        self._operands = [each.name for each in inputs if "operand" in each.roles]
        self._data = [each.name for each in inputs if NO_GRADIENT.isdisjoint(each.roles)]
        self._floats = any("float" in each.roles for each in inputs)
        self._as_jax = any(JAX_PROMOTION in each.roles for each in inputs)
        self._elementwise = elementwise
        self.listed_inputs = {each.whole_argument for each in results or ()}
        """The parameters whose shape a result has. If the op changes one of them, that result stands for it."""
        self.returns_a_list = any(each.rule == "common:each" for each in results or ())
        """Even where only one result is foreseen, as for the pieces of a split, which are taken together."""
        self._results = self._plan([Result()] if results is None else results)
        self._temporaries = None if temporaries is None else self._plan(temporaries)

    def results(self, given: Arguments) -> list[Foreseen]:
        return self._foresee(self._results, given)

    def temporaries(self, given: Arguments) -> list[Foreseen] | None:
        """None where the op does not state them."""
        return None if self._temporaries is None else self._foresee(self._temporaries, given)

    def _foresee(self, plan: list[tuple[Result, _Shapes | None]], given: Arguments) -> list[Foreseen]:
        found: list[Foreseen] = []
        shapes: Shape | list[Shape] = ()
        for result, shapes_of in plan:
            if shapes_of:  # Else it has the shape of the one before.
                shapes = shapes_of(given)
            if not result.when or any(self._is_set(name, given) for name in result.when):
                dtype = self._dtype(result.dtype, given)
                found += (
                    [(shapes, dtype)] if isinstance(shapes, tuple) else [(each, dtype) for each in shapes]
                )
        return found

    def _is_set(self, name: str, given: Arguments) -> bool:
        return name in self._parameters and bool(given.get(name, self._parameters[name].default))

    # Shapes.

    def _plan(self, results: Sequence[Result]) -> list[tuple[Result, _Shapes | None]]:
        return [
            (each, self._shapes(each) or (None if at else self._usual_shape))
            for at, each in enumerate(results)
        ]

    def _shapes(self, result: Result) -> _Shapes | None:
        if result.rule:
            rule = find_rule(result.rule)
            sources = [self._source(each, result.options) for each in rule_parameters(result.rule).values()]
            return lambda given: _whole(rule(*[given.get(name, default) for name, default in sources]))
        return None if result.shape is None else functools.partial(self._listed_shape, result.shape)

    def _source(self, wanted: inspect.Parameter, options: dict[str, Any]) -> tuple[str, Any]:
        """For a parameter of a rule, the argument that gives it, and its value where the call has none."""
        name = options.get(wanted.name, wanted.name)
        if not isinstance(name, str):
            return "", name
        name = self._named(FIRST if name == "x" and name not in self._parameters else name)
        if name in self._parameters:
            return name, self._parameters[name].default
        return "", None if wanted.default is wanted.empty else wanted.default

    def _named(self, name: str) -> str:
        return next(iter(self._parameters), name) if name == FIRST and FIRST not in self._parameters else name

    def _listed_shape(self, items: tuple[int | Lengths, ...], given: Arguments) -> Shape:
        shape: Shape = ()
        for item in items:
            if isinstance(item, int):
                shape += (item,)
                continue
            parameter = self._parameters[self._named(item.parameter)]
            value = given.get(parameter.name, parameter.default)
            if type(value) is TensorSpec and _PLAIN_ROLES.isdisjoint(parameter.roles):
                shape += value.shape[item.part]
            elif value is not None:
                shape += lengths(value)[item.part]
        return shape

    def _usual_shape(self, given: Arguments) -> Shape:
        """Broadcast for an elementwise op, and else the largest input's. A `sizes` argument may ask for more."""
        shapes = [spec.shape for spec in _specs(given, self._tensors)]
        if len(shapes) == 1 and not self._sizes:
            return shapes[0]
        if self._elementwise and not self._sizes:
            try:
                return broadcast_shapes(shapes)
            except ValueError:
                pass  # It only moves elements, or the call is invalid.
        shapes += [
            tuple(map(abs, lengths(given[name]))) for name in self._sizes if given.get(name) is not None
        ]
        return max(shapes, key=math.prod, default=())

    # Dtypes.

    def _dtype(self, stated: str | None, given: Arguments) -> DType:
        if stated in self._parameters:
            value = given.get(stated, self._parameters[stated].default)
            return _as_dtype(value) or promoted(leaves(value)) or self._usual_dtype(given)
        for name in self._dtypes:
            if asked := _as_dtype(given.get(name, self._parameters[name].default)):
                return asked
        if stated is None:
            return self._usual_dtype(given)
        if stated == OF_NUMBERS:
            numbers = [given.get(name) for name in self._numbers if name not in self.listed_inputs]
            return promoted(leaves(numbers), as_jax=self._as_jax) or FLOAT32
        return DTYPES.get(stated) or DERIVED_DTYPES[stated](self._usual_dtype(given))

    def _usual_dtype(self, given: Arguments) -> DType:
        """That of the operands, of all data for an elementwise op, and else of the first data."""
        if self._operands:
            dtype = promoted(leaves([given.get(name) for name in self._operands]), as_jax=self._as_jax)
        elif data := _specs(given, self._data):
            dtype = promoted(data) if self._elementwise and len(data) > 1 else data[0].dtype
        else:  # As for `zeros_like`, whose tensor is no data, or for `where` between two numbers.
            dtype = next((spec.dtype for spec in _specs(given, self._tensors)), None)
            if self._elementwise and dtype is BOOL:
                numbers = [given.get(name) for name in self._data]
                dtype = promoted(each for each in numbers if type(each) is not bool) or BOOL
        if dtype is None:
            return FLOAT64 if self._as_jax else FLOAT32
        if self._floats and not dtype.inexact:
            return FLOAT64 if self._as_jax and dtype.itemsize == 8 else FLOAT32
        return dtype


def _specs(given: Arguments, names: list[str]) -> list[TensorSpec]:
    found = []
    for name in names:
        value = given.get(name)
        if type(value) is TensorSpec:
            found.append(value)
        elif type(value) is list or type(value) is tuple:
            found += specs_in(value)
    return found


def _is_dtype(parameter: Parameter) -> bool:
    return parameter.name in ("dtype", "preferred_element_type") or parameter.roles == (
        "dtype",
        JAX_PROMOTION,
    )


def _as_dtype(value: Any) -> DType | None:
    return value if type(value) is DType else _DTYPE_NAMES.get(value) if type(value) is str else None


def _whole(shapes: Any) -> Shape | list[Shape]:
    """An invalid call can put anything into a rule's shape, and a text or a list would multiply without end."""
    if type(shapes) is list:
        return [tuple(map(operator.index, shape)) for shape in shapes]
    return tuple(map(operator.index, shapes))


def result_faults(result: Result, parameters: Collection[str]) -> Iterator[str]:
    """Why a table cannot hold for an op with these parameters."""
    named = [item.parameter for item in result.shape or () if isinstance(item, Lengths)]
    named += [value for value in result.options.values() if isinstance(value, str)]
    if len(result.when) == 1:  # A list may serve several signatures.
        named += result.when
    if result.rule:
        wanted = rule_parameters(result.rule).values()
        named += [
            each.name
            for each in wanted
            if each.default is each.empty and each.name not in ("x", *result.options)
        ]
    for name in named:
        if name != FIRST and name not in parameters:
            yield unknown("parameter", name, parameters)
    dtypes = [*DTYPES, *DERIVED_DTYPES, OF_NUMBERS, *parameters]
    if result.dtype is not None and result.dtype not in dtypes:
        yield unknown("dtype", result.dtype, dtypes)

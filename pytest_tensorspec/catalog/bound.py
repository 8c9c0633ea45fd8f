"""A framework's own call as an `Op`: with its own signature, and with all else of the op that it is bound to.

Its parameters take the op's names where they mean the same, and the op's other parameters are there but hidden. So
the op's domains, views, traits and rules for exploring hold for it as they are written.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from framework_workers.spec import DTYPES, DType, TensorSpec
from framework_workers.spec.nests import leaves
from framework_workers.spec.operation import Mapping, MappingKind, Operation
from framework_workers.spec.program import is_computed
from framework_workers.spec.signature import JAX_PROMOTION, BindError, Parameter, Signature
from pytest_tensorspec.catalog.bindings import ATEN, DESCRIBING_KEYS, Binding, framework_of
from pytest_tensorspec.catalog.entry import Op, build_op, paddle_call, read_parameters
from pytest_tensorspec.catalog.signatures import parse_parameters
from pytest_tensorspec.config.targets import EXACT

_PLACES = parse_parameters(
    "*, layout=None, device=None, pin_memory=False, requires_grad=False, memory_format=None"
)
"""Where and how torch stores a new tensor. None of them changes a value."""
_OF_A_KERNEL = parse_parameters("*, name=None, out=None")
"""Paddle's public functions pass these on to its kernels."""
_BY_POSITION = ("first", "second")
"""These stand for an op's first and second parameter, so that one binding serves ops that name them differently."""
_FURTHER_KEYWORDS = {"dim": "axis", "keepdim": "keepdims", "input": "self"}
"""torch's built-in functions also take numpy's keywords, and ATen has its own for the first tensor."""


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundOp(Op):
    binding: Binding
    op: Op | None
    """None where a translation does all the work."""
    form: str
    """Tells it from the other forms of its name."""

    @property
    def key(self) -> str:
        return f"{self.name}#{self.form}"

    @property
    def meaning(self) -> str:
        return self.op.name if self.op else self.name

    @property
    def has_definition(self) -> bool:
        return bool(self.op and self.op.has_definition) and self.why_unmapped(EXACT, EXACT) is None

    @property
    def is_pointwise(self) -> bool:
        return bool(self.op and self.op.is_pointwise) and self.traits.elementwise

    @property
    def written(self) -> str:
        """Its parameters, as its framework names them."""
        assert self.signature is not None
        visible = (each for each in self.signature.parameters.values() if not each.is_hidden)
        return ", ".join("*" * each.variadic + each.keywords[0] for each in visible)

    def fit(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        """The arguments by parameter, if the call is of this form."""
        assert self.signature is not None
        try:
            given = self.signature.bind(args, kwargs)
        except BindError:
            return None
        parameters, values = self.signature.parameters, self.signature.with_defaults(given)
        conditions = dict.fromkeys(self.mutates[: self.returns_mutated], "tensors")
        conditions |= {name: "dtype" for name in given if parameters[name].roles[:1] == ("dtype",)}
        conditions |= self.binding.table.get("when", {})
        return given if all(_holds(each, values[name]) for name, each in conditions.items()) else None

    def mapping(self, target: str, framework: str) -> Mapping:
        if framework == framework_of(self.name):
            return paddle_call(self.name) if framework == "paddle" else Mapping(MappingKind.NATIVE, self.name)
        if self.op and self.op.why_unmapped(target, framework):
            reason = (
                self.op.mapping(target, framework).name or f"{self.op.name}, which {self.name} is, has none"
            )
            return Mapping(MappingKind.UNSUPPORTED, reason)
        table = self.binding.table
        if "unsupported" in table:
            return Mapping(MappingKind.UNSUPPORTED, table["unsupported"])
        ignored = (*table.get("ignore", ()), *(each.name for each in _PLACES if table.get("places")))
        return Mapping(MappingKind.BOUND, table.get("via", ""), ignore=(*ignored, "inplace"))

    def is_composed(self, target: str, framework: str) -> bool:
        return framework != framework_of(self.name)

    def runs_users_code(self, target: str, framework: str) -> bool:
        is_foreign = framework != framework_of(self.name)
        return bool(is_foreign and self.op and self.op.runs_users_code(target, framework))

    def operation(self, target: str, framework: str) -> Operation:
        if (target, framework) not in self._operations:
            own = Op.operation(self, target, framework)
            is_bound = own.mapping.kind is MappingKind.BOUND
            called = {self.op.name: self.op.operation(target, framework)} if self.op and is_bound else {}
            self._operations[target, framework] = replace(
                own, name=self.key, called=called, vocabulary=self.binding.vocabulary
            )
        return self._operations[target, framework]


def _holds(condition: str | int | bool, value: Any) -> bool:
    """Of what a step of a program computes, nothing is known but that it is a tensor. It counts as one of floats."""
    is_spec = type(value) is TensorSpec
    if condition == "tensor":
        return is_spec or is_computed(value)
    if condition == "tensors":
        return all(_holds("tensor", each) for each in leaves(value))
    if condition == "number":
        return type(value) in (bool, int, float, complex)
    if condition == "inexact":
        return value.dtype.inexact if is_spec else is_computed(value)
    if condition == "contiguous":
        return is_spec and value.layout is None
    if condition == "dtype":
        return value is None or type(value) is DType or (type(value) is str and value in DTYPES)
    return value is condition if type(condition) is bool else is_spec and value.ndim == condition


def bound_op(name: str, form: str, binding: Binding, op: Op | None, entry: dict[str, Any]) -> BoundOp:
    """`entry` is the table of the op. `name` may be one that the binding's own name implies."""
    of_op = op.signature.parameters if op and op.signature else {}
    parameters = list(_parameters(name, binding, of_op))
    if binding.vocabulary == "jax":
        parameters = [replace(each, roles=(*each.roles, JAX_PROMOTION)) for each in parameters]
    described = {key: value for key, value in (entry | binding.table).items() if key in DESCRIBING_KEYS}
    described["domain"] = entry.get("domain", {}) | binding.table.get("domain", {})
    plain = build_op(
        name,
        described,
        binding.where,
        built_in=True,
        in_paddle=False,
        inplace=binding.in_place,
        signature=Signature(parameters),
    )
    inherited = {each.name: getattr(plain, each.name) for each in fields(Op)}
    return BoundOp(**inherited, binding=binding, op=op, form=form)


def _parameters(name: str, binding: Binding, of_op: dict[str, Parameter]) -> Iterator[Parameter]:
    by_position = dict(zip(_BY_POSITION, of_op, strict=False))
    own = [
        replace(each, name=by_position.get(each.name, each.name))
        for each in read_parameters(binding.table, binding.where)
    ]
    implied = _PLACES if binding.table.get("places") else _OF_A_KERNEL * (binding.vocabulary == "paddle")
    own += [each for each in implied if all(each.name != other.name for other in own)]
    for each in own:
        roles = each.roles or (of_op[each.name].roles if each.name in of_op else ())
        keywords = tuple(_keywords(name, each.aliases or (each.name,)))
        yield replace(each, aliases=keywords, roles=roles, is_borrowed=True)
    fixed, stated = binding.table.get("fixed", {}), {each.name for each in own}
    for hidden in dict.fromkeys([*of_op, *fixed]):
        if hidden not in stated:
            each = of_op.get(hidden, Parameter(hidden))
            default = fixed.get(hidden, each.default)
            yield Parameter(hidden, (), each.roles, False, default, keyword_only=True, is_borrowed=True)


def _keywords(function: str, written: Iterable[str]) -> Iterator[str]:
    for keyword in written:
        further = _FURTHER_KEYWORDS.get(keyword) if function.startswith("torch.") else None
        if further == "self":
            yield further if function.startswith(ATEN) else keyword
        else:
            is_python = function.startswith((ATEN, "torch.nn."))
            yield from (keyword, further) if further and not is_python else (keyword,)

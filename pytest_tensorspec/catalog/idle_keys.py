"""Finds the keys of one entry that can have no effect."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from framework_workers.spec import DTYPES, SpecError, TensorSpec
from framework_workers.spec.errors import nearest, unknown
from framework_workers.spec.operation import Mapping, MappingKind
from framework_workers.spec.signature import Parameter
from framework_workers.spec.stats import STATS_BY_KIND, stat_types
from pytest_tensorspec.catalog.definitions import Definition
from pytest_tensorspec.catalog.domains import INVALID_CALL_ERRORS, STAT_NAMES, find_rule, rule_options
from pytest_tensorspec.catalog.domains.common import constrained
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.results.foresight import result_faults

_SAMPLES = [
    TensorSpec.of(DTYPES[dtype], shape)
    for dtype in ("float64", "int64", "bool", "complex128")
    for shape in ((1, 1), (64, 64))
]
"""A domain that works for none of these tensors is taken to work for no tensor."""
_TWO_OPERANDS = ("power overflows", "product overflows")


class Idle(NamedTuple):
    key: str
    """The entry's key, followed by any path within it, as in `domain.x`."""
    why: str


@dataclass(frozen=True)
class EntryCheck:
    definition: Definition
    ops: dict[str, Op]
    """The names that the entry has kept, of which there is at least one."""
    frameworks: Collection[str]
    targets: Collection[str]
    """The configured ones."""

    @property
    def op(self) -> Op:
        """Any one of them, for what they all share."""
        return next(iter(self.ops.values()))

    @property
    def parameters(self) -> dict[str, Parameter]:
        assert self.op.signature is not None
        return self.op.signature.parameters

    def idle_keys(self) -> Iterator[Idle]:
        yield from self._implied_names()
        yield from self._unreachable_mappings()
        yield from self._mapping_options()
        yield from self._tensor_names()
        yield from self._exploring()
        for key, stated in (("result", self.op.results), ("temporaries", self.op.temporaries)):
            for result in stated or ():
                yield from (Idle(key, why) for why in result_faults(result, self.parameters))
        if self.op.view is None and "view" in self.definition.table:
            yield Idle("view", "it has no name")
        for parameter, domain in self.op.domain.items():
            for why in _domain_faults(domain, self.parameters):
                yield Idle(f"domain.{parameter}", why)

    def _implied_names(self) -> Iterator[Idle]:
        definition = self.definition
        # `Tensor.NAME_` needs both keys, so it counts for both.
        methods = [*definition.method_names, *(f"{each}_" for each in definition.method_names)]
        for key, names in (("method", methods), ("inplace", definition.inplace_names)):
            if names and not any(each in self.ops for each in names):
                yield Idle(
                    key, f"it adds {names[0]} only where Paddle has that and no other entry defines it"
                )

    def _unreachable_mappings(self) -> Iterator[Idle]:
        table = self.definition.table
        on, names = table.get("on", {}), [*self.targets, *self.frameworks]
        for name in on:
            if name not in (*names, "*"):
                yield Idle(f"on.{name}", unknown("target", name, names))
            elif name in ("paddle", "torch", "jax") and name in table:
                yield Idle(name, f"on.{name} wins over it")
        if "adapter" in table and all(name in table or name in on for name in ("torch", "jax")):
            yield Idle("adapter", "the entry has or inherits mappings for torch and jax, which win over it")
        all_mapped = all(name in op.mappings for op in self.ops.values() for name in self.frameworks)
        for key in ("formula", "unsupported"):
            if key in table and all_mapped:
                yield Idle(key, f"each of {', '.join(self.frameworks)} has a mapping that wins over it")
        if "formula" in table and "unsupported" in table and not all_mapped:
            yield Idle("unsupported", "formula wins over it")

    def _mapping_options(self) -> Iterator[Idle]:
        table = self.definition.table
        for name, mapping in self.op.mappings.items():
            if name in table.get("on", {}):
                key = f"on.{name}"
            elif name == "*":
                key = "formula" if "formula" in table else "unsupported"
            else:
                key = name if name in table else "adapter"
            for option, why in _overruled_options(mapping):
                yield Idle(f"{key}.{option}", why)

    def _tensor_names(self) -> Iterator[Idle]:
        for name in self.op.constant_outputs:
            if not _is_within(name, ["out"]):
                yield Idle(f"constant_outputs.{name}", "outputs are named out, or out.0, out.1 and so on")
        results = ["out", *(f"grad.{name}" for name in self.parameters)]
        results += [f"input.{name}" for op in self.ops.values() for name in op.mutates]
        for stated in self.op.traits.cancels:
            key = f"cancels.{stated.tensor}"
            if stated.above >= stated.below:
                yield Idle(key, f"no input is above {stated.above} and below {stated.below}")
            elif stated.tensor and not self.op.view and not _is_within(stated.tensor, results):
                yield Idle(key, unknown("tensor", stated.tensor, dict.fromkeys(results)))

    def _exploring(self) -> Iterator[Idle]:
        for name in self.op.choices:
            if self.parameters[name].variadic or "sizes" in self.parameters[name].roles:
                yield Idle(f"choices.{name}", "exploring tries no choices for a shape or for *arguments")
        for rule in self.op.undefined:
            if rule.other and not any(each in _TWO_OPERANDS for each in rule.when):
                yield Idle(
                    "undefined.other", f"only the conditions {' and '.join(map(repr, _TWO_OPERANDS))} read it"
                )


def _is_within(name: str, results: Collection[str]) -> bool:
    """Whether it names one of the results, or a part of one, as `out.1` does."""
    return any(name == each or name.startswith(f"{each}.") for each in results)


def _overruled_options(mapping: Mapping) -> Iterator[tuple[str, str]]:
    """Of the options that name one parameter, only the first in this order counts."""
    options = {
        "args": mapping.args or (),
        "ignore": mapping.ignore,
        "without": mapping.without,
        "rename": mapping.rename,
    }
    if mapping.kind is MappingKind.UNSUPPORTED:
        given = [option for option, value in (options | {"fixed": mapping.fixed}).items() if value]
        yield from ((option, "an unsupported mapping calls nothing") for option in given)
        return
    first: dict[str, str] = {}
    for option, parameters in options.items():
        for name in parameters:
            if first.setdefault(name, option) != option:
                yield f"{option}.{name}", f"{name} is also under {first[name]}, which wins"
            elif name == "name" and option in ("without", "rename"):
                yield f"{option}.name", "the parameter name is always ignored"


def _domain_faults(domain: dict[str, Any], parameters: dict[str, Parameter]) -> Iterator[str]:
    stats = {name: value for name, value in domain.items() if name in STAT_NAMES}
    if "rule" in domain:
        yield from _rule_faults(domain["rule"], rule_options(domain), parameters)
    elif "values" in domain:
        values = domain["values"]
        if stats:
            yield f"values wins over its {', '.join(stats)}"
        if not isinstance(values, list):  # A list suits one shape, which the entry does not tell.
            yield from _refusal_by_all(_SAMPLES, lambda sample: sample.with_values(values))
        return
    for kind, of_kind in STATS_BY_KIND.items():
        if stats.keys() & stat_types(of_kind).keys():
            samples = [sample for sample in _SAMPLES if sample.dtype.kind == kind]
            for error in _refusal_by_all(samples, lambda sample: constrained(sample, stats)):
                yield f"for {kind} tensors, {error}"


def _refusal_by_all(samples: list[TensorSpec], apply: Callable[[TensorSpec], object]) -> list[str]:
    """The first sample's error, if every sample has one."""
    errors = []
    for sample in samples:
        try:
            apply(sample)
        except SpecError as error:
            errors.append(str(error))
    return errors[:1] if len(errors) == len(samples) else []


class _NoSuchArgument(Exception):
    """A rule has asked for an argument that the op does not have."""


class _WatchedCall(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise _NoSuchArgument(name)


def _rule_faults(name: str, options: dict[str, Any], parameters: dict[str, Parameter]) -> Iterator[str]:
    """A rule that raises leaves its tensors as they are, so these faults would show nowhere else."""
    rule = find_rule(name)
    accepted = list(inspect.signature(rule).parameters.values())[2:]
    if strangers := sorted(options.keys() - {each.name for each in accepted}):
        choices = [each.name for each in accepted]
        hint = nearest(strangers[0], [*choices, *STAT_NAMES])
        yield f"the rule {name} has no option {strangers[0]!r}" + (
            f"; did you mean {hint!r}?" if hint else ""
        )
    elif missing := [
        each.name for each in accepted if each.default is each.empty and each.name not in options
    ]:
        yield f"the rule {name} needs the option {missing[0]!r}"
    else:
        lacking = [_argument_lacking(rule, options, parameters, sample) for sample in _SAMPLES]
        if all(lacking):
            yield f"the rule {name} reads the argument {lacking[0]!r}, which is not among the params"


def _argument_lacking(
    rule: Any, options: dict[str, Any], parameters: dict[str, Parameter], sample: TensorSpec
) -> str | None:
    """Tries a rule on a call that has the sample for each required argument."""
    call = _WatchedCall(
        {name: sample if each.required else each.default for name, each in parameters.items()}
    )
    try:
        rule(sample, call, **options)
    except _NoSuchArgument as error:
        return str(error)
    except INVALID_CALL_ERRORS:
        pass  # The sample does not suit the op, which says nothing about the entry.
    return None

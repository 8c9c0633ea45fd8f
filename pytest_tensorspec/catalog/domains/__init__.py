"""Input domains: the stats that make a traced line's tensors valid for its op.

A domain is a table of stats, or of `values`, or names a `rule`: a function in one of the modules here, which
takes the argument, all the call's arguments by name, and the table's other keys, and returns the argument.
Each module is named after a family of ops, and `common` has the rules that several families use.

A line may describe tensors of any size, so no rule's time or memory may grow with a tensor's size or with a
length of one. `known`, `slots`, `with_elements` and `written` raise ValueError rather than list too many values.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from framework_workers.ops import lookup
from framework_workers.spec import SpecError, TensorSpec
from framework_workers.spec.errors import unknown
from framework_workers.spec.nests import map_specs, specs_in
from framework_workers.spec.signature import NO_GRADIENT, Signature
from framework_workers.spec.stats import STATS_BY_KIND, stat_types
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.bindings import ATEN
from pytest_tensorspec.catalog.domains.common import Arguments, constrained
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.tables import ConfigError

STAT_NAMES = frozenset(name for cls in STATS_BY_KIND.values() for name in stat_types(cls))
INVALID_CALL_ERRORS = (SpecError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
"""What a rule raises for arguments that no values could make valid. The frameworks then judge the line."""


def find_rule(name: str) -> Callable[..., Any]:
    return lookup.load(lookup.DOMAIN_RULES, name)


def rule_options(domain: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in domain.items() if key not in STAT_NAMES and key != "rule"}


def check_domains(op: Op, where: str) -> None:
    for name, domain in op.domain.items():
        if not isinstance(domain, dict):
            raise ConfigError(f"{where}: domain.{name} must be a table, not {domain!r}")
        if "rule" in domain:
            try:
                find_rule(domain["rule"])
            except (ImportError, AttributeError, TypeError):
                raise ConfigError(f"{where}: domain.{name}: there is no rule {domain['rule']!r}") from None
        elif misspelt := sorted(domain.keys() - STAT_NAMES - {"values"}):
            raise ConfigError(f"{where}: domain.{name}: {unknown('stat', misspelt[0], STAT_NAMES)}")


def _within(value: Any, call: Arguments, domain: dict[str, Any]) -> Any:
    """An argument with its domain applied: the rule or the fixed values, and then the stats."""
    if "rule" in domain:
        rule = find_rule(domain["rule"])
        with contextlib.suppress(*INVALID_CALL_ERRORS):
            value = rule(value, call, **rule_options(domain))
    with contextlib.suppress(SpecError):
        if "rule" not in domain and "values" in domain:
            return map_specs(lambda spec: spec.with_values(domain["values"]), value)
        value = map_specs(lambda spec: constrained(spec, domain), value)
    return value


def _wanting_gradient(spec: TensorSpec) -> TensorSpec:
    """Float and complex tensors ask for a gradient, apart from the 8-bit floats."""
    return replace(spec, need_grad=True) if spec.dtype.inexact and spec.dtype.itemsize > 1 else spec


def with_domains(case: Case, op: Op) -> Case:
    """The case with valid stats on its tensors, asking for every gradient that the op has.

    An ATen operator asks for none, since a log has each backward operator on a line of its own.
    """
    kwargs = dict(case.kwargs)
    signature = op.signature or Signature.accepting(case.args, kwargs)
    call = signature.with_defaults(signature.bind(case.args, kwargs))
    for name, domain in op.domain.items():
        if specs_in(call[name]):
            call[name] = _within(call[name], call, domain)
    if op.gradient and not op.name.startswith(ATEN):
        for name, parameter in signature.parameters.items():
            if NO_GRADIENT.isdisjoint(parameter.roles) and name != "out":
                call[name] = map_specs(_wanting_gradient, call[name])
    args, kwargs = signature.unbind(call, case.args, kwargs)
    completed = Case(case.op, tuple(args), tuple(kwargs.items()))
    return replace(completed, imported=completed.tensors != case.tensors)

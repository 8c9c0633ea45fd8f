"""Tells a call with a bad option from one for which there is no kernel. Frameworks raise alike for both."""

from __future__ import annotations

from dataclasses import replace

from framework_workers.execute.replies import FailureKind, Stage
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.paddle_names import CUSTOM_OP
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict

_DECLINES = (FailureKind.ERROR, FailureKind.NO_KERNEL, FailureKind.NO_MAPPING)


def judge_options(verdict: Verdict, case: Case, op: Op, catalog: Catalog, sides: int) -> Verdict:
    """Invalid, where every side declined a call, and one of them did so over a word that the catalog does not know."""
    failures = [
        each for each in verdict.failures.values() if each.kind in _DECLINES and each.stage is Stage.FORWARD
    ]
    if verdict.outcome is not Outcome.UNSUPPORTED or len(failures) < sides:
        return verdict
    if op.name == CUSTOM_OP:  # Its one word names the kernel.
        return verdict
    signature = op.signature or Signature.accepting(case.args, dict(case.kwargs))
    choices = catalog.choices(op)
    for name, value in signature.bind(case.args, dict(case.kwargs)).items():
        parameter = signature.parameters[name]
        is_known = value == parameter.default or value in choices.get(name, ())
        if type(value) is not str or is_known or name == "name" or "dtype" in parameter.roles:
            continue
        is_checked = any(failure.is_deliberate for failure in failures) and name in choices
        is_quoted = any(failure.quotes(value) for failure in failures) and (sides > 1 or name in choices)
        if is_checked or is_quoted:
            return replace(
                verdict, outcome=Outcome.INVALID, cause=Cause.BAD_OPTION, subjects=(f"{name}={value!r}",)
            )
    return verdict

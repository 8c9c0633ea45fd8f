"""Runs a case's checks, and adds what they found to its verdict."""

from __future__ import annotations

import math
from dataclasses import replace

from pytest_tensorspec.config.checks import DERIVATIVE_CHECKS
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.judge.checks.derivatives import check_derivatives
from pytest_tensorspec.judge.checks.findings import Findings
from pytest_tensorspec.judge.checks.plan import CheckPlan
from pytest_tensorspec.judge.checks.variations import check_variations
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Cause, Checked, Outcome, Status, Verdict

_MOST_ELEMENTS = 1 << 22
"""Finite differences hold dozens of copies of the results in float64, which the memory budget does not count."""


def with_checks(run: CaseRun, verdict: Verdict, criteria: Criteria, plan: CheckPlan) -> Verdict:
    """Raises `TargetFailed`."""
    findings = Findings()
    elements = sum(math.prod(each.shape) for each in (*criteria.inputs, *run.reply(TARGET).outputs))
    for check in plan.checks:
        if check in plan.exempt:
            findings.checked.append(Checked(check, Status.NOT_APPLICABLE))
        elif check not in DERIVATIVE_CHECKS:
            check_variations(run, criteria, check, findings)
        elif elements > _MOST_ELEMENTS:
            findings.checked.append(Checked(check, Status.ABSTAINED))
        else:
            check_derivatives(run, plan, check, findings)
    verdict = replace(verdict, checks=tuple(findings.checked))
    if not findings.failed:
        return verdict
    tensors = (*verdict.tensors, *findings.failed)
    return replace(
        verdict, outcome=Outcome.MISMATCH, cause=Cause.CHECK_FAILED, tensors=tensors, culprit=TARGET
    )

"""One record as text for a person."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence

from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.checks import listed
from pytest_tensorspec.report.records import Record, TensorRecord

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_TENSORS_SHOWN = 4
_SEQUENCE_SHOWN = 10


def inert(text: str) -> str:
    """Text from a case or a framework, with nothing left that a terminal would act on."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most].rsplit(maxsplit=1)[0]} ..."


def headline(record: Record) -> str:
    """The verdict first, since CI systems show little more than the start of a message."""
    culprit = f" (culprit: {record.accused})" if record.culprit else ""
    return inert(f"{record.outcome}{culprit}: {record.reason}" if record.reason else record.outcome.value)


def tensor_lines(tensor: TensorRecord, target: str, reference: str) -> list[str]:
    if tensor.rule in tuple(Check):  # It stands for no tensor that the call returns.
        return [f"{tensor.name}: {tensor.problem}"]
    if tensor.variation:
        target, reference = tensor.variation, "as written"
    lines = [f"{tensor.name}: {tensor.dtype} {tensor.shape}, {'agrees' if tensor.passed else 'differs'}"]
    if worst := tensor.worst:
        lines.append(f"  {tensor.differing} of {math.prod(tensor.shape)} elements differ")
        lines.append(f"  worst at {worst.index}: {target} {worst.target}, {reference} {worst.reference}")
    if tensor.max_abs is not None:
        ulps = f", max_ulp {tensor.max_ulp:.4g}" if tensor.max_ulp else ""
        lines.append(
            f"  max_abs {tensor.max_abs:.4g}, mean_abs {tensor.mean_abs:.4g}, rel {tensor.rel:.4g}{ulps}"
        )
    lines.append(f"  rule: {tensor.rule}" + (f": {tensor.problem}" if tensor.problem else ""))
    return lines


def failure_text(record: Record) -> str:
    lines = [headline(record), "", f"case:  {record.case}", *particulars(record)]
    return inert("\n".join(lines))


def particulars(record: Record) -> Iterator[str]:
    """All that follows the verdict and the case."""
    if record.file:
        yield f"from:  {record.file}:{record.line}" if record.line else f"from:  {record.file}"
    if record.shrunk:
        yield f"shrunk: {record.shrunk}"
    sides = [f"{label} {record.versions.get(side, '')}".strip() for side, label in record.labels.items()]
    yield f"sides: {' against '.join(sides)}, seed {record.seed}"
    failed = record.failed_tensors
    for tensor in failed[:_TENSORS_SHOWN]:
        names = record.labels | record.names
        yield from tensor_lines(tensor, names[Side.TARGET], names.get(Side.REFERENCE, "second run"))
    if len(failed) > _TENSORS_SHOWN:
        yield f"and {len(failed) - _TENSORS_SHOWN} more tensors"
    if record.severity and record.outcome is not Outcome.INVALID:
        yield f"severity: {record.severity}"
    if record.outcome.fails and record.outcome is not Outcome.INVALID:
        yield f"culprit: {record.accused or 'unknown'}"
    yield from (f"  {line}" for line in record.evidence)
    if like := record.resembles:
        yield f"resembles a listed defect of {like.framework}: {like.what}"
        yield f"  its case: {like.case}"
    if record.checks:
        yield f"checks: {listed(record.checks)}"
    yield from (f"note: {note}" for note in record.notes)
    if record.sequence:
        yield "it repeats when one worker runs these in order:"
        yield from (f"  {text}" for text in record.sequence[:_SEQUENCE_SHOWN])
        if len(record.sequence) > _SEQUENCE_SHOWN:
            yield f"  and {len(record.sequence) - _SEQUENCE_SHOWN} more"
    if record.detail:
        yield "from the worker:"
        yield from (f"  | {line}" for line in record.detail.strip("\n").split("\n"))
    if record.rerun:
        yield f"rerun: {record.rerun}"
    yield from _script_lines(record)
    for finding in record.findings[1:]:
        yield from ("", f"also {headline(finding)}", f"shrunk: {finding.shrunk}", *_script_lines(finding))


def _script_lines(record: Record) -> Iterator[str]:
    if record.script:
        yield f"script: {record.script}"
    if record.no_script:
        yield f"no script: {record.no_script}"


def junit_properties(record: Record) -> list[tuple[str, object]]:
    properties: list[tuple[str, object]] = [("case", inert(record.case)), ("outcome", record.outcome.value)]
    if record.shrunk:
        properties.append(("shrunk", inert(record.shrunk)))
    if record.culprit:
        properties.append(("culprit", record.culprit))
    if record.severity:
        properties.append(("severity", record.severity.value))
    if record.culprit_side:
        properties.append(("culprit_side", record.culprit_side.value))
    if measured := [tensor for tensor in record.tensors if tensor.rel is not None]:
        worst = max(measured, key=lambda tensor: (not tensor.passed, tensor.rel))
        properties += [("worst_tensor", worst.name), ("max_abs", worst.max_abs), ("rel", worst.rel)]
    if record.unjudged_gradients:
        properties.append(("unjudged_gradients", ", ".join(record.unjudged_gradients)))
    if record.checks:
        properties.append(("checks", listed(record.checks)))
    if record.failed_as:
        properties.append(("failed_as", record.failed_as.value))
    if record.crashed_once:
        properties.append(("crashed_once", inert("; ".join(record.crashed_once))))
    if record.baseline:
        properties.append(("baseline", record.baseline.value))
    return properties

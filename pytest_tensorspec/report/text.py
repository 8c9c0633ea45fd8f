"""One record as text for a person."""

from __future__ import annotations

import math
import re

from pytest_tensorspec.report.records import Record

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_TENSORS_SHOWN = 4


def inert(text: str) -> str:
    """Text from a case or a framework, with nothing left that a terminal would act on."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def headline(record: Record) -> str:
    """The verdict first, since CI systems show little more than the start of a message."""
    culprit = f" (culprit: {record['culprit']})" if record["culprit"] else ""
    return inert(
        f"{record['outcome']}{culprit}: {record['reason']}" if record["reason"] else record["outcome"]
    )


def tensor_lines(tensor: Record, target: str, reference: str) -> list[str]:
    lines = [
        f"{tensor['name']}: {tensor['dtype']} {tuple(tensor['shape'])}, {'agrees' if tensor['passed'] else 'differs'}"
    ]
    if "worst" in tensor:
        worst = tensor["worst"]
        lines.append(f"  {tensor['differing']} of {math.prod(tensor['shape'])} elements differ")
        lines.append(
            f"  worst at {worst['index']}: {target} {worst['target']}, {reference} {worst['reference']}"
        )
    if tensor["max_abs"] is not None:
        lines.append(
            "  " + ", ".join(f"{name} {tensor[name]:.4g}" for name in ("max_abs", "mean_abs", "rel"))
        )
    lines.append(f"  rule: {tensor['rule']}" + (f": {tensor['problem']}" if "problem" in tensor else ""))
    return lines


def failure_text(record: Record) -> str:
    place = f"{record['file']}:{record['line']}" if record["line"] else record["file"]
    versions = record["versions"]
    sides = [
        f"{record[side]} {versions.get(side, '')}".strip() for side in ("target", "reference") if record[side]
    ]
    lines = [headline(record), "", f"case:  {record['case']}", *([f"from:  {place}"] if place else [])]
    if "shrunk" in record:
        lines.append(f"shrunk: {record['shrunk']}")
    lines.append(f"sides: {' against '.join(sides)}, seed {record['seed']}")
    failed = [tensor for tensor in record["tensors"] if not tensor["passed"]]
    for tensor in failed[:_TENSORS_SHOWN]:
        lines += tensor_lines(tensor, record["target"], record["reference"] or "second run")
    if len(failed) > _TENSORS_SHOWN:
        lines.append(f"and {len(failed) - _TENSORS_SHOWN} more tensors")
    if record["outcome"] in ("mismatch", "error", "crash", "timeout"):
        lines.append(f"culprit: {record['culprit'] or 'unknown'}")
    lines += [f"  {line}" for line in record.get("evidence", ())]
    lines += [f"note: {note}" for note in record.get("notes", ())]
    if "detail" in record:
        lines += ["from the worker:", *(f"  | {line}" for line in record["detail"].strip("\n").split("\n"))]
    if "rerun" in record:
        lines.append(f"rerun: {record['rerun']}")
    lines += _script_lines(record)
    for finding in record.get("findings", ())[1:]:
        lines += ["", f"also {headline(finding)}", f"shrunk: {finding['shrunk']}", *_script_lines(finding)]
    return inert("\n".join(lines))


def _script_lines(record: Record) -> list[str]:
    return [f"{key.replace('_', ' ')}: {record[key]}" for key in ("script", "no_script") if key in record]

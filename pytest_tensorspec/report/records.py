"""A result as plain data: what crosses xdist, and what a line of the log holds."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from framework_workers.spec.tensors import Element
from pytest_tensorspec.judge.verdicts import TensorVerdict
from pytest_tensorspec.runtime.jobs import Result

LOG_VERSION = 1
Record = dict[str, Any]


def _number(value: Element | None) -> Any:
    """Strict JSON has no NaN, infinity or complex number, so those become their text."""
    if isinstance(value, complex) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value


def _unravelled(index: int, shape: Sequence[int]) -> list[int]:
    return [index // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape)]


def tensor_record(tensor: TensorVerdict) -> Record:
    record: Record = {
        "name": tensor.name,
        "passed": tensor.passed,
        "rule": tensor.rule,
        "max_abs": tensor.max_abs,
        "mean_abs": tensor.mean_abs,
        "rel": tensor.rel,
        "dtype": tensor.dtype,
        "shape": list(tensor.shape),
    }
    if not tensor.passed:
        record["problem"] = tensor.problem
    if place := tensor.location:
        worst = {
            "index": _unravelled(place.index, tensor.shape),
            "target": _number(place.a),
            "reference": _number(place.b),
        }
        record |= {"differing": place.count, "worst": worst, "bins": list(place.bins)}
    return record


@cache
def shown_path(path: Path) -> str:
    """Relative to the working folder, unless that means climbing far out of it."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../../") else relative


def rerun_command(result: Result, options: Sequence[str]) -> str:
    """It carries the case's text, so it needs neither the file nor a search."""
    sides = result.job.sides
    words = ["tensorspec", "run", "--backend", sides.target.spec]
    words += ["--reference", sides.reference.spec if sides.reference else "none"]
    words += ["--arbiter", sides.arbiter.spec] if sides.arbiter else []
    return shlex.join([*words, *options, "--case", result.text])


def result_record(result: Result, seed: int, rerun_options: Sequence[str]) -> Record:
    job, verdict = result.job, result.verdict
    record = {
        "id": job.entry.id,
        "op": job.entry.op,
        "case": result.text,
        "file": shown_path(job.file) if job.file else None,
        "line": job.entry.line,
        "target": job.sides.target.label,
        "reference": job.sides.reference.label if job.sides.reference else None,
        "outcome": verdict.outcome.value,
        "reason": verdict.reason or None,
        "culprit": verdict.culprit,
        "tensors": [tensor_record(tensor) for tensor in verdict.tensors],
        "dtypes": list(result.dtypes),
        "seed": seed,
        "versions": result.versions,
        "seconds": round(result.seconds, 6),
    }
    optional = {
        "column": result.column,
        "cause": verdict.cause,
        "side": verdict.side,
        "route": verdict.route and verdict.route[0],
        "route_reason": verdict.route and verdict.route[1],
        "evidence": list(verdict.evidence),
        "detail": verdict.detail,
        "notes": list(verdict.notes),
        "known": [each.where for each in result.explaining],
        "known_applying": [each.where for each in result.applying],
        "rerun": verdict.outcome.fails and not result.column and rerun_command(result, rerun_options),
    }
    return record | {key: value for key, value in optional.items() if value}


_OF_THE_CASE = ("id", "op", "case", "file", "line", "known", "known_applying", "seconds")
"""What an explored case's record keeps of its own when a finding gives it the rest."""


def finding_record(shrunk: Record, cause: str, count: int) -> Record:
    kept = {key: value for key, value in shrunk.items() if key not in _OF_THE_CASE}
    return kept | {"shrunk": shrunk["case"], "cause": cause, "count": count}


def explored_record(
    own: Record, findings: list[Record], outcomes: Mapping[str, int], dismissed: Mapping[str, int]
) -> Record:
    """The record of a case and its variants. Its verdict is that of the first finding, if there is one."""
    explored = {"variants": sum(outcomes.values()), "outcomes": dict(outcomes), "dismissed": dict(dismissed)}
    if not findings:
        return own | {"explored": explored} | ({"shrunk": own["case"]} if "rerun" in own else {})
    first = {key: value for key, value in findings[0].items() if key != "count"}
    kept = {key: own[key] for key in _OF_THE_CASE if key in own}
    return kept | first | {"explored": explored | {"outcome": own["outcome"]}, "findings": findings}

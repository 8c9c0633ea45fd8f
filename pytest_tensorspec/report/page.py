"""The HTML report. Results go into the page as compact data, and its script draws only what is in view."""

from __future__ import annotations

import json
import shlex
import zlib
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Any

from framework_workers.spec.dtypes import DTYPES
from pytest_tensorspec.baselines.changes import REGRESSIONS, SHORTEST, Change
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.changes import what_changed
from pytest_tensorspec.report.course import Course
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import inert, particulars

_SCRIPTS = ("elements.js", "results.js", "matrix.js", "sections.js", "page.js")
_DETAILED = 2000
_DETAILED_OF_A_GROUP = 3
"""Past `_DETAILED` failures, only the first of each group keep their full text and pictures."""
_NO_DETAILS = "With so many failures, the page leaves out this one's details. The log has them."
_PICTURES = 4
_REASON_LENGTH = 300
_SHARED = (
    *("op", "target", "reference", "status", "outcome", "severity", "dtype", "change"),
    *("group", "cause", "gap", "culprit", "reason", "rerun"),
)
"""Columns whose values repeat, and so are stored as positions in one list of strings."""
_OWN = ("id", "text", "seconds", "times", "detail")
_TONES = {
    **dict.fromkeys(
        ["failed", *(each for each in Outcome if each.fails), *Severity, *sorted(REGRESSIONS)], "bad"
    ),
    **dict.fromkeys([Outcome.PASSED, Change.IMPROVED], "good"),
    Outcome.KNOWN: "known",
}
"""The style of each word's tag. Any other is grey."""


class Page:
    def __init__(self) -> None:
        self._strings: dict[str, int] = {"": 0}
        self._rows: list[str] = []
        self._versions: dict[str, None] = {}
        self._group_sizes: Counter[str] = Counter()
        self._failures = 0
        self._course = Course()
        self.standing = Standing()

    def add(self, record: Record) -> None:
        self.standing.add(record)
        self._course.add(record)
        self._versions |= dict.fromkeys(map(" ".join, record.versions_by_label.items()))
        has_failed = record.outcome.fails or record.outcome is Outcome.KNOWN
        group = _group(record) if has_failed else ""
        is_detailed = has_failed and self._has_room_for_details(group)
        shared = _shared_columns(record, whole_reason=is_detailed) | {"group": group}
        detail = _detail(record) if is_detailed else {"text": _NO_DETAILS, "pictures": []}
        times = record.timing
        row = [
            *(self._strings.setdefault(inert(shared[name] or ""), len(self._strings)) for name in _SHARED),
            inert(record.id),
            inert(record.case),
            round(record.seconds, 4),
            [times.target, times.reference, times.baseline, times.loss_pct] if times else 0,
            detail if has_failed else 0,
        ]
        self._rows.append(_embedded(row))

    def _has_room_for_details(self, group: str) -> bool:
        self._group_sizes[group] += 1
        self._failures += 1
        return self._failures <= _DETAILED or self._group_sizes[group] <= _DETAILED_OF_A_GROUP

    def write(self, path: Path) -> None:
        about = {
            "shared": _SHARED,
            "own": _OWN,
            "strings": list(self._strings),
            "versions": list(self._versions),
            "statuses": ["failed", "known", "skipped", "passed"],
            "outcomes": list(Outcome),
            "severities": list(reversed(Severity)),
            "tones": _TONES,
            "changes": list(Change),
            "shortest": SHORTEST,
            "shortfall": self.standing.shortfall,
            "checks": self.standing.checks.lines(),
            "warnings": self.standing.warnings,
            "course": self._course.lines() if self._course.count else None,
        }
        assets = files("pytest_tensorspec.report") / "assets"
        page, style = ((assets / name).read_text("utf-8") for name in ("page.html", "page.css"))
        script = "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)
        before, _, after = (
            page.replace("/*STYLE*/", style).replace("/*SCRIPT*/", script).partition("/*DATA*/")
        )
        before = before.replace("<!--PLOT-->", self._course.picture())
        with atomic_write(path) as file:
            file.write(f'{before}{{"about":{_embedded(about)},"rows":[\n'.encode())
            file.write(",\n".join(self._rows).encode())
            file.write(f"]}}{after}".encode())


def _shared_columns(record: Record, *, whole_reason: bool) -> dict[str, str | None]:
    outcome = record.outcome
    reason = what_changed(record) if record.regressed and outcome is Outcome.PASSED else record.reason or ""
    is_graded = outcome is not Outcome.INVALID  # An invalid case is its writer's fault.
    return {
        "op": record.op,
        "target": record.target,
        "reference": record.reference or "none",
        "status": "failed" if outcome.fails else "skipped" if outcome.skips else outcome,
        "outcome": outcome,
        "severity": record.severity if is_graded else None,
        "dtype": _dtype_of_values(record),
        "change": record.baseline,
        "cause": record.cause,
        "gap": _gap(record),
        "culprit": record.accused or ("unknown" if outcome.fails else None),
        "reason": reason if whole_reason else _shortened(reason),
        # The script puts the case back after a final space.
        "rerun": record.rerun if record.sequence else record.rerun.removesuffix(shlex.quote(record.case)),
    }


def _group(record: Record) -> str:
    """A name for the failure's group, which is the same on the page of another run, so that links last."""
    key = record.op, record.target, record.reference, record.outcome, record.cause, record.accused
    return f"{zlib.crc32(json.dumps(key).encode()):08x}"


def _dtype_of_values(record: Record) -> str:
    """An op's first input may be a mask, as in `where`, or indices, as in `embedding`."""
    names = record.dtypes or [tensor.dtype for tensor in record.tensors]
    inexact = [name for name in names if name in DTYPES and DTYPES[name].inexact]
    numeric = [name for name in names if name != "bool"]
    return (inexact or numeric or names or ["none"])[0]


def _gap(record: Record) -> str:
    """What the matrix says of a skipped case. Its legend has these words."""
    if record.cause_kind in (Cause.NO_KERNEL, Cause.MISSING_API):
        return "no ref." if record.side is Side.REFERENCE else "no kernel"
    return "no mapping" if record.cause_kind is Cause.NO_MAPPING else ""


def _shortened(reason: str) -> str:
    if len(reason) <= _REASON_LENGTH:
        return reason
    whole_words = reason[: _REASON_LENGTH + 1].rsplit(maxsplit=1)[0]
    return f"{whole_words} … (the log has the rest)"


def _detail(record: Record) -> dict[str, Any]:
    pictures = [
        {"name": t.name, "shape": t.shape, "bins": t.bins, "differing": t.differing, "worst": t.worst.index}
        for t in record.tensors
        if t.worst and len(t.bins) > 1
    ]
    return {"text": inert("\n".join(particulars(record.replace(rerun="")))), "pictures": pictures[:_PICTURES]}


def _embedded(value: Any) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")

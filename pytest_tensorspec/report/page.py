"""The HTML report. Results go into the page as compact data, and its script draws only what is in view."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Any

from pytest_tensorspec.baselines.changes import SHORTEST, Change
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.changes import what_changed
from pytest_tensorspec.report.course import Course
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import inert, particulars

_DETAILED = 2000
_DETAILED_OF_A_KIND = 3
"""Past `_DETAILED` failures, only the first of each op and cause keep their full text and pictures."""
_PICTURES = 4
_REASON_LENGTH = 300
_SHARED = ("op", "target", "reference", "outcome", "dtype", "change", "cause", "culprit", "reason", "rerun")
"""Columns whose values repeat, and so are stored as positions in one list of strings."""
_OWN = ("id", "text", "seconds", "times", "detail")


class Page:
    def __init__(self) -> None:
        self._strings: dict[str, int] = {"": 0}
        self._rows: list[str] = []
        self._versions: dict[str, str] = {}
        self._kinds: Counter[tuple[str, str, str]] = Counter()
        self._failures = 0
        self._course = Course()
        self.standing = Standing()

    def add(self, record: Record) -> None:
        self.standing.add(record)
        self._course.add(record)
        self._versions |= record.versions_by_label
        dtypes = record.dtypes or [tensor.dtype for tensor in record.tensors]
        reason = (
            what_changed(record) if record.regressed and record.outcome is Outcome.PASSED else record.reason
        )
        shared = {
            "op": record.op,
            "target": record.target,
            "reference": record.reference,
            "outcome": record.outcome,
            "dtype": dtypes[0] if dtypes else "none",
            "change": record.baseline,
            "cause": record.cause,
            "culprit": record.accused,
            "reason": (reason or "")[:_REASON_LENGTH],
            # The script puts the case back after a final space.
            "rerun": record.rerun if record.sequence else record.rerun.removesuffix(shlex.quote(record.case)),
        }
        times, has_failed = record.timing, record.outcome.fails or record.outcome is Outcome.KNOWN
        row = [
            *(self._strings.setdefault(inert(shared[name] or ""), len(self._strings)) for name in _SHARED),
            inert(record.id),
            inert(record.case),
            round(record.seconds, 4),
            [times.target, times.reference, times.baseline, times.loss_pct] if times else 0,
            self._detail(record) if has_failed else 0,
        ]
        self._rows.append(_embedded(row))

    def _detail(self, record: Record) -> Any:
        kind = record.op, record.target, record.cause
        self._kinds[kind] += 1
        self._failures += 1
        if self._failures > _DETAILED and self._kinds[kind] > _DETAILED_OF_A_KIND:
            return 0
        pictures = [
            {
                "name": t.name,
                "shape": t.shape,
                "bins": t.bins,
                "differing": t.differing,
                "worst": t.worst.index,
            }
            for t in record.tensors
            if t.bins and t.worst
        ]
        text = inert("\n".join(particulars(record.replace(rerun=""))))
        return {"text": text, "pictures": pictures[:_PICTURES]}

    def write(self, path: Path) -> None:
        about = {
            "shared": _SHARED,
            "own": _OWN,
            "strings": list(self._strings),
            "versions": self._versions,
            "outcomes": list(Outcome),
            "failing": [outcome for outcome in Outcome if outcome.fails],
            "changes": list(Change),
            "shortest": SHORTEST,
            "shortfall": self.standing.shortfall,
            "checks": self.standing.checks.lines(),
            "warnings": self.standing.warnings,
            "course": self._course.lines() if self._course.count else None,
        }
        assets = files("pytest_tensorspec.report") / "assets"
        page, style, script = ((assets / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
        before, _, after = (
            page.replace("/*STYLE*/", style).replace("/*SCRIPT*/", script).partition("/*DATA*/")
        )
        before = before.replace("<!--PLOT-->", self._course.picture())
        with atomic_write(path) as file:
            file.write(f'{before}{{"about":{_embedded(about)},"rows":[\n'.encode())
            file.write(",\n".join(self._rows).encode())
            file.write(f"]}}{after}".encode())


def _embedded(value: Any) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")

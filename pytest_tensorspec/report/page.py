"""The HTML report. Results go into the page as compact data, and its script draws only what is in view."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path
from typing import Any

from pytest_tensorspec.baselines.changes import REGRESSIONS, SHORTEST, Change
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.bugs import Bug, Bugs
from pytest_tensorspec.report.course import Course
from pytest_tensorspec.report.differences import Shift
from pytest_tensorspec.report.identical import COLUMNS, Identical
from pytest_tensorspec.report.page_rows import Rows, embedded
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import inert

_SCRIPTS = ("elements.js", "results.js", "matrix.js", "groups.js", "sections.js", "page.js")
_TONES = {
    **dict.fromkeys(["failed", *(each for each in Outcome if each.fails), *Severity], "bad"),
    **dict.fromkeys([*sorted(REGRESSIONS), Shift.BROKEN, Shift.NEW_FAILURES], "bad"),
    **dict.fromkeys([Outcome.PASSED, Change.IMPROVED, Shift.FIXED], "good"),
    **dict.fromkeys(
        [Outcome.KNOWN, Shift.STILL_FAILING, Shift.NO_LONGER_JUDGED, Shift.FAILURES_NOT_RUN], "known"
    ),
}
"""The style of each word's tag. Any other is grey."""


class Page:
    """The page of one run."""

    def __init__(self) -> None:
        self._rows, self._bugs = Rows(), Bugs()
        self._versions: dict[str, None] = {}
        self._course, self._identical = Course(), Identical()
        self.standing = Standing()

    def add(self, record: Record) -> None:
        self.standing.add(record)
        self._course.add(record)
        self._identical.add(record)
        self._versions |= dict.fromkeys(map(" ".join, record.versions_by_label.items()))
        has_failed = record.outcome.fails or record.outcome is Outcome.KNOWN
        self._rows.add(record, group=self._bugs.add(record).id if has_failed else "")

    def write(self, path: Path) -> None:
        identical = {"share": str(self._identical.cases), "columns": COLUMNS, "rows": self._identical.rows()}
        # A log of an earlier release does not say what is identical, and would show a share of 0.
        tells_of_bits = self._identical.cases.identical or self._identical.is_asked_for
        about = {
            "subtitle": " · ".join(self._versions),
            "sections": ["totals", "changes", "failures", "skips", "matrix", "timings", "results"],
            "groups": [heading(bug.id, bug) for bug in self._bugs.ordered()],
            "changes": list(Change),
            "shortest": SHORTEST,
            "shortfall": self.standing.shortfall,
            "remarks": self.standing.checks.lines(),
            "warnings": self.standing.warnings,
            "course": self._course.lines() if self._course.count else None,
            "identical": identical if tells_of_bits else None,
        }
        write_page(path, self._rows, about, plot=self._course.picture())


def heading(group: str, bug: Bug) -> dict[str, str]:
    """What a group says of itself, whichever of its results the filter leaves."""
    return {"group": group, "cause": inert(bug.cause), "resembles": inert(bug.resembles)}


def write_page(path: Path, rows: Rows, about: dict[str, Any], plot: str = "") -> None:
    """`about` is for the page's script. Its `sections` name those to draw."""
    words = {
        "statuses": ["failed", "known", "skipped", "passed"],
        "outcomes": list(Outcome),
        "severities": list(reversed(Severity)),
        "tones": _TONES,
    }
    assets = files("pytest_tensorspec.report") / "assets"
    page, style = ((assets / name).read_text("utf-8") for name in ("page.html", "page.css"))
    script = "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)
    before, _, after = page.replace("/*STYLE*/", style).replace("/*SCRIPT*/", script).partition("/*DATA*/")
    before = before.replace("<!--PLOT-->", plot)
    with atomic_write(path) as file:
        file.write(f'{before}{{"about":{embedded(about | words | rows.layout)},"rows":[\n'.encode())
        file.write(",\n".join(rows.embedded).encode())
        file.write(f"]}}{after}".encode())

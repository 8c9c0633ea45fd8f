"""The Markdown report, for a CI job's summary. Its length does not grow with the run."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pytest_tensorspec.baselines.changes import Change
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.bugs import Bug, Bugs
from pytest_tensorspec.report.changes import SPEED_COLUMNS, Changes
from pytest_tensorspec.report.findings import Findings
from pytest_tensorspec.report.identical import COLUMNS as IDENTICAL_COLUMNS
from pytest_tensorspec.report.identical import Identical
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import headline, inert

_ROWS = 30
_CELL_LENGTH = 200
_COMMAND_LENGTH = 4000


class Markdown:
    def __init__(self) -> None:
        self._outcomes: Counter[tuple[str, str]] = Counter()
        self._bugs, self._identical = Bugs(), Identical()
        self._failed = self._unjudged = 0
        self._changes, self._findings, self.standing = Changes(), Findings(), Standing()

    def add(self, record: Record) -> None:
        self._outcomes[record.target, record.outcome] += 1
        self._unjudged += len(record.unjudged_gradients)
        self.standing.add(record)
        self._changes.add(record)
        self._findings.add(record)
        self._identical.add(record)
        if record.outcome.fails:
            self._failed += 1
            self._bugs.add(record)

    def text(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        changes = self._changes
        regressed = f", {changes.regressions} regressed" if changes.counts else ""
        yield f"## tensorspec: {self._outcomes.total()} results, {self._failed} failed{regressed}"
        if self.standing.shortfall:
            yield f"\n**Failed:** {_escaped(self.standing.shortfall)}"
        yield from (f"\n**Warning:** {_escaped(warning)}" for warning in self.standing.warnings)
        targets = sorted({target for target, _ in self._outcomes})
        outcomes = [each for each in Outcome if any(self._outcomes[target, each] for target in targets)]
        yield from _table(
            ("target", *outcomes), ([t, *(self._outcomes[t, o] for o in outcomes)] for t in targets)
        )
        if self._unjudged:
            yield f"\n{self._unjudged} gradient(s) could not be judged."
        if checks := self.standing.checks.lines():
            yield from ("", *(f"- {line}" for line in checks))
        if changes.counts:
            yield f"\n### Against the baseline\n\n{changes.counted}"
            if listed := [(change, *each) for change in Change for each in changes.listed[change][:_ROWS]]:
                yield from _table(("change", "case", "what happened"), listed)
        if self._bugs:
            yield from self._failure_lines()
        if rows := self._identical.rows():
            title = f"Bit-identical to the reference: {self._identical.cases}"
            yield f"\n<details><summary>{title}</summary>\n\nThe {len(rows[:_ROWS])} least of {len(rows)} ops:"
            yield from (*_table(IDENTICAL_COLUMNS, rows[:_ROWS]), "\n</details>")
        if found := self._findings.rows():
            yield f"\n### Found by exploring ({len(found[:_ROWS])} of {len(found)})"
            yield from _table(("calls", "op", "target", "cause", "culprit", "shrunk"), found[:_ROWS])
        if speeds := changes.speed_rows():
            yield f"\n### Speed against the reference ({len(speeds[:_ROWS])} of {len(speeds)} ops)"
            yield from _table(SPEED_COLUMNS, speeds[:_ROWS])

    def _failure_lines(self) -> Iterator[str]:
        bugs = self._bugs.ordered()[:_ROWS]
        yield f"\n### Failures by cause ({len(bugs)} of {len(self._bugs)} groups)"
        yield from _bug_table(bugs)
        lines = []
        for bug in bugs:
            told, command = headline(bug.example), _command(bug.example)
            lines.append(f"# {_one_line(told)}")
            lines.append(
                command if len(command) <= _COMMAND_LENGTH else "# The command is too long; see the log."
            )
        block = "\n".join(lines)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block))])
        yield f"\n<details><summary>Rerun one of each</summary>\n\n{fence}sh\n{block}\n{fence}\n\n</details>"


def _bug_table(bugs: Sequence[Bug]) -> Iterator[str]:
    """A column that the log has nothing for is left out."""
    columns: dict[str, list[object]] = {
        "cases": [bug.count for bug in bugs],
        "op": [bug.named_ops for bug in bugs],
        "target": [bug.example.target for bug in bugs],
        "outcome": [bug.example.outcome for bug in bugs],
        "cause": [bug.cause for bug in bugs],
        "culprit": ["both sides fail alike" if bug.example.fails_alike else bug.culprit for bug in bugs],
    }
    further = {
        "severity": [bug.severity or "" for bug in bugs],
        "like a listed defect": [bug.resembles for bug in bugs],
    }
    columns |= {name: list(cells) for name, cells in further.items() if any(cells)}
    return _table(list(columns), zip(*columns.values(), strict=True))


def _command(record: Record) -> str:
    """A line that is safe to paste into a shell. A log may come from anywhere, so its command is quoted anew."""
    try:
        words = shlex.split(inert(record.rerun).replace("\n", " "))
    except ValueError:
        words = []
    return shlex.join(words) if words[:2] == ["tensorspec", "run"] else f"# case: {_one_line(record.case)}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _one_line(value: object) -> str:
    return inert(" ".join(str(value).split())[:_CELL_LENGTH])


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield ""
    for row in (columns, ["---"] * len(columns), *rows):
        yield f"| {' | '.join(_escaped(_one_line(cell)) for cell in row)} |"

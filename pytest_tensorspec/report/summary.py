"""The closing summary: by outcome, by op and by bug. Its memory does not grow with the cases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from framework_workers.execute.replies import TensorKind
from pytest_tensorspec.judge.known import Difference
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.bugs import Bugs
from pytest_tensorspec.report.changes import Changes
from pytest_tensorspec.report.findings import Findings
from pytest_tensorspec.report.identical import Identical
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import inert

_ROWS = 30
_GROUPS = 50
_OPS_NAMED = 6
_NOTES = 5
_CHANGES = 10


class Summary:
    def __init__(self) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.by_op: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
        self.failures, self.alike, self.identical = Bugs(), Bugs(), Identical()
        self.skips: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.with_gradients = self.duplicates = self.zero_signs = 0
        self.explaining: set[str] = set()
        self.applying: Counter[str] = Counter()
        self.routes: Counter[str] = Counter()
        self.restarts: list[str] = []
        self.changes, self.findings, self.standing = Changes(), Findings(), Standing()

    def add(self, record: Record) -> None:
        outcome, op = record.outcome, record.op
        self.outcomes[outcome] += 1
        self.standing.add(record)
        self.changes.add(record)
        self.findings.add(record)
        self.identical.add(record)
        self.by_op[op][outcome] += 1
        self.duplicates += record.duplicates
        self.with_gradients += any(
            tensor.kind is TensorKind.GRADIENT and tensor.name not in record.unjudged_gradients
            for tensor in record.tensors
        )
        for why in record.unjudged_gradients.values():
            self.skips[f"gradient(s) not judged, {why}"][op] += 1
        self.zero_signs += any(tensor.zero_signs for tensor in record.tensors)
        self.explaining.update(record.known)
        if outcome is Outcome.PASSED or outcome.fails:
            self.applying.update(record.known_applying)
        if outcome.fails and not record.findings:
            (self.alike if record.fails_alike else self.failures).add(record)
        elif outcome.skips:
            self.skips[f"{outcome}, {record.cause}"][op] += 1
        if record.route:
            self.routes[f"{record.route} ({record.route_reason})"] += 1
        self.restarts += [f"{record.id}: {note}" for note in record.crashed_once]

    def lines(self, *, every_op: bool) -> Iterator[str]:
        yield f"{self.outcomes.total()} results for {len(self.by_op)} ops: {_counted(self.outcomes)}"
        if self.with_gradients:
            yield f"{self.with_gradients} compared gradients"
        yield from self.standing.checks.lines()
        for route, count in self.routes.most_common(_NOTES):
            yield inert(f"{count} compared by the route {route}")
        if self.zero_signs:
            yield f"{self.zero_signs} have zeros whose signs differ; their notes in the log say where"
        if self.duplicates:
            yield f"{self.duplicates} duplicate(s) ran only once"
        if every_op or len(self.by_op) <= _ROWS:
            width = max(map(len, self.by_op), default=0)
            yield from (f"  {op:<{width}}  {_counted(self.by_op[op])}" for op in sorted(self.by_op))
        if self.identical.cases.compared and (every_op or self.identical.is_asked_for):
            yield f"bit-identical to the reference: {self.identical.cases}"
            yield from self.identical.table(None if every_op else _ROWS)
        if self.failures:
            yield "failures by op and cause:"
            yield from self.failures.lines(None if every_op else _GROUPS)
        if self.alike:
            yield "failing alike on both sides, and so no difference between them:"
            yield from self.alike.lines(None if every_op else _GROUPS)
        yield from self.findings.lines(None if every_op else _ROWS)
        for cause, ops in sorted(self.skips.items()):
            named = ", ".join(f"{op} {count}" for op, count in ops.most_common(_OPS_NAMED))
            more = f" and {len(ops) - _OPS_NAMED} more ops" if len(ops) > _OPS_NAMED else ""
            yield f"{ops.total()} {cause}: {named}{more}"
        if self.restarts:
            yield f"{len(self.restarts)} case(s) crashed once, and ran when tried again:"
            yield from (f"  {note}" for note in self.restarts[:_NOTES])
        yield from self.changes.lines(None if every_op else _CHANGES)

    def stale(self, entries: Iterable[Difference], *, whole_run: bool) -> Iterator[str]:
        """The known differences that explained nothing. Only a whole run can tell that one applies to no case."""
        for entry in entries:
            results = self.applying[entry.where]
            if entry.where not in self.explaining and (results or whole_run):
                why = f"it applies to {results} result(s)" if results else "no case meets its conditions"
                yield inert(
                    f"stale known difference, which explains no failure ({why}): "
                    f"{entry.where}: {', '.join(entry.ops)}: {entry.reason}"
                )


def _counted(outcomes: Counter[Outcome]) -> str:
    return ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in Outcome if outcomes[outcome])

"""Results as the compact rows that a page embeds. assets/results.js unpacks them."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from typing import Any

from framework_workers.spec.dtypes import DTYPES
from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.changes import what_changed
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert, particulars, shortened

_DETAILED = 2000
_DETAILED_OF_A_GROUP = 3
"""Past `_DETAILED` failures, only the first of each group keep their full text and pictures."""
_PICTURES = 4
_REASON_LENGTH = 300
_SHARED = (
    *("op", "target", "reference", "status", "outcome", "severity", "dtype", "change", "transition"),
    *("group", "cause", "gap", "culprit", "reason", "rerun", "alike"),
)
"""Columns whose values repeat, and so are stored as positions in one list of strings."""
_OWN = ("id", "text", "seconds", "times", "story", "detail")


class Rows:
    def __init__(self) -> None:
        self.embedded: list[str] = []
        self._strings: dict[str, int] = {"": 0}
        self._group_sizes: Counter[str] = Counter()
        self._failures = 0

    @property
    def layout(self) -> dict[str, Any]:
        return {"shared": _SHARED, "own": _OWN, "strings": list(self._strings)}

    def add(self, record: Record, group: str, story: str = "", **columns: str) -> None:
        """A `story` tells of the case in two logs. `columns` replace those that the record gives."""
        has_failed = record.outcome.fails or record.outcome is Outcome.KNOWN
        is_detailed = has_failed and self._has_room_for_details(group)
        shared = _shared_columns(record, whole_reason=is_detailed) | {"group": group} | columns
        detail = _detail(record) if is_detailed else {"omitted": True}
        times = record.timing
        row = [
            *(
                self._strings.setdefault(inert(shared.get(name) or ""), len(self._strings))
                for name in _SHARED
            ),
            inert(record.id),
            inert(record.case),
            round(record.seconds, 4),
            [times.target, times.reference, times.baseline, times.loss_pct] if times else 0,
            inert(story),
            detail if has_failed else 0,
        ]
        self.embedded.append(embedded(row))

    def _has_room_for_details(self, group: str) -> bool:
        self._group_sizes[group] += 1
        self._failures += 1
        return self._failures <= _DETAILED or self._group_sizes[group] <= _DETAILED_OF_A_GROUP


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
        "alike": "yes" if record.fails_alike else None,
        "gap": _gap(record),
        "culprit": record.accused or ("unknown" if outcome.fails else None),
        "reason": reason if whole_reason else brief(reason),
        # The script puts the case back after a final space.
        "rerun": record.rerun if record.sequence else record.rerun.removesuffix(shlex.quote(record.case)),
    }


def _dtype_of_values(record: Record) -> str:
    """An op's first input may be a mask, as in `where`, or indices, as in `embedding`."""
    names = record.dtypes or [tensor.dtype for tensor in record.tensors]
    inexact = [name for name in names if name in DTYPES and DTYPES[name].inexact]
    numeric = [name for name in names if name != "bool"]
    return (inexact or numeric or names or ["none"])[0]


def _gap(record: Record) -> str | None:
    """What the matrix says of a skipped case. Its legend has these words."""
    if record.cause_kind is Cause.NO_MAPPING:
        return "no mapping"
    lacking = {Cause.NO_KERNEL: "no kernel", Cause.MISSING_API: "no API"}.get(record.cause_kind)
    return "no ref." if lacking and record.side is Side.REFERENCE else lacking


def brief(reason: str) -> str:
    is_cut = len(reason) > _REASON_LENGTH
    return shortened(reason, _REASON_LENGTH) + " (the log has the rest)" * is_cut


def _detail(record: Record) -> dict[str, Any]:
    pictures = [
        {"name": t.name, "shape": t.shape, "bins": t.bins, "differing": t.differing, "worst": t.worst.index}
        for t in record.tensors
        if t.worst and len(t.bins) > 1
    ]
    return {"text": inert("\n".join(particulars(record.replace(rerun="")))), "pictures": pictures[:_PICTURES]}


def embedded(value: Any) -> str:
    """JSON that cannot end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")

"""Drafts known differences for failures: each excuses only the cases that failed, and only as they failed."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from packaging.version import InvalidVersion, Version

from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.known import VERSION
from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.report.bugs import Bugs
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import headline, inert, shortened

_HEAD = f"""# Drafted by `tensorspec known`. Runs warn of each entry that has `explained = false`.
# Once you have established an entry's cause, write it as the reason, and delete that line.
version = {VERSION}
"""
_REASON_LENGTH = 200
_Conditions = tuple[tuple[str, str], ...]
"""Keys, with their values as TOML."""


def can_be_known(record: Record) -> bool:
    """A known difference is held only against a case that reached its workers, from a case file."""
    return Side.TARGET in record.versions and not (record.is_provisional or record.test or record.dump)


def drafted(failures: Iterable[Record]) -> list[str]:
    """The entries' texts, in the order of their bugs."""
    bugs = Bugs()
    by_bug: defaultdict[str, defaultdict[_Conditions, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in failures:
        for each in record.findings or [record]:
            by_bug[bugs.add(each).id][_conditions(each)].append(each)
    return [_entry(*each) for bug in bugs.ordered() for each in by_bug[bug.id].items()]


def file_text(entries: Iterable[str]) -> str:
    return "\n".join([_HEAD, *entries])


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _conditions(record: Record) -> _Conditions:
    failed_checks = [name.split()[0] for name, status in record.checks.items() if status == "failed"]
    severities = {record.severity, *(tensor.severity for tensor in record.failed_tensors)} - {None}
    conditions = {
        "op": record.op,
        # Exploring reaches a finding through cases of its own making, whose ids the log does not have.
        "dtype": record.dtypes[:1] if record.shrunk and record.count else None,
        "device": "cuda" if "device=cuda" in record.target else "cpu",
        "outcome": record.outcome,
        "cause": record.cause_kind,
        "severity": sorted(map(str, severities)),
        "tensor": [re.escape(tensor.name) for tensor in record.failed_tensors],
        "check": sorted(set(failed_checks)) if record.cause_kind is Cause.CHECK_FAILED else None,
    }
    written = [(key, _toml(value)) for key, value in conditions.items() if value]
    return (*written, ("versions", _versions(record)))


def _versions(record: Record) -> str:
    """The sides that were compared. A new version of either must show its failures afresh."""
    versions = {}
    for side, label in reversed(record.labels.items()):
        try:
            versions[label.partition(",")[0]] = f"=={Version(record.versions.get(side, '')).public}"
        except InvalidVersion:
            versions[label.partition(",")[0]] = "*"
    return "{ " + ", ".join(f"{_toml(name)} = {_toml(wanted)}" for name, wanted in versions.items()) + " }"


def _entry(conditions: _Conditions, records: list[Record]) -> str:
    example = min(records, key=lambda each: len(each.case))
    lines = [
        "[[difference]]",
        f"# {_one_line(example.case)}",
        *(f"{key} = {value}" for key, value in conditions),
    ]
    if not example.count:
        ids = dict.fromkeys(each.id for each in records)
        lines += ["case = [", *(f"    {_toml(each)}," for each in ids), "]"]
    like = f" It resembles a listed defect: {example.resembles.what}" if example.resembles else ""
    reason = f"Not yet explained: {_one_line(headline(example))}.{like}"
    return "\n".join([*lines, "explained = false", f"reason = {_toml(reason)}", ""])


def _one_line(text: str) -> str:
    return inert(shortened(" ".join(text.split()), _REASON_LENGTH))

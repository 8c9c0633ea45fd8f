"""Known differences: failures whose cause has been established, each with its reason."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from framework_workers.spec import DTYPES
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.names import PROGRAM, op_name
from pytest_tensorspec.cases.render import plain_id, suffixed_id
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, load_toml, strings
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.judge.verdicts import Cause, Outcome, TensorVerdict, Verdict

VERSION = 1
BESIDE_CASES = "known_differences.toml"
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("op", "dtype", "device", "tensor", "case", "outcome", "check"), (str, list)),
    **dict.fromkeys(("cause", "severity"), (str, list)),
    "explained": bool,
    "versions": dict,
    "reason": str,
}
_CHOICES = {
    "dtype": list(DTYPES),
    "device": ["cpu", "cuda"],
    "check": [each.value for each in Check],
    "outcome": [o.value for o in Outcome if o.fails],
    "cause": [each.value for each in Cause],
    "severity": [each.value for each in Severity],
}


@dataclass(frozen=True, slots=True)
class Circumstances:
    """What an entry's conditions are held against."""

    op: str
    case_id: str
    variant: str
    input_dtypes: Collection[str]
    device: str
    versions: Sequence[tuple[Target, str]]
    """Of the sides that were compared."""


class NamedCase(NamedTuple):
    id: str
    is_imported: bool | None = None
    """Tells a traced line from the bare call, which has the same id. None where only an id was given."""

    def is_that_of(self, to: Circumstances) -> bool:
        if self.is_imported is None:
            return self.id in (to.case_id, suffixed_id(to.case_id, to.variant))
        return plain_id(to.case_id) == self.id and self.is_imported == bool(to.variant)


@dataclass(frozen=True, slots=True)
class Difference:
    where: str
    ops: tuple[str, ...]
    reason: str
    dtypes: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    cases: tuple[NamedCase, ...] = ()
    tensors: tuple[re.Pattern[str], ...] = ()
    versions: tuple[tuple[str, SpecifierSet], ...] = ()
    checks: tuple[str, ...] = ()
    """It counts only in a run that has one of them."""
    causes: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    explained: bool = True
    """False for a draft."""

    @property
    def conditions(self) -> str:
        """Equal for two entries that excuse the same failures of an op."""
        patterns, versions = [each.pattern for each in self.tensors], [(n, str(v)) for n, v in self.versions]
        conditions = self.dtypes, self.devices, self.outcomes, self.cases, patterns, versions, self.checks
        return repr((*conditions, *self.causes, *self.severities))

    def applies(self, to: Circumstances, verdict: Verdict) -> bool:
        dtypes = {*to.input_dtypes} or {tensor.output.dtype.name for tensor in verdict.tensors}
        return (
            to.op in self.ops
            and (not self.cases or any(case.is_that_of(to) for case in self.cases))
            and (not self.dtypes or not dtypes.isdisjoint(self.dtypes))
            and (not self.devices or to.device in self.devices)
            and all(
                any(name in (t.name, t.framework) and _within(version, wanted) for t, version in to.versions)
                for name, wanted in self.versions
            )
        )

    def concerns(self, all_sides: Sequence[Sides]) -> bool:
        """Whether a run has the frameworks and the device that the entry is about."""
        compared = [target for sides in all_sides for target in (sides.target, sides.reference) if target]
        names = {name for target in compared for name in (target.name, target.framework)}
        devices = {sides.target.device.kind for sides in all_sides}
        return all(name in names for name, _ in self.versions) and not devices.isdisjoint(
            self.devices or devices
        )

    def covers(self, verdict: Verdict, tensor: TensorVerdict | None) -> bool:
        """One failed tensor, or a failure that has none."""
        severity = tensor.severity if tensor and verdict.outcome is Outcome.MISMATCH else verdict.severity
        found = (verdict.outcome, self.outcomes), (verdict.cause, self.causes), (severity, self.severities)
        if any(wanted and value not in wanted for value, wanted in found):
            return False
        return not self.tensors or (
            tensor is not None and any(each.fullmatch(tensor.name) for each in self.tensors)
        )


def _within(version: str, wanted: SpecifierSet) -> bool:
    try:
        return not wanted or wanted.contains(version, prereleases=True)
    except InvalidVersion:
        return False


class Explained(NamedTuple):
    verdict: Verdict
    applying: tuple[Difference, ...] = ()
    """The entries whose conditions the case meets."""
    explaining: tuple[Difference, ...] = ()
    """Those of them that cover a part of its failure."""


def explain(verdict: Verdict, circumstances: Circumstances, differences: Sequence[Difference]) -> Explained:
    """Turn a failure into `known` if the entries cover all of it."""
    applying = tuple(entry for entry in differences if entry.applies(circumstances, verdict))
    if not verdict.outcome.fails:
        return Explained(verdict, applying)
    parts = verdict.failed_tensors or [None]
    covering = [[entry for entry in applying if entry.covers(verdict, part)] for part in parts]
    explaining = tuple(dict.fromkeys(entry for entries in covering for entry in entries))
    if all(covering):
        verdict = replace(
            verdict, outcome=Outcome.KNOWN, failed_as=verdict.outcome, known_reason=explaining[0].reason
        )
    return Explained(verdict, applying, explaining)


class KnownDifferences:
    """The configured files, and the one that lies beside each case file. Each is read when first needed."""

    def __init__(self, configured: Sequence[Path], catalog: Catalog, checks: Collection[Check] = ()) -> None:
        self._configured, self._catalog, self._checks = configured, catalog, set(checks)
        self._by_case_file: dict[Path | None, list[Difference]] = {}

    def for_file(self, case_file: Path | None) -> list[Difference]:
        if case_file not in self._by_case_file:
            beside = [case_file.with_name(BESIDE_CASES)] if case_file else []
            paths = dict.fromkeys(
                path.resolve() for path in (*self._configured, *filter(Path.exists, beside))
            )
            self._by_case_file[case_file] = [
                entry
                for path in paths
                for entry in load_differences(path, self._catalog)
                if not entry.checks or not self._checks.isdisjoint(entry.checks)
            ]
        return self._by_case_file[case_file]


def load_differences(path: Path, catalog: Catalog) -> list[Difference]:
    document = check_table(load_toml(path), {"version": int, "difference": list}, str(path))
    if (version := document.get("version", VERSION)) != VERSION:
        raise ConfigError(
            f"{path} is of version {version}, and this release reads {VERSION}; upgrade pytest-tensorspec"
        )
    tables = enumerate(document.get("difference", []), 1)
    return [_difference(table, f"{path}, difference {number}", catalog) for number, table in tables]


def _difference(table: Any, where: str, catalog: Catalog) -> Difference:
    check_table(table, _KEYS, where)
    lists = {
        key: strings(table.get(key, []), f"{where}: {key}")
        for key in _KEYS
        if key not in ("versions", "reason", "explained")
    }
    if not table.get("reason", "").strip():
        raise ConfigError(f"{where} needs a reason")
    if empty := [key for key in lists if key in table and not lists[key]]:
        raise ConfigError(f"{where}: {empty[0]} is an empty list; leave it out to match everything")
    for key, choices in _CHOICES.items():
        if strangers := [value for value in lists[key] if value not in choices]:
            raise ConfigError(f"{where}: {unknown(key, strangers[0], choices)}")
    cases = tuple(_named_case(text, where, catalog) for text in lists["case"])
    ops = tuple(map(op_name, lists["op"])) or tuple(
        dict.fromkeys(each.id.partition("-")[0] for each in cases)
    )
    if not ops:
        raise ConfigError(f"{where} needs an op or a case")
    if strays := [each.id for each in cases if each.id.partition("-")[0] not in ops]:
        raise ConfigError(f"{where}: the case {strays[0]} is not one of its op")
    try:
        for op in set(ops) - {PROGRAM}:
            catalog.op(op)
        tensors = tuple(map(re.compile, lists["tensor"]))
        versions = tuple((name, _specifier(wanted)) for name, wanted in table.get("versions", {}).items())
    except (CaseError, re.error, InvalidSpecifier) as error:
        raise ConfigError(f"{where}: {error}") from None
    conditions = lists["dtype"], lists["device"], lists["outcome"], cases, tensors, versions, lists["check"]
    reason, explained = " ".join(table["reason"].split()), table.get("explained", True)
    return Difference(where, ops, reason, *conditions, lists["cause"], lists["severity"], explained)


def _specifier(wanted: Any) -> SpecifierSet:
    if not isinstance(wanted, str):
        raise InvalidSpecifier(f'a version is a string such as "<=3.3.1", not {wanted!r}')
    return SpecifierSet("" if wanted == "*" else f"=={wanted}" if wanted[:1].isdigit() else wanted)


def _named_case(text: str, where: str, catalog: Catalog) -> NamedCase:
    if re.fullmatch(r"[\w.]+-[0-9a-f]{16}(-[0-9a-f]{6})?", text):
        return NamedCase(text)
    entry = read_entry(text)
    if entry.case is None:
        raise ConfigError(f"{where}: case is neither an id nor a case's text: {(entry.problem or ('',))[0]}")
    try:
        return NamedCase(entry.id, catalog.complete(entry.case).imported)
    except CaseError:
        return NamedCase(entry.id)

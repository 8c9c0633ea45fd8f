"""Gives every case of a run an id of its own, and tells a repeated case from another that has the same id.

An id leaves out what the catalog adds to a traced line, so that line and the bare call share theirs. The first of
them keeps it, and the other gets a suffix. Whose result is whose never rests on that: see `Record.key`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import Entry, read_entry
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.render import plain_id, suffixed_id, variant_of
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.report.records import Record

_Slot = tuple[str, str, str | None]
"""An id without a suffix, and the labels of the target and the reference."""


class Status(Enum):
    TO_RUN = auto()
    REPEATED = auto()
    LOGGED = auto()


class Logged(NamedTuple):
    """What a resumed log holds of a case. It is plain data, since xdist's workers are sent it."""

    id: str
    variant: str
    target: str
    reference: str | None
    is_done: bool
    is_older: bool
    """From a release whose catalog may have added other stats to a traced line."""

    @classmethod
    def of(cls, record: Record) -> Logged:
        sides = record.target, record.reference
        return cls(record.id, record.variant, *sides, not record.is_provisional, record.basis is None)


class Line(NamedTuple):
    """An entry in little memory."""

    text: str
    number: int | None
    traced: bool
    id: str

    @classmethod
    def of(cls, entry: Entry) -> Line:
        return cls(entry.text, entry.line, bool(entry.case and entry.case.traced), entry.id)

    def entry(self) -> Entry:
        entry = read_entry(self.text, self.number)
        if self == Line.of(entry):
            return entry
        return replace(entry, id=self.id, case=entry.case and replace(entry.case, traced=self.traced))


class Identities:
    def __init__(self, complete: Callable[[Case], Case], logged: Iterable[Logged]) -> None:
        self._complete = complete
        self._claimed: dict[_Slot, tuple[Line, ...]] = {}
        self._logged: dict[_Slot, dict[str, Logged]] = {}
        for each in logged:
            self._logged.setdefault((plain_id(each.id), each.target, each.reference), {})[each.id] = each

    def claim(self, entry: Entry, sides: Sides) -> tuple[Entry, Status]:
        """As `look_up`, and later entries yield to this one."""
        slot = _slot(entry, sides)
        entry, status = self.look_up(entry, sides)
        if status is not Status.REPEATED:
            self._claimed[slot] = (*self._claimed.get(slot, ()), Line.of(entry))
        return entry, status

    def look_up(self, entry: Entry, sides: Sides) -> tuple[Entry, Status]:
        """The entry with its id in this run."""
        slot = _slot(entry, sides)
        claimed, logged = self._claimed.get(slot, ()), self._logged.get(slot, {})
        if not (claimed or logged):
            return entry, Status.TO_RUN
        if entry.case is None:  # Each bad line is reported where it stands.
            entry = replace(entry, id=f"{entry.id}-{entry.line}") if claimed else entry
            is_repeated, in_log = any(each.id == entry.id for each in claimed), logged.get(entry.id)
            return entry, Status.REPEATED if is_repeated else _status(in_log)
        variant = self._variant(entry)
        for first in claimed:
            if self._variant(first.entry()) == variant:
                return replace(entry, id=first.id), Status.REPEATED
        in_log = next((each for each in logged.values() if each.variant == variant), None)
        if in_log is None and entry.case.traced:
            in_log = next((each for each in logged.values() if each.is_older and each.variant), None)
        if in_log and all(each.id != in_log.id for each in claimed):
            return replace(entry, id=in_log.id), _status(in_log)
        is_taken = entry.id in logged or any(each.id == entry.id for each in claimed)
        return replace(entry, id=suffixed_id(entry.id, variant)) if is_taken else entry, Status.TO_RUN

    def _variant(self, entry: Entry) -> str:
        case = entry.case
        assert case is not None
        with contextlib.suppress(TensorspecError):
            case = self._complete(case)
        return variant_of(case)


def _slot(entry: Entry, sides: Sides) -> _Slot:
    return entry.id, sides.target.label, sides.reference_label


def _status(in_log: Logged | None) -> Status:
    return Status.LOGGED if in_log and in_log.is_done else Status.TO_RUN

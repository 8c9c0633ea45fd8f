"""Finds the defect of docs/defects.md that a failure resembles. That changes no outcome."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from importlib.resources import files

import msgspec

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.report.records import Record, Resemblance

LISTING = "defects.jsonl"
"""tests/support/defects.py writes it."""
_SPECIAL_VALUE = re.compile(r"\b(?:has_)?(?:nan|inf)\b")
_WORD = re.compile(r"[A-Za-z_]\w*")


class Listed(msgspec.Struct, frozen=True, omit_defaults=True):
    """A defect, with the fields that the record of its own case has."""

    framework: str
    case: str
    what: str
    kernel: str
    symptom: str
    severity: Severity
    dtypes: tuple[str, ...]
    cause: str = ""
    crash_site: str = ""


@cache
def _listed() -> dict[str, list[Listed]]:
    """By their kernels, and by their crash sites."""
    listed, lines = defaultdict(list), (files("pytest_tensorspec.report") / LISTING).read_bytes()
    for each in msgspec.json.Decoder(Listed).decode_lines(lines):
        listed[each.crash_site or each.kernel].append(each)
    return dict(listed)


def resemblance(record: Record, suspects: Collection[str]) -> Resemblance | None:
    """`suspects` are the frameworks that may be at fault. Of several defects, that with the nearest case is taken."""
    candidates = [
        each for each in _listed().get(record.crash_site or record.kernel, ()) if each.framework in suspects
    ]
    fitting = [each for each in candidates if record.crash_site or _fits(each, record)]
    if not fitting:
        return None
    words = set(_WORD.findall(record.case))
    nearest = min(fitting, key=lambda each: len(set(_WORD.findall(each.case)) - words))
    return Resemblance(nearest.framework, nearest.case, nearest.what, nearest.cause)


def _fits(defect: Listed, record: Record) -> bool:
    if record.severity is None or (defect.symptom, defect.severity.is_slight) != (
        record.symptom,
        record.severity.is_slight,
    ):
        return False
    # Most cases are listed in float32 or float64 for no reason. Any other dtype is a condition of the defect.
    needs_its_dtype = defect.severity.is_slight or not {"float32", "float64"}.intersection(defect.dtypes)
    if needs_its_dtype and defect.dtypes and _kinds(defect.dtypes).isdisjoint(_kinds(record.dtypes)):
        return False
    if _SPECIAL_VALUE.search(defect.case) and not _SPECIAL_VALUE.search(record.case):
        return False
    return _has_empty_input(defect.case) == _has_empty_input(record.case)


def _kinds(dtypes: Collection[str]) -> set[str]:
    return {name if "float" in name else name.rstrip("0123456789") for name in dtypes}


def _has_empty_input(text: str) -> bool:
    case = read_entry(text).case
    return case is not None and any(spec.size == 0 for spec in case.tensors)

"""Looks for cases in a file by their ids."""

from __future__ import annotations

from collections.abc import Set

from pytest_tensorspec.cases.sources import Source


def ids_among(source: Source, ids: Set[str]) -> set[str]:
    """Those of the ids that the file has. Only their ops are read."""
    ops = {each.partition("-")[0] for each in ids}
    picks = {op: range(count) for op, count in source.counts.items() if op in ops}
    return {entry.id for entry in source.entries(picks, ids.__contains__)}

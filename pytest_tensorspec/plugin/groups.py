"""Divides a file's cases into groups, without holding the cases themselves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from pytest_tensorspec.cases.entries import Entry, read_entry, unseen
from pytest_tensorspec.plugin.session import CaseSession

Reader = Callable[[], Iterable[Entry]]


def group_readers(session: CaseSession, path: Path, op: str | None) -> Iterator[Reader]:
    """A function for each group, which reads its cases. `op` is None for a text file."""
    source, picks = session.source(path)
    size, selection = session.config.option.tscase_group, session.selection
    if op is None:  # A text file cannot be read from its middle, so its groups keep their lines.
        entries = unseen(source.entries(picks, selection.in_shard), lambda entry: entry.text, set())
        while lines := [(entry.text, entry.line) for entry in islice(entries, size)]:
            yield partial(lambda lines: (read_entry(*line) for line in lines), lines)
        return
    positions = picks[op]
    size *= selection.shard[1] if selection.shard else 1
    for start in range(0, len(positions), size):
        yield partial(source.entries, {op: positions[start : start + size]}, selection.in_shard)

"""One line of a case file, parsed or not."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.names import op_of
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import case_id, id_of_call

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Entry:
    """It has either a `case` or a `problem`, and an id in both events."""

    id: str
    op: str
    text: str
    """The line as its file has it."""
    line: int | None = None
    case: Case | None = None
    problem: tuple[str, int] | None = None
    """Why there is no case, and at which column."""


def read_entry(text: str, line: int | None = None) -> Entry:
    try:
        case = parse_case(text)
    except CaseError as error:
        op = op_of(text)
        return Entry(id_of_call(op, ascii(text.strip())), op, text, line, problem=(str(error), error.column))
    return Entry(case_id(case), case.op, text, line, case)


def unseen(items: Iterable[_Item], text: Callable[[_Item], str], seen: set[int]) -> Iterator[_Item]:
    """Leave out lines that came before. `seen` holds their hashes, since there may be millions."""
    for item in items:
        key = hash(text(item).strip())
        if key not in seen:
            seen.add(key)
            yield item

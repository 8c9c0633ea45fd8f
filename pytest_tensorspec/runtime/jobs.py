"""What is to be run, and what came of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from framework_workers.spec.operation import Traits
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.config.sides import Side, Sides
from pytest_tensorspec.judge import known
from pytest_tensorspec.judge.verdicts import Verdict


@dataclass(frozen=True, slots=True)
class Job:
    entry: Entry
    sides: Sides
    file: Path | None = None
    traits: Traits | None = None
    """For a native call that stands in for one of the catalog's ops: that op's."""


@dataclass(frozen=True, slots=True)
class Result:
    job: Job
    text: str
    """The case's canonical text, or the line itself where it is no case."""
    verdict: Verdict
    variant: str = ""
    dtypes: tuple[str, ...] = ()
    column: int | None = None
    seconds: float = 0.0
    versions: dict[Side, str] = field(default_factory=dict)
    applying: tuple[known.Difference, ...] = ()
    explaining: tuple[known.Difference, ...] = ()
    kernel: str = ""
    """For a failure, the name that all forms of its op share."""
    is_built_in: bool = False
    """Whether the op is a framework's own, and not the user's."""

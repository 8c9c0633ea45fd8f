"""Reads the words of `tensorspec compare`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from framework_workers.spec import DTYPES, DType, TensorspecError
from framework_workers.spec.dtypes import FLOAT64
from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.thresholds import Rule, make_rule
from pytest_tensorspec.runtime.saved import SUFFIXES

THRESHOLD_FLAG = "--diff-threshold"
_PRECISIONS = {"coarser": FLOAT64} | {name: dtype for name, dtype in DTYPES.items() if dtype.kind == "float"}
"""A pair's own dtypes always count too, and nothing is finer than float64."""


def paths_and_rules(words: list[str], other_options: Sequence[str]) -> tuple[list[Path], list[Rule]]:
    """The one flag takes any number of words, which typer cannot express."""
    flag = THRESHOLD_FLAG
    words = [
        part for word in words for part in (word.split("=", 1) if word.startswith(f"{flag}=") else [word])
    ]
    if strangers := [word for word in words if word.startswith("--") and word != flag]:
        raise TensorspecError(unknown("option", strangers[0], [flag, *other_options]))
    at = words.index(flag) if flag in words else len(words)
    paths, given = words[:at], [word for word in words[at:] if word != flag]
    if (missing := 2 - len(paths)) > 0:
        paths, given = paths + given[-missing:], given[:-missing]
    if len(paths) != 2:
        raise TensorspecError(f"compare takes two paths, BASELINE and TARGET, not {len(paths)}")
    if flag in words and (not given or (len(given) % 2 and len(given) > 1)):
        raise TensorspecError(
            f"{flag} takes one float, or pairs of a pattern and a predicate, not {len(given)} words"
        )
    pairs = [(".*", given[0])] if len(given) == 1 else zip(given[::2], given[1::2], strict=True)
    return list(map(Path, paths)), [make_rule(*pair) for pair in pairs]


def ranges(option: str, given: Sequence[str] | None) -> list[range]:
    """Of words such as `0,2-5`."""
    found = []
    for part in (part for word in given or () for part in word.split(",")):
        ends = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?", part)
        if not ends or not (numbers := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise TensorspecError(f"{option} takes numbers and ranges, such as 0,2-5, not {part!r}")
        found.append(numbers)
    return found


def patterns(option: str, given: Sequence[str] | None) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in given or ()]
    except re.error as error:
        raise TensorspecError(f"{option} {error.pattern!r} is not a regular expression: {error}") from None


def one_of(what: str, word: str | None, choices: Sequence[str]) -> str | None:
    if word is not None and word not in choices:
        raise TensorspecError(unknown(what, word, choices))
    return word


def precision_named(word: str | None) -> DType | None:
    return _PRECISIONS.get(one_of("precision", word, list(_PRECISIONS)) or "")


def check_noise(noise: Path, paths: Sequence[Path], rules: Sequence[Rule]) -> None:
    if rules:
        raise TensorspecError(f"--noise and {THRESHOLD_FLAG} both set the limits; give one of them")
    if noise.resolve() in (path.resolve() for path in paths):
        raise TensorspecError(f"--noise needs a third run, but {noise} is one of the two that are compared")


def check_outputs(log: Path | None, html: Path | None) -> None:
    if log and html and log.resolve() == html.resolve():
        raise TensorspecError(f"--log and --html both name {html}")
    for output in filter(None, (log, html)):
        if output.suffix.lower() in SUFFIXES:
            raise TensorspecError(
                f"{output} is named like a file of tensors, so no report is written over it"
            )

"""`tensorspec compare`: saved tensors, paired by name."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.thresholds import Rule, make_rule, predicate_for
from pytest_tensorspec.report.recording import tensor_record
from pytest_tensorspec.report.text import inert, tensor_lines
from pytest_tensorspec.report.wording import wording_for
from pytest_tensorspec.runtime.arrays import compare_arrays
from pytest_tensorspec.runtime.saved import Saved, saved_tensors

_FLAG = "--diff-threshold"


def _arguments(words: list[str]) -> tuple[list[Path], list[Rule]]:
    """The one flag takes any number of words, which typer cannot express."""
    words = [
        part for word in words for part in (word.split("=", 1) if word.startswith(f"{_FLAG}=") else [word])
    ]
    if strangers := [word for word in words if word.startswith("--") and word != _FLAG]:
        raise TensorspecError(unknown("option", strangers[0], [_FLAG]))
    at = words.index(_FLAG) if _FLAG in words else len(words)
    paths, given = words[:at], [word for word in words[at:] if word != _FLAG]
    if (missing := 2 - len(paths)) > 0:
        paths, given = paths + given[-missing:], given[:-missing]
    if len(paths) != 2:
        raise TensorspecError(f"compare takes two paths, BASELINE and TARGET, not {len(paths)}")
    if _FLAG in words and (not given or (len(given) % 2 and len(given) > 1)):
        raise TensorspecError(
            f"{_FLAG} takes one float, or pairs of a pattern and a predicate, not {len(given)} words"
        )
    pairs = [(".*", given[0])] if len(given) == 1 else zip(given[::2], given[1::2], strict=True)
    return list(map(Path, paths)), [make_rule(*pair) for pair in pairs]


def _by_name(paths: list[Path]) -> list[dict[str, Saved]]:
    sides = list(map(saved_tensors, paths))
    if all(path.suffix == ".npy" and path.is_file() for path in paths):
        return [{sides[0][0].name: side[0]} for side in sides]
    for attribute in ("name", "long_name"):
        named = [{getattr(each, attribute): each for each in side} for side in sides]
        if list(map(len, named)) == list(map(len, sides)):
            return named
    twice = next(
        each
        for side, kept in zip(sides, named, strict=True)
        for each in side
        if kept[each.long_name] is not each
    )
    raise TensorspecError(f"two files beside {twice.path} give the name {twice.long_name!r}")


def compare(
    words: Annotated[
        list[str], typer.Argument(metavar=f"BASELINE TARGET [{_FLAG} FLOAT | PATTERN PREDICATE...]")
    ],
) -> None:
    """Compare .npy, .npz or .safetensors files, or folders of them. Exits 1 on any difference.

    The built-in rule applies unless --diff-threshold is given: one float, for rel <= float, or any number
    of pairs of a pattern, matched against a tensor's whole name, and a predicate.
    """
    paths, rules = _arguments(words)
    baseline, target = _by_name(paths)
    names = sorted(baseline.keys() | target.keys())
    for name in filter(target.__contains__, baseline):
        predicate_for(rules, name)
    failed, wording = 0, wording_for("the target", "the baseline")
    for name in names:
        ours, theirs = ({name: side[name].load()} if name in side else {} for side in (target, baseline))
        (tensor,) = compare_arrays(ours, theirs, rules).tensors
        failed += not tensor.passed
        print(inert("\n".join(tensor_lines(tensor_record(tensor, wording), "target", "baseline"))))
    print(f"{len(names) - failed} passed, {failed} failed")
    raise typer.Exit(1 if failed else 0)

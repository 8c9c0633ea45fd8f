"""`tensorspec compare`: saved tensors, paired by name."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.config.thresholds import Rule, make_rule, predicate_for
from pytest_tensorspec.report.recording import tensor_record
from pytest_tensorspec.report.text import inert, tensor_lines
from pytest_tensorspec.report.wording import wording_for
from pytest_tensorspec.runtime.arrays import compare_arrays
from pytest_tensorspec.runtime.saved import Loaded, Saved, Text, saved_tensors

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


def _by_name(paths: list[Path], sides: list[list[Saved]]) -> list[dict[str, Saved]]:
    if all(path.suffix.lower() == ".npy" and path.is_file() for path in paths):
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


def _judged(name: str, target: Loaded | None, baseline: Loaded | None, rules: list[Rule]) -> tuple[bool, str]:
    """Whether the two agree, and what to say of them. None stands for a side that lacks the name."""
    if isinstance(target, Text) or isinstance(baseline, Text):
        if target is None or baseline is None:
            return False, f"{name}: text, only the {'baseline' if target is None else 'target'} has it"
        is_equal = isinstance(target, Text) and isinstance(baseline, Text) and target == baseline
        return is_equal, f"{name}: text, {'equal' if is_equal else 'differs'}"
    ours, theirs = ({} if side is None else {name: side} for side in (target, baseline))
    (tensor,) = compare_arrays(ours, theirs, rules).tensors
    record = tensor_record(tensor, wording_for("the target", "the baseline"))
    return tensor.passed, "\n".join(tensor_lines(record, "target", "baseline"))


def compare(
    words: Annotated[
        list[str], typer.Argument(metavar=f"BASELINE TARGET [{_FLAG} FLOAT | PATTERN PREDICATE...]")
    ],
) -> None:
    """Compare .npy, .npz or .safetensors files, or folders of them.

    Exits 1 on any difference, and 2 if something that may be a tensor could not be compared.

    The built-in rule applies unless --diff-threshold is given: one float, for rel <= float, or any number
    of pairs of a pattern, matched against a tensor's whole name, and a predicate.
    """
    paths, rules = _arguments(words)
    contents = list(map(saved_tensors, paths))
    baseline, target = _by_name(paths, [each.tensors for each in contents])
    names = sorted(baseline.keys() | target.keys())
    for name in filter(target.__contains__, baseline):
        predicate_for(rules, name)
    passed, failed, unread = 0, 0, [sentence for each in contents for sentence in each.unread]
    for name in names:
        try:
            ours, theirs = (side[name].load() if name in side else None for side in (target, baseline))
        except TensorspecError as error:
            unread.append(f"{name}: {error}")
            continue
        agrees, text = _judged(name, ours, theirs, rules)
        passed, failed = passed + agrees, failed + (not agrees)
        print(inert(text))
    for note in (note for each in contents for note in each.notes):
        tell(note)
    for sentence in unread:
        tell(f"error: not compared: {sentence}")
    print(f"{passed} passed, {failed} failed" + (f", {len(unread)} not compared" if unread else ""))
    raise typer.Exit(2 if unread else 1 if failed else 0)

"""Pairs the tensors of two dumps, chooses among the pairs, and puts them in order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from framework_workers.spec import TensorspecError
from pytest_tensorspec.runtime.saved import Saved
from pytest_tensorspec.runtime.saved.names import RANK, STEP, Fields, natural

_NAMES_A_FIELD = re.compile(r"\w=")


class Order(StrEnum):
    EXECUTION = auto()
    """By step, and then by the dump's index."""
    STORED = auto()
    """As the tensors stand in their files."""
    NATURAL = auto()
    """By step, and then by name, with numbers counted as numbers."""


class Label(NamedTuple):
    """Equal for the two tensors of a pair."""

    name: str
    fields: Fields = ()
    repeat: int = 1
    """It counts the tensors that differ only in the dump's index, as those of a module that is called twice."""

    def __str__(self) -> str:
        fields = " ".join(f"{key}={value}" for key, value in self.fields)
        return self.name + f" #{self.repeat}" * (self.repeat > 1) + f" [{fields}]" * bool(fields)

    def field(self, key: str) -> str:
        return dict(self.fields).get(key, "")


Side = dict[Label, Saved]


@dataclass(frozen=True, slots=True)
class Pair:
    label: Label
    baseline: Saved | None
    target: Saved | None
    noise: Saved | None = None
    """The same tensor from a third run, which shows how far rounding alone takes it from the baseline."""

    def matches(self, pattern: re.Pattern[str]) -> bool:
        """A pattern that names a field is held against the file's name, and any other against the tensor's."""
        if self.label.fields and _NAMES_A_FIELD.search(pattern.pattern):
            return any(pattern.fullmatch(side.path.stem) for side in (self.baseline, self.target) if side)
        return bool(pattern.fullmatch(self.label.name))


@dataclass(frozen=True, slots=True)
class Selection:
    """An empty list of steps, ranks or names stands for all."""

    steps: Sequence[range] = ()
    ranks: Sequence[range] = ()
    names: Sequence[re.Pattern[str]] = ()
    excluded: Sequence[re.Pattern[str]] = ()

    def wants_fields(self, fields: Fields) -> bool:
        return all(
            not wanted or any(_is_within(fields, key, numbers) for numbers in wanted)
            for key, wanted in ((STEP, self.steps), (RANK, self.ranks))
        )

    def choose(self, pairs: Sequence[Pair]) -> list[Pair]:
        """A step, a rank or a name that chooses nothing is an error, since it is most likely mistyped."""
        for key, wanted in ((STEP, self.steps), (RANK, self.ranks)):
            for numbers in wanted:
                if not any(_is_within(pair.label.fields, key, numbers) for pair in pairs):
                    shown = f"{numbers[0]}" + f"-{numbers[-1]}" * (numbers[-1] > numbers[0])
                    raise TensorspecError(
                        f"--{key} {shown} chooses no tensor, by `{key}=` in the files' names"
                    )
        for pattern in self.names:
            if not any(pair.matches(pattern) for pair in pairs):
                raise TensorspecError(
                    f"--name {pattern.pattern!r} matches the whole of no name, such as {pairs[0].label.name!r}"
                )
        return [
            pair
            for pair in pairs
            if (not self.names or any(map(pair.matches, self.names)))
            and not any(map(pair.matches, self.excluded))
        ]


def _is_within(fields: Fields, key: str, numbers: range) -> bool:
    value = dict(fields).get(key, "")
    return value.isdecimal() and int(value) in numbers


def label_sides(sides: Sequence[Sequence[Saved]], ignored_fields: Collection[str] = ()) -> list[Side]:
    """Tensors go by their own names, or all by their long names if two of those collide."""
    for attribute in ("name", "long_name"):
        labels = [_labels(side, attribute, ignored_fields) for side in sides]
        labelled = [dict(zip(each, side, strict=True)) for each, side in zip(labels, sides, strict=True)]
        if list(map(len, labelled)) == list(map(len, sides)):
            return labelled
    label, twice = next(
        (label, saved)
        for side, own_labels, kept in zip(sides, labels, labelled, strict=True)
        for label, saved in zip(own_labels, side, strict=True)
        if kept[label] is not saved
    )
    raise TensorspecError(f"two files beside {twice.path} give the name {str(label)!r}")


def _labels(side: Sequence[Saved], attribute: str, ignored_fields: Collection[str]) -> list[Label]:
    def first_label(saved: Saved) -> Label:
        kept = tuple(field for field in saved.fields if field[0] not in ignored_fields)
        return Label(getattr(saved, attribute), kept if ignored_fields else saved.fields)

    seen, labels = Counter[Label](), [first_label(saved) for saved in side]
    indexed = [at for at, saved in enumerate(side) if saved.dump_index is not None]
    for at in sorted(indexed, key=lambda at: _when(side[at])):
        seen[labels[at]] += 1
        labels[at] = labels[at]._replace(repeat=seen[labels[at]])
    return labels


def _when(saved: Saved) -> tuple[str, int, str]:
    """Ranks run side by side, and each counts its own index. What has no index comes last in its step."""
    fields = dict(saved.fields)
    index = 1 << 63 if saved.dump_index is None else saved.dump_index
    return natural(fields.get(STEP, "")), index, natural(fields.get(RANK, ""))


def order_for(baseline: Side, target: Side) -> Order:
    has_indices = any(saved.dump_index is not None for side in (baseline, target) for saved in side.values())
    return Order.EXECUTION if has_indices else Order.NATURAL


def ordered_pairs(baseline: Side, target: Side, noise: Side, order: Order) -> list[Pair]:
    if order is Order.NATURAL:
        labels = sorted(baseline.keys() | target.keys(), key=_natural_key)
    else:
        leading, other = baseline, target
        if order is Order.EXECUTION and order_for(baseline, {}) is not order:
            leading, other = target, baseline
        labels = _merged(_in_order(leading, order), _in_order(other, order))
    return [Pair(label, baseline.get(label), target.get(label), noise.get(label)) for label in labels]


def _natural_key(label: Label) -> tuple[str, str, str]:
    return natural(label.field(STEP)), natural(str(label)), str(label)


def _in_order(side: Side, order: Order) -> list[Label]:
    """Sorting keeps the stored order among the tensors of one file."""
    if order is Order.STORED:
        return sorted(side, key=lambda label: natural(str(side[label].path)))
    return sorted(side, key=lambda label: (_when(side[label]), natural(str(side[label].path))))


def _merged(leading: list[Label], other: list[Label]) -> list[Label]:
    """The order of `leading`. What only `other` has stays behind the shared label that it follows there."""
    shared, followers = set(leading), dict[Label | None, list[Label]]()
    last_shared = None
    for label in other:
        if label in shared:
            last_shared = label
        else:
            followers.setdefault(last_shared, []).append(label)
    return [
        *followers.get(None, ()),
        *(each for label in leading for each in (label, *followers.get(label, ()))),
    ]

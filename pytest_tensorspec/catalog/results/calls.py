"""The results of one call of any op: an entry's, a bound one, or a native one of which nothing is known."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from framework_workers.spec.dtypes import FLOAT32
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.bound import BoundOp
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.families import FAMILIES_FOLDER
from pytest_tensorspec.catalog.results import Result, read_results
from pytest_tensorspec.catalog.results.foresight import INVALID_CALL_ERRORS, Foreseen, Foresight
from pytest_tensorspec.config.tables import load_toml

Stated = tuple[Result, ...] | None


class Made(NamedTuple):
    """The tensors that a call makes or writes to."""

    results: list[Foreseen]
    changed: list[Foreseen]
    """The inputs that the op is to change."""
    temporaries: list[Foreseen] | None
    """None where the op does not state them."""


@cache
def results_of_translations(family: str) -> dict[str, dict[str, Any]]:
    """By key, vocabulary and name: the `result` and `temporaries` of the translations whose op's do not hold."""
    path = FAMILIES_FOLDER / family / "results.toml"
    return load_toml(path) if path.exists() else {}


def stated_for(op: Op) -> tuple[Stated, Stated]:
    """The results and the temporaries. A bound call has its op's, unless its translation has its own."""
    if not isinstance(op, BoundOp):
        return op.results, op.temporaries
    binding, meant = op.binding, op.op or op
    translation = binding.table.get("via", "").rpartition(":")[2]
    tables = results_of_translations(binding.family)
    results, temporaries = (
        read_results(tables.get(key, {}).get(binding.vocabulary, {}).get(translation), binding.where)
        for key in ("result", "temporaries")
    )
    return results or meant.results, temporaries or meant.temporaries


def foresight_of(op: Op) -> Foresight:
    if "foresight" not in op.derived:
        assert op.signature is not None
        op.derived["foresight"] = Foresight(op.signature, *stated_for(op), elementwise=op.traits.elementwise)
    return op.derived["foresight"]


def like_the_largest(arguments: Any) -> list[Foreseen]:
    largest = max(specs_in(arguments), key=lambda spec: spec.nbytes, default=None)
    return [(largest.shape, largest.dtype) if largest else ((), FLOAT32)]


def made_by(op: Op, args: Sequence[Any], kwargs: dict[str, Any]) -> Made:
    """A call that makes no sense will probably be refused, but is taken to return as much as its largest input."""
    if op.signature is not None:
        try:
            given, foresight = op.signature.bind(args, kwargs), foresight_of(op)
            changed = _changed(op, foresight, given) if op.mutates or "out" in given else []
            return Made(foresight.results(given), changed, foresight.temporaries(given))
        except INVALID_CALL_ERRORS:
            pass
    return Made(like_the_largest([args, *kwargs.values()]), [], None)


def _changed(op: Op, foresight: Foresight, given: dict[str, Any]) -> list[Foreseen]:
    names = [name for name in op.mutates if op.returns_mutated or name not in foresight.listed_inputs]
    return [(spec.shape, spec.dtype) for spec in specs_in([given.get(name) for name in (*names, "out")])]

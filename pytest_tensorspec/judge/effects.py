"""Judges what a call did to its inputs. No threshold rule has a say here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from framework_workers.execute.replies import Compare, Output, Reply, TensorKind
from framework_workers.spec import DTYPES
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.problems import ChangedInput, OtherAliases, Overrun, UpdatedAlone
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.verdicts import Step, TensorVerdict

_BYTES = DTYPES["uint8"]


def judge_effects(run: CaseRun, replies: Mapping[Side, Reply], criteria: Criteria) -> list[TensorVerdict]:
    """A verdict for each input that a side changed, unless it was free to."""
    changed: dict[str, dict[Side, Output]] = {}
    for side, reply in replies.items():
        for output in reply.outputs:
            if output.kind is TensorKind.INPUT:
                changed.setdefault(output.name, {})[side] = output
    verdicts = []
    for by_side in changed.values():
        side, output = next(iter(by_side.items()))
        if _is_forbidden(output, len(by_side), criteria):
            verdicts.append(TensorVerdict(output, Step.SIDE_EFFECT, problem=ChangedInput(tuple(by_side))))
        elif len(by_side) == 2:
            verdicts += judge_tensors(
                run, [by_side[TARGET]], [by_side[REFERENCE]], replace(criteria, rules=())
            )
        elif _should_have_changed_it(side.other, replies.get(side.other), criteria):
            verdicts.append(TensorVerdict(output, Step.SIDE_EFFECT, problem=UpdatedAlone(side)))
    return [*verdicts, *_overruns(replies, criteria), *_other_aliases(replies)]


def _overruns(replies: Mapping[Side, Reply], criteria: Criteria) -> Iterator[TensorVerdict]:
    for name in dict.fromkeys(name for reply in replies.values() for name in reply.overrun):
        sides = tuple(side for side, reply in replies.items() if name in reply.overrun)
        # With `as_strided`, a program can mean to write there.
        if len(sides) == 1 or (criteria.op and criteria.op.signature):
            output = Output(f"{name}.outside", TensorKind.INPUT, _BYTES, (), Compare.SHAPE, _BYTES)
            yield TensorVerdict(output, Step.SIDE_EFFECT, problem=Overrun(sides))


def _other_aliases(replies: Mapping[Side, Reply]) -> Iterator[TensorVerdict]:
    of_reference = (
        {each.name: each.aliases for each in replies[REFERENCE].outputs} if REFERENCE in replies else {}
    )
    for output in replies[TARGET].outputs:
        ours, theirs = output.aliases, of_reference.get(output.name)
        if ours is not None and theirs is not None and ours != theirs:
            named = replace(output, name=f"{output.name}.memory", kind=TensorKind.INPUT)
            yield TensorVerdict(named, Step.SIDE_EFFECT, problem=OtherAliases(ours, theirs))


def _is_forbidden(output: Output, changers: int, criteria: Criteria) -> bool:
    """Nothing is known of an op without an entry. A user's op whose reference changes the input too means to."""
    op = criteria.op
    return (
        output.undeclared and op is not None and op.signature is not None and (op.built_in or changers == 1)
    )


def _should_have_changed_it(side: Side, reply: Reply | None, criteria: Criteria) -> bool:
    op = criteria.op
    if op is None or reply is None or reply.failure or not reply.watched_inputs:
        return False
    if op.built_in and side not in criteria.native_sides:  # Our mappings need not work in place.
        return False
    # A kernel that works in place may be held against a reference that returns a new tensor.
    return not op.returns_mutated or (side is TARGET and not op.built_in)

"""No domain rule's cost grows with a tensor's size. One that did would run out of memory here, or never end."""

import contextlib
from collections import defaultdict
from dataclasses import replace

import pytest
from support import ROOT

from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.nests import map_leaves
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.sources import all_entries, case_files, open_source
from pytest_tensorspec.catalog import Catalog

HUGE = 1 << 40
SHAPES = [(HUGE,), (2,), (2, HUGE), (HUGE, 2), (0, HUGE), (HUGE, 0), (2, HUGE, 3), (HUGE,) * 4]
CATALOG = Catalog()
pytestmark = pytest.mark.usefixtures("little_memory")


def calls_with_rules():
    """For each entry that has a rule, some of its shipped cases, with every argument given and no stats."""
    found = defaultdict(dict)
    for path in case_files([ROOT / "cases" / "src"]):
        for entry in all_entries(open_source(path)):
            op = CATALOG.op(entry.op)
            if any("rule" in domain for domain in op.domain.values()):
                case = entry.case.with_tensors(lambda spec: TensorSpec.of(spec.dtype, spec.shape))
                call = op.signature.with_defaults(op.signature.bind(case.args, dict(case.kwargs)))
                found[CATALOG.origin(op.name)].setdefault(op.name, (op, call))
    return {origin: list(calls.values())[:2] for origin, calls in found.items()}


def with_huge_axis(value, axis):
    def grown(leaf):
        if not isinstance(leaf, TensorSpec) or not leaf.shape:
            return leaf
        return replace(
            leaf, shape=tuple(HUGE if at == axis % leaf.ndim else n for at, n in enumerate(leaf.shape))
        )

    return map_leaves(grown, value)


def huge_variants(op, call):
    """Each argument in turn is huge, while the others are as written, or tensors wherever they have a domain."""
    as_tensors = {
        name: TensorSpec.of(DTYPES["int64"], (1,))
        for name in op.domain
        if not isinstance(call[name], TensorSpec)
    }
    for start in (call, call | as_tensors, *(call | {name: spec} for name, spec in as_tensors.items())):
        for axis in range(-1, 3):
            yield {name: with_huge_axis(value, axis) for name, value in start.items()}
        for name, value in start.items():
            yield from (start | {name: with_huge_axis(value, axis)} for axis in (0, 1, -1))
    for start in (call, call | as_tensors) if as_tensors else (call,):
        for name in start.keys() - {"name", "out"}:
            for at, shape in enumerate(SHAPES):
                yield start | {name: TensorSpec.of(DTYPES["int64"], shape)}
                spec = TensorSpec.of(DTYPES["float32"], shape)
                yield start | {name: spec if at % 2 else (spec, spec)}
            yield start | {name: [TensorSpec.of(DTYPES["float32"], (HUGE,))]}


def test_every_rule_of_every_op_with_huge_shapes_in_every_argument():
    calls, faults = calls_with_rules(), set()
    with_rules = (
        name for name in CATALOG.names() if any("rule" in d for d in CATALOG.op(name).domain.values())
    )
    assert set(calls) == set(map(CATALOG.origin, with_rules))
    for op, call in (each for some in calls.values() for each in some):
        positional = [each for each in op.signature.parameters.values() if not each.keyword_only]
        for variant in huge_variants(op, call):
            args = []
            for each in positional:
                value = variant.pop(each.name)
                args += value if each.variadic and isinstance(value, tuple) else [value]
            try:
                with contextlib.suppress(CaseError):  # Several numbers may be gathered into a shape.
                    CATALOG.complete(Case(op.name, tuple(args), tuple(variant.items()), traced=True))
            except (MemoryError, StopIteration) as error:
                faults.add((op.name, type(error).__name__))
    assert faults == set()


def test_a_huge_bound_of_clip_is_filled_not_listed():
    line = 'paddle.clip(Tensor([5],"float32"), min=Tensor([3000000000],"float32"), max=None, )'
    assert "min=Tensor.float32((3000000000,)).values(-1.0)" in render_case(CATALOG.complete(parse_case(line)))

"""Which checks mean something for a case, as far as the names and arguments of its calls tell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from framework_workers.execute.checks.readings import Structure
from framework_workers.spec import TensorSpec
from framework_workers.spec.dtypes import FLOAT64
from framework_workers.spec.program import ASSIGN, INDEX
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.names import own_name
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.config.checks import DERIVATIVE_CHECKS, Check

_MEANS_ITS_LAYOUT = re.compile(
    r"as_strided\w*|_reshape_alias\w*|is_contiguous|(sym_)?strides?|get_strides|storage_offset|is_set_to|set|resize(_as)?"
)
_IN_PLACE = re.compile(r"[a-z0-9]_(\.\w+)?$|__setitem__")
_UNINITIALISED = re.compile(r"(new_)?empty(_like|_strided|_permuted)?")
_UNTRUE_GRADIENT = re.compile(r"detach(_copy)?|stop_gradient|_?fake_quant\w*|_fused_moving_avg\w*")
_PLAIN_OPERATORS = frozenset({"+", "-", "*", "/", "@", INDEX, ASSIGN})
_PLAIN_ARITHMETIC = re.compile(
    r"add|sub(tract)?|mul(tiply)?|neg(ative)?|sum|mean|matmul|stack|(con)?cat|concatenate|reshape|view|flatten|t|transpose"
    r"|permute|(un)?squeeze|expand|broadcast_to|flip|clone|diag|tri[lu]|eye|(ones|zeros|full)(_like)?"
)
_KINKED = re.compile(
    r"elu|abs|max|min|cl(amp|ip)|where|select|sort|topk|kth|median|quantile|mode|sign|sgn|norm|dist|hard|shrink|threshold"
    r"|loss|sqrt|cbrt|pow|hypot|std|floor|ceil|round|trunc|frac|mod|rem|div|heaviside|angle|tan2|sample|interp|reduce"
)
"""Parts of the names of ops that have kinks or jumps."""
_UNTRUE_WITH = {
    "embedding": ("padding_idx", "max_norm", "scale_grad_by_freq"),
    "embedding_bag": ("padding_idx", "max_norm", "scale_grad_by_freq"),
    "gumbel_softmax": ("hard",),
}
"""Options that ask for a gradient other than the true one. A native call may give them after its second argument."""
_SCALE_THE_GRADIENT = ("norm_by_times", "fastemit_lambda")
"""Options of the CTC and RNN-T losses that change the gradient, and leave the loss as it is."""
_FREE_PHASE = ("eig", "eigh", "svd", "_linalg_eigh", "_linalg_svd")
_STRUCTURES = {
    **dict.fromkeys(("cholesky", "cholesky_ex", "eigh", "eigvalsh"), Structure.HERMITIAN),
    **dict.fromkeys(("cholesky_inverse", "cholesky_solve", "cho_solve"), Structure.TRIANGULAR),
}


@dataclass(frozen=True, slots=True)
class CheckPlan:
    checks: tuple[Check, ...]
    exempt: frozenset[Check]
    structure: Structure
    takes_float64: bool
    has_steps: bool
    """Whether it is a program of several calls."""
    may_hide_kinks: bool
    """Whether it may be smooth at a point where a step is not. The chain rule promises nothing there."""


class _Called(NamedTuple):
    name: str
    """Without its namespace, its overload, and the underscore of an in-place op."""
    named: dict[str, Any]
    unnamed: Sequence[Any]
    """The positional arguments of a call without a signature."""


def plan_checks(case: Case, op: Op, checks: tuple[Check, ...]) -> CheckPlan:
    calls, exempt = list(_calls(case, op)), set[Check]()
    if any(_UNINITIALISED.fullmatch(each.name) for each in calls) and len(calls) == 1:
        exempt.update(Check)
    if any(_MEANS_ITS_LAYOUT.fullmatch(each.name) for each in calls) or _writes_through_a_maybe_view(
        calls, case
    ):
        exempt.update((Check.LAYOUT, Check.VMAP))
    wants_gradients = any(spec.need_grad for spec in case.tensors)
    if not wants_gradients or any(_has_untrue_gradient(each, case.tensors) for each in calls):
        exempt.update(DERIVATIVE_CHECKS)
    structure = next(filter(None, map(_structure, calls)), Structure.NONE)
    has_steps = case.program is not None and len(case.program.calls) > 1
    may_hide_kinks = has_steps and _may_hide_kinks(calls, case)
    return CheckPlan(checks, frozenset(exempt), structure, op.takes(FLOAT64), has_steps, may_hide_kinks)


def _may_hide_kinks(calls: list[_Called], case: Case) -> bool:
    """Not if it is one op without kinks, amid steps that only rearrange, add and multiply."""
    assert case.program is not None
    operators = {each.op for each in case.program.calls if each.is_operator}
    others = [each.name for each in calls if not _PLAIN_ARITHMETIC.fullmatch(each.name)]
    return not operators <= _PLAIN_OPERATORS or len(others) > 1 or any(map(_KINKED.search, others))


def _calls(case: Case, op: Op) -> Iterator[_Called]:
    calls = [(op, case.args, case.kwargs)]
    if isinstance(op, ProgramOp) and op.program:
        calls = [(op.called[e.op], e.args, e.kwargs) for e in op.program.calls if not e.is_operator]
    for called, args, kwargs in calls:
        name = own_name(called.name).removeprefix("linalg_")
        if signature := called.signature:
            yield _Called(
                name.removesuffix("_"), signature.with_defaults(signature.bind(args, dict(kwargs))), ()
            )
        else:
            yield _Called(name.removesuffix("_"), dict(kwargs), args)


def _writes_through_a_maybe_view(calls: list[_Called], case: Case) -> bool:
    """Whether `reshape` and its like copy depends on the layout, and a later write in place shows that."""
    may_copy = any(each.name in ("reshape", "reshape_as", "flatten", "ravel", "contiguous") for each in calls)
    steps = case.program.calls if case.program else ()
    return may_copy and any(each.op == ASSIGN or _IN_PLACE.search(each.op) for each in steps)


def _has_untrue_gradient(call: _Called, tensors: Sequence[TensorSpec]) -> bool:
    if options := _UNTRUE_WITH.get(call.name):
        given = [*map(call.named.get, options), *call.unnamed[2:]]
        return any(
            each is not None and each is not False and not isinstance(each, TensorSpec) for each in given
        )
    if any(map(call.named.get, _SCALE_THE_GRADIENT)):
        return True
    if call.name in _FREE_PHASE and (call.name == "eig" or any(s.dtype.kind == "complex" for s in tensors)):
        return True
    if call.name == "svd" and call.named.get("full_matrices", next(iter(call.unnamed[1:]), True)):
        # The columns that only complete a basis get no gradient.
        return any(spec.ndim > 1 and spec.shape[-1] != spec.shape[-2] for spec in tensors)
    return bool(_UNTRUE_GRADIENT.fullmatch(call.name))


def _structure(call: _Called) -> Structure | None:
    return Structure.HERMITIAN if call.named.get("hermitian") is True else _STRUCTURES.get(call.name)

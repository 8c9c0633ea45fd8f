"""The script of a failed `slope`, `forward` or `second` check: one mode's derivative, beside finite differences."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.datagen.storage import encode
from framework_workers.execute.checks.readings import SECOND_ORDER, Mode
from framework_workers.execute.replies import Probe
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, part_of, widened
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.explore.space import LITERAL
from pytest_tensorspec.judge.checks.derivatives import MODES, vectors_behind
from pytest_tensorspec.judge.checks.plan import plan_checks
from pytest_tensorspec.judge.problems import WrongDerivative
from pytest_tensorspec.report.scripts.dialects import Code, literal
from pytest_tensorspec.report.scripts.inlining import NoScript
from pytest_tensorspec.report.scripts.parts import RAN_TO_ITS_END, Parts, function, kept
from pytest_tensorspec.runtime.worker_run import WorkerRun

_INNER = '''"""The real inner product of two dicts of tensors. A NaN without weight does not count."""
pairs = [(to_numpy(weights[name]), to_numpy(values[name])) for name in weights if name in values]
return sum(float(np.vdot(w, np.where(w == 0, 0, v)).real) for w, v in pairs)'''
_STEPS = {FLOAT64: 1e-5, FLOAT32: 1e-2}


class _Vectors(NamedTuple):
    """Dicts of tensors, by the script's name of an input or a result."""

    direction: dict[str, Code]
    weights: dict[str, Code]
    """Of the results for a first derivative, and of the gradients for a second."""
    cotangents: dict[str, Code]


def against_finite_differences(parts: Parts, run: WorkerRun, checks: tuple[Check, ...]) -> list[str]:
    assert parts.failed
    check, problem = Check(parts.failed.rule), parts.failed.problem
    assert isinstance(problem, WrongDerivative)
    plan = plan_checks(parts.case, parts.op, checks)
    found = kept(run, vectors_behind(run, plan, check, parts.failed_name, problem))
    if not found:
        raise NoScript("its check did not measure the same again")
    if any(math.prod(each.shape) > LITERAL for each in found.values()):
        raise NoScript(f"its result has more than {LITERAL} elements")
    precision = part_of(found[f"direction.{parts.failed_name}"].dtype)
    is_second = problem.mode in SECOND_ORDER
    variables = {each.name: str(name) for each, name in parts.variables.items()}
    vectors = _Vectors({}, {}, {})
    for path, each in found.items():
        group, _, name = path.partition(".")
        is_of_an_input = group == "direction" or (group == "weights" and is_second)
        assert each.values is not None
        tensor = _tensor(parts, each.values, each.dtype)
        getattr(vectors, group)[variables[name] if is_of_an_input else name] = tensor

    moved = (
        "backward(call, fresh_inputs(step), cotangents)"
        if is_second
        else "outputs(*fresh_inputs(step).values())"
    )
    step = _STEPS[precision]
    return [
        *_definitions(parts, vectors, precision, is_second=is_second),
        *_derivative(parts, problem.mode),
        f"# It gave {problem.found!r}",
        f"expected = {problem.slope!r}  # By finite differences with several steps.",
        f"above, below = (inner(weights, {moved}) for step in ({step}, -{step}))",
        'print("actual:  ", actual, "\\nexpected:", expected)',
        f'print("by a step of {step}:", (above - below) / {2 * step})',
        f"np.testing.assert_allclose(actual, expected, rtol=0, atol={problem.limit:.2g})",
    ]


def in_every_mode(parts: Parts, run: WorkerRun, check: Check) -> list[str]:
    """For a check in which the target crashed or hung, so that no direction is known."""
    precision = FLOAT64 if parts.op.takes(FLOAT64) else FLOAT32
    outputs = kept(run, run.reply(TARGET, Probe.UNVIEWED))

    def drawn(name: str, dtype: DType, shape: tuple[int, ...]) -> Code:
        values = cotangent(widened(dtype), shape, f"{parts.key}/{name}")
        return _tensor(parts, values, widened(dtype, precision))

    direction = {str(parts.variables[e]): drawn(e.name, e.dtype, e.spec.shape) for e in parts.wanted}
    cotangents = {
        name: drawn(name, outputs[name].dtype, outputs[name].shape) for name in parts.cotangents(outputs)
    }
    is_second = check is Check.SECOND
    vectors = _Vectors(direction, direction if is_second else cotangents, cotangents)
    lines = _definitions(parts, vectors, precision, is_second=is_second)
    if len(cotangents) > 1:
        weighted = "cotangents" if is_second else "weights"
        lines += [
            f"for name, weight in {weighted}.items():  # Each result alone.",
            "    try:",
            f"        backward({parts.compiled('call')}, fresh_inputs(), {{name: weight}})",
            "    except Exception as error:",
            '        print("No gradient from", name, error)',
        ]
    for mode in MODES[check] if is_second else dict.fromkeys((Mode.REVERSE, *MODES[check])):
        if parts.target.framework != "paddle" or mode in (Mode.REVERSE, Mode.REVERSE_OVER_REVERSE):
            steps = [f"    {line}" for line in _derivative(parts, mode)]
            lines += ["try:", *steps, "except Exception as error:", '    print("Lacking:", error)']
    return [*lines, RAN_TO_ITS_END]


def _tensor(parts: Parts, values: np.ndarray, dtype: DType) -> Code:
    values = np.array(values if dtype.kind == "complex" else values.real, order="C")
    return parts.dialect.tensor(encode(values, dtype), dtype)


def _definitions(parts: Parts, vectors: _Vectors, precision: DType, *, is_second: bool) -> list[str]:
    """All that a mode's derivative needs."""
    parts.widen(precision)
    for each in parts.inputs:
        if each.layout and each.layout.may_overlap:  # As in the check.
            each.layout = None
    moves = []
    for each, name in parts.variables.items():
        if name in vectors.direction:
            values = f"np.asarray(to_numpy({name}) + step * to_numpy(direction[{str(name)!r}]), {each.dtype.name!r})"
            moves += ["if step:", f"    {name} = {parts.dialect.new.format(values)}"]
    backward = ["results = dict(named(call(**inputs)))", *parts.gradients()]
    weighted = "cotangents" if is_second else "weights"
    lines = [
        *parts.call(),
        *function("fresh_inputs(step=0)", [*parts.tensors(), *moves, *parts.as_inputs(), "return inputs"]),
        *function(
            "outputs(*tensors)",
            [f"return {{name: each for name, each in named(call(*tensors)) if name in {weighted}}}"],
        ),
        *function("backward(call, inputs, weights)", [*backward, "return dict(zip(by, gradients))"]),
        *function("inner(weights, values)", [_INNER]),
        f"direction = {literal(vectors.direction)}",
        f"weights = {literal(vectors.weights)}",
    ]
    return lines + [f"cotangents = {literal(vectors.cotangents)}"] * is_second


def _derivative(parts: Parts, mode: Mode) -> list[str]:
    """Sets `actual` to that mode's derivative along `direction`, as `execute/checks/functions.py` takes it."""
    by = [str(parts.variables[each]) for each in parts.wanted]
    places = [parts.inputs.index(each) for each in parts.wanted]
    arguments = ", ".join(parts.variables.values())

    def in_forward_mode(differentiated: str, along: str) -> str:
        tangents = f"[{along}.get(name, zeros[name]) for name in {by}]"
        return f"lambda {arguments}: {parts.transform('jvp')}({differentiated}, [{arguments}], {places}, {tangents})"

    lines = [f"# In {mode.value} mode."]
    if mode is Mode.REVERSE:
        return [
            *lines,
            f"actual = inner(direction, backward({parts.compiled('call')}, fresh_inputs(), weights))",
        ]
    if mode in (Mode.REVERSE_OVER_REVERSE, Mode.FORWARD_OVER_REVERSE):
        found = f"zip({by}, {parts.transform('vjp')}(outputs, [{arguments}], {places}, cotangents))"
        lines.append(
            f"first = lambda {arguments}: {{name: each for name, each in {found} if each is not None}}"
        )
    if mode is Mode.REVERSE_OVER_REVERSE:
        return [
            *lines,
            f"actual = inner(direction, backward({parts.compiled('first')}, fresh_inputs(), weights))",
        ]
    zeros = {str(parts.variables[e]): _tensor(parts, np.zeros(e.spec.shape), e.dtype) for e in parts.wanted}
    lines.append(f"zeros = {literal(zeros)}")
    if mode is Mode.FORWARD_OVER_FORWARD:
        lines.append(f"first = {in_forward_mode('outputs', 'weights')}")
    weights = "cotangents" if mode is Mode.FORWARD_OVER_FORWARD else "weights"
    return [
        *lines,
        f"tangents = {in_forward_mode('outputs' if mode is Mode.FORWARD else 'first', 'direction')}",
        f"actual = inner({weights}, {parts.compiled('tangents')}(**fresh_inputs()))",
    ]

"""Writes a failure as a script that needs only the framework and numpy."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.datagen.storage import decode
from framework_workers.execute.inputs import Input, materialise, name_inputs
from framework_workers.execute.replies import Probe
from framework_workers.ops import lookup
from framework_workers.spec import DType
from framework_workers.spec.nests import map_leaves
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.config.sides import COMPARED, TARGET, Side
from pytest_tensorspec.explore.space import LITERAL
from pytest_tensorspec.judge.problems import ChangedInput, OtherAliases, Overrun
from pytest_tensorspec.judge.tolerances import MEAN, budget_for
from pytest_tensorspec.judge.verdicts import Cause, PartlyEager, Step
from pytest_tensorspec.report.scripts.calls import CallWriter, ProgramWriter, written
from pytest_tensorspec.report.scripts.dialects import DIALECTS, LAID_OUT, Code, array, literal
from pytest_tensorspec.report.scripts.inlining import Inliner, NoScript
from pytest_tensorspec.report.wording import Wording
from pytest_tensorspec.runtime.jobs import Result
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker_run import WorkerRun

_HELPERS = """def named(value, name="out"):
    if isinstance(value, (list, tuple)) and not all(isinstance(each, (int, float)) for each in value):
        for at, each in enumerate(value):
            yield from named(each, f"{{name}}.{{at}}")
    elif value is not None:
        yield name, value


def to_numpy(value):
    if not {is_tensor}:
        return np.asarray(value)
    {to_numpy}"""


@dataclass(frozen=True, slots=True)
class _Kept:
    dtype: DType
    shape: tuple[int, ...]
    values: np.ndarray | None


def write_script(runner: Runner, result: Result, path: Path) -> None:
    """Raises NoScript, with the reason, for a failure that a script cannot show."""
    text = script(runner, result)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise NoScript(f"cannot write {path}: {error.strerror}") from None


def script(runner: Runner, result: Result) -> str:
    """It calls the culprit or else the side that failed, and exits non-zero while the failure lasts."""
    side = result.verdict.side or result.verdict.culprit or TARGET
    kept: list[dict[str, _Kept]] = []

    def keep(run: WorkerRun) -> None:
        for whose, probe in ((side, Probe.PLAIN), (side.other, Probe.PLAIN), (side, Probe.UNVIEWED)):
            outputs = run.reply(whose, probe).outputs if whose in run.sides else ()
            kept.append(
                {
                    o.name: _Kept(o.dtype, o.shape, run.values(o) if o.compare.by_element else None)
                    for o in outputs
                }
            )

    runner.run(result.job, inspect=keep)
    if len(kept) < 3:
        raise NoScript("its results could not be fetched")
    return _Writer(runner, result, side, *kept).text()


class _Writer:
    def __init__(self, runner: Runner, result: Result, side: Side, *kept: dict[str, _Kept]) -> None:
        """`kept` has that side's results, the other side's, and that side's outputs before any view."""
        assert result.job.entry.case
        self.result, self.side = result, side
        self.ours, self.theirs, self.raw = kept
        self.target = target = result.job.sides.by_side[side]
        if target.framework not in DIALECTS or target.amp:
            raise NoScript(
                f"a script runs Paddle, torch or JAX without mixed precision, and not {target.label}"
            )
        case = runner.catalog.complete(result.job.entry.case)
        if sum(spec.size for spec in case.tensors if len(spec.elements or ()) != 1) > LITERAL:
            raise NoScript(f"its inputs have more than {LITERAL} elements")
        self.op, self.dialect = runner.catalog.op_of(case), DIALECTS[target.framework]
        self.key, self.inliner = (
            f"{runner.settings.seed}/{plain_id(result.job.entry.id)}",
            Inliner(runner.settings.import_paths),
        )
        self.signature = self.op.signature or Signature.accepting(case.args, dict(case.kwargs))
        self.args, self.kwargs, self.inputs = materialise(case.args, dict(case.kwargs), self.key)
        self.given = self.signature.bind(self.args, self.kwargs)
        for name, value in self.given.items():
            name_inputs(name, value)
        self.variables = {each: Code(f"{each.name.replace('.', '_')}_") for each in self.inputs}
        verdict = result.verdict
        self.failed = verdict.first_failed if verdict.failed_tensors else None
        is_random = self.failed and self.failed.rule is Step.DISTRIBUTION
        if is_random or verdict.cause in (Cause.NOT_REPEATABLE, Cause.OVERWRITES):
            raise NoScript("it takes more than one run to see")
        if verdict.cause is Cause.CHECK_FAILED:
            raise NoScript("it shows only in a check")
        self.changed = next(
            (each for each in self.inputs if self.failed and self.failed.name == f"input.{each.name}"), None
        )
        """The input that is wrong after the call."""
        problem = self.failed.problem if self.failed else None
        is_a_copy = self.changed is not None and self.changed.parameter in self.op.mutates
        if is_a_copy or isinstance(problem, (ChangedInput, Overrun)):
            raise NoScript("it is about what the call does to an input")

    def text(self) -> str:
        dialect, body = self.dialect, [*self._inputs(), "", "", *self._call()]
        body.append("results = dict(named(call(**inputs)))")
        viewed = self.op.view is not None and (self.failed is not None or self._wanted())
        body += self._view() if viewed else []
        body += self._gradients(viewed=bool(viewed)) if self._wanted() else []
        body += self._check(viewed=bool(viewed))
        head = "from __future__ import annotations\n\n" * bool(self.inliner.definitions)
        imports = ["from math import inf, nan", "import numpy as np", *self.inliner.imports]
        preamble = dialect.preamble.format(device=dialect.place(self.target.device))
        imports = [each for each in dict.fromkeys(imports) if each not in preamble.split("\n")]
        version = (
            f'print("{dialect.module}", {dialect.module}.__version__, "numpy", np.__version__, flush=True)'
        )
        helpers = _HELPERS.format(is_tensor=dialect.tensor_test, to_numpy=dialect.to_numpy)
        if dialect.strided and any(each.layout for each in self.inputs):
            helpers += f"\n\n\n{LAID_OUT}"
        top = f"{self._heading()}\n{head}" + "\n".join([*imports, preamble, version])
        return "\n\n\n".join([top, *self.inliner.definitions, helpers, "\n".join(body)]) + "\n"

    def _heading(self) -> str:
        result, sides = self.result, self.result.job.sides.by_side
        wording = Wording(result.job.sides.names)
        # Python takes an encoding from a comment in the first two lines, so no outside text stands there.
        lines = ["Written by pytest-tensorspec. It exits non-zero while the failure lasts.", ""]
        lines += [f"{result.verdict.outcome}: {wording.reason(result.verdict)}", f"Case: {result.text}"]
        lines.append(
            "Seen with "
            + " against ".join(
                f"{sides[s].label} {result.versions.get(s, '')}" for s in COMPARED if s in sides
            )
        )
        if not result.verdict.culprit and self.failed:
            lines.append("Which side is wrong has not been established.")
        return "".join(
            f"# {ascii(line)[1:-1]}".rstrip() + "\n"
            for line in (*lines, *map(wording.evidence, result.verdict.evidence))
        )

    def _wanted(self) -> list[Input]:
        needed = self.failed is None or self.failed.output.is_gradient
        return [each for each in self.inputs if each.spec.need_grad and needed]

    def _inputs(self) -> list[str]:
        lines, dialect = [], self.dialect
        for each, name in self.variables.items():
            lines.append(f"{name} = {dialect.tensor(each.stored, each.dtype, each.layout)}")
            if each.spec.need_grad:
                lines.append(dialect.wanting_gradient.format(name))
        return list(filter(None, lines))

    def _call(self) -> list[str]:
        """The function `call` of the inputs, compiled if the side is."""
        dialect, names = self.dialect, list(self.variables.values())
        changed = [name for each, name in self.variables.items() if each.parameter in self.op.mutates]
        body = [*(f"{name} = {dialect.copied.format(name)}" for name in changed), *self._steps()]
        lines = [f"def call({', '.join(names)}):", *(f"    {line}" for line in body), "", ""]
        if self.target.mode == "compiled":
            is_whole = not any(isinstance(note, PartlyEager) for note in self.result.verdict.notes)
            lines.append(f"call = {dialect.compiled(self.target, is_whole=is_whole)}")
        return [*lines, f"inputs = {literal({str(name): name for name in names})}"]

    def _steps(self) -> list[str]:
        calls = CallWriter(self.target, self.inliner)
        if isinstance(self.op, ProgramOp):
            return ProgramWriter(calls, self.op, self.variables).lines()
        call, after = calls.call(self.op, self.args, self.kwargs, self.variables)
        if after is None:
            return [f"return {call}"]
        if calls.is_native(self.op):
            return [call, f"return {after}"]
        return [f"result = {call}", f"return {after} if result is None else result"]

    def _view(self) -> list[str]:
        assert self.op.view
        view = self.inliner.add(*lookup.locate(lookup.VIEWS, self.op.view))
        arguments = {
            name: map_leaves(lambda leaf: array(leaf.values) if type(leaf) is Input else leaf, value)
            for name, value in self.signature.with_defaults(self.given).items()
        }
        return [
            "# Several results are right, so a view turns them into quantities that all right ones share.",
            "wide = lambda a: a.astype(np.result_type(a, np.float64)) if a.dtype.kind in 'fc' else a",
            "arrays = {name: wide(to_numpy(value)) for name, value in results.items()}",
            f"view = {written(view, [arguments, Code('arrays')], self.op.view_options)}",
            "viewed = view.outputs(dict(arrays)) if view.applies() else arrays",
        ]

    def _gradients(self, *, viewed: bool) -> list[str]:
        wanted = self._wanted()
        draws = {
            name: array(decode(cotangent(dtype, kept.shape, f"{self.key}/{name}"), dtype))
            for name, kept in self.raw.items()
            if (dtype := kept.dtype).inexact and name not in self.op.constant_outputs
        }
        lines = [f"cotangents = {literal(draws)}"]
        if viewed:
            lines += [
                "if view.applies():",
                "    view.weights = {name: wide(each) for name, each in cotangents.items()}",
                "    cotangents = view.cotangents(dict(view.weights))",
                "    cotangents = {name: np.array(each, order='C') for name, each in cotangents.items()}",
            ]
        by = [str(self.variables[each]) for each in wanted]
        lines.append(f"by, wanted = {by}, {literal([self.variables[each] for each in wanted])}")
        lines.append(self.dialect.gradients)
        lines.append(
            "gradients = [np.zeros(x.shape) if g is None else to_numpy(g) for x, g in zip(wanted, gradients)]"
        )
        found = f"dict(zip({[each.gradient_name for each in wanted]}, gradients))"
        if not viewed:
            return [*lines, f"results.update({found})"]
        return [
            *lines,
            f"viewed = {{name: wide(g) for name, g in {found}.items()}}",
            "viewed = view.gradients(viewed) if view.applies() else viewed",
        ]

    def _check_memory(self, name: str, problem: OtherAliases) -> list[str]:
        of_target, of_reference = astuple(problem)
        right = of_reference if self.side is TARGET else of_target
        expected = [str(variable) for each, variable in self.variables.items() if each.name in right]
        shares = self.dialect.shares_memory.format(f"results[{name!r}]", "tensor")
        return [
            f"actual = [name for name, tensor in inputs.items() if {shares}]",
            f"assert actual == {expected}, f'{name} shares memory with {{actual}}'",
        ]

    def _check(self, *, viewed: bool) -> list[str]:
        if self.failed is None:
            return [*filter(None, [self.dialect.wait]), 'print("The call ran to its end.")']
        name = self.failed.name
        ours, theirs = self.ours.get(name), self.theirs.get(name)
        results = "viewed" if viewed else "results"
        if isinstance(problem := self.failed.problem, OtherAliases):
            return self._check_memory(name.removesuffix(".memory"), problem)
        if changed := self.changed:  # A side that left it alone has not sent it.
            before = _Kept(changed.dtype, changed.spec.shape, decode(changed.stored, changed.dtype))
            ours, theirs, results = ours or before, theirs or before, "inputs"
            name = str(self.variables[changed])
        if ours is None or theirs is None:
            return [f"assert {name!r} {'not in' if ours else 'in'} {results}, list({results})"]
        lines = [f"actual = to_numpy({results}[{name!r}])"]
        if ours.dtype != theirs.dtype:
            return [
                f"actual = str({'inputs' if changed else 'results'}[{name!r}].dtype).rpartition('.')[2]",
                f"assert actual == {theirs.dtype.name!r}, actual",
            ]
        if ours.shape != theirs.shape or ours.values is None or theirs.values is None:
            return [
                *lines,
                f"assert actual.shape == {theirs.shape}, f'the shape is {{actual.shape}}, not {theirs.shape}'",
            ]
        if theirs.values.size > LITERAL:
            raise NoScript(f"its result has more than {LITERAL} elements")
        lines += [f"# It gave {array(ours.values)}", f"expected = {array(theirs.values)}"]
        lines.append('print("actual:  ", actual, "\\nexpected:", expected)')
        if not theirs.dtype.inexact:
            return [*lines, "np.testing.assert_array_equal(actual, expected)"]
        allowed, place = MEAN * budget_for(theirs.dtype, 1).unit, self.failed.location
        peak = np.abs(theirs.values[np.isfinite(theirs.values)]).max(initial=0)
        rtol, atol = allowed, allowed * min(float(peak), 1)
        if place and math.isfinite(gap := abs(place.a - place.b)):
            rtol, atol = min(rtol, gap / 4 / (max(abs(place.a), abs(place.b)) or 1)), min(atol, gap / 4)
        return [*lines, f"np.testing.assert_allclose(actual, expected, rtol={rtol:.2g}, atol={atol:.2g})"]

"""The parts that every script has: a heading, imports, the inputs, the call and its gradients."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import indent

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.datagen.storage import decode
from framework_workers.execute.inputs import Input, materialise, name_as_written, name_inputs
from framework_workers.execute.replies import Reply
from framework_workers.ops import lookup
from framework_workers.spec import DType
from framework_workers.spec.nests import map_leaves
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.catalog.bound import BoundOp
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.config.sides import COMPARED, TARGET
from pytest_tensorspec.explore.space import LITERAL
from pytest_tensorspec.judge.problems import ChangedInput, Overrun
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
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, (list, tuple)) and not all(isinstance(each, (int, float)) for each in value):
        for at, each in enumerate(value):
            yield from named(each, f"{{name}}.{{at}}")
    elif value is not None:
        yield name, value


def is_tensor(value):
    return {is_tensor}


def to_numpy(value):
    if not is_tensor(value):
        return np.asarray(value)
    {to_numpy}"""
RAN_TO_ITS_END = 'print("The call ran to its end.")'


@dataclass(frozen=True, slots=True)
class Kept:
    """A result, copied out of its arena."""

    dtype: DType
    shape: tuple[int, ...]
    values: np.ndarray | None


def kept(run: WorkerRun, reply: Reply) -> dict[str, Kept]:
    return {
        each.name: Kept(each.dtype, each.shape, run.values(each) if each.compare.by_element else None)
        for each in reply.outputs
    }


def function(head: str, body: Iterable[str]) -> list[str]:
    return [f"def {head}:", *(indent(line, "    ") for line in body), "", ""]


class Parts:
    """For the culprit, or else the side that failed. Making one raises NoScript where no script can show that."""

    def __init__(self, runner: Runner, result: Result) -> None:
        assert result.job.entry.case
        self.result, verdict = result, result.verdict
        self.side = verdict.side or verdict.culprit or TARGET
        self.target = target = result.job.sides.by_side[self.side]
        if target.framework not in DIALECTS or target.amp:
            raise NoScript(
                f"a script runs Paddle, torch or JAX without mixed precision, and not {target.label}"
            )
        self.case = case = runner.catalog.complete(result.job.entry.case)
        if sum(spec.size for spec in case.tensors if len(spec.elements or ()) != 1) > LITERAL:
            raise NoScript(f"its inputs have more than {LITERAL} elements")
        self.op, self.dialect = runner.catalog.op_of(case), DIALECTS[target.framework]
        self.key = f"{runner.settings.seed}/{plain_id(result.job.entry.id)}"
        self.inliner = Inliner(runner.settings.import_paths)
        self.calls = CallWriter(target, self.inliner)
        self.signature = self.op.signature or Signature.accepting(case.args, dict(case.kwargs))
        self.args, self.kwargs, self.inputs = materialise(case.args, dict(case.kwargs), self.key)
        self.given = self.signature.bind(self.args, self.kwargs)
        for name, value in self.given.items():
            name_inputs(name, value)
        if isinstance(self.op, BoundOp):
            name_as_written(self.args, self.kwargs)
        self.variables = {each: Code(f"{each.name.replace('.', '_')}_") for each in self.inputs}

        self.failed = verdict.first_failed if verdict.failed_tensors else None
        self.failed_name = self.failed.name if self.failed else ""
        """Without the name of a check in front."""
        if verdict.cause is Cause.CHECK_FAILED:
            self.failed_name = self.failed_name.partition(".")[2]
        is_random = self.failed and self.failed.rule is Step.DISTRIBUTION
        if is_random or verdict.cause in (Cause.NOT_REPEATABLE, Cause.OVERWRITES):
            raise NoScript("it takes more than one run to see")
        self.changed = next((each for each in self.inputs if self.failed_name == f"input.{each.name}"), None)
        """The input that is wrong after the call."""
        is_a_copy = self.changed is not None and self.changed.parameter in self.op.mutates
        if is_a_copy or (self.failed and isinstance(self.failed.problem, (ChangedInput, Overrun))):
            raise NoScript("it is about what the call does to an input")

        needs_gradients = self.failed is None or self.failed.output.is_gradient
        self.wanted = [each for each in self.inputs if each.spec.need_grad and needs_gradients]
        self.is_viewed = self.op.view is not None and bool(self.failed or self.wanted)

    def widen(self, precision: DType) -> None:
        """From now on, write the call as a worker runs it with at least that precision."""
        self.calls = CallWriter(self.target, self.inliner, precision)
        for each in self.inputs:
            each.widen(precision)

    def transform(self, name: str) -> str:
        """Copies in the worker's own `jvp`, `vjp` or `vmap`."""
        return self.inliner.add(f"framework_workers.backends.{self.target.framework}.transforms", name)

    def text(self, lines: list[str]) -> str:
        """The whole script, which ends with those lines."""
        dialect, body = self.dialect, "\n".join(lines)
        head = "from __future__ import annotations\n\n" * bool(self.inliner.definitions)
        imports = ["from math import inf, nan", "import numpy as np", *self.inliner.imports]
        preamble = dialect.preamble.format(device=dialect.place(self.target.device))
        imports = [each for each in dict.fromkeys(imports) if each not in preamble.split("\n")]
        version = (
            f'print("{dialect.module}", {dialect.module}.__version__, "numpy", np.__version__, flush=True)'
        )
        helpers = [_HELPERS.format(is_tensor=dialect.tensor_test, to_numpy=dialect.to_numpy)]
        helpers += [LAID_OUT] * ("laid_out(" in body)
        top = f"{self._heading()}\n{head}" + "\n".join([*imports, preamble, version])
        return "\n\n\n".join([top, *self.inliner.definitions, *helpers, body]) + "\n"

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

    def tensors(self) -> list[str]:
        """Each input, as a variable."""
        return [
            f"{name} = {self.dialect.tensor(each.stored, each.dtype, each.layout)}"
            for each, name in self.variables.items()
        ]

    def as_inputs(self) -> list[str]:
        """Those variables as the dict `inputs`, with gradients switched on."""
        lines = [
            self.dialect.wanting_gradient.format(name)
            for each, name in self.variables.items()
            if each.spec.need_grad and self.dialect.wanting_gradient
        ]
        return [*lines, f"inputs = {literal({str(name): name for name in self.variables.values()})}"]

    def call(self) -> list[str]:
        """The function `call` of the inputs."""
        changed = [name for each, name in self.variables.items() if each.parameter in self.op.mutates]
        body = [*(f"{name} = {self.dialect.copied.format(name)}" for name in changed), *self._steps()]
        return function(f"call({', '.join(self.variables.values())})", body)

    def compiled(self, name: str) -> str:
        """That function, compiled if the side is."""
        if self.target.mode != "compiled":
            return name
        is_whole = not any(isinstance(note, PartlyEager) for note in self.result.verdict.notes)
        return self.dialect.compiled(self.target, name, is_whole=is_whole)

    def _steps(self) -> list[str]:
        if isinstance(self.op, ProgramOp):
            return ProgramWriter(self.calls, self.op, self.variables).lines()
        call, after = self.calls.call(self.op, self.args, self.kwargs, self.variables)
        if after is None:
            return [f"return {call}"]
        if self.calls.is_native(self.op):
            return [call, f"return {after}"]
        return [f"result = {call}", f"return {after} if result is None else result"]

    def cotangents(self, outputs: dict[str, Kept]) -> dict[str, np.ndarray]:
        """As they are stored. `outputs` are those before any view."""
        return {
            name: cotangent(each.dtype, each.shape, f"{self.key}/{name}")
            for name, each in outputs.items()
            if each.dtype.inexact and name not in self.op.constant_outputs
        }

    def results(self, outputs: dict[str, Kept], *, has_weights: bool = False) -> list[str]:
        """Runs `call` on `inputs`, forward and backward. That fills the dict that `holder` names.

        With `has_weights`, the script has made the cotangents itself, as the tensors in `weights`.
        """
        lines = ["results = dict(named(call(**inputs)))", *(self._view() if self.is_viewed else ())]
        if not self.wanted:
            return lines
        lines += [] if has_weights else self._weights(outputs)
        found = f"dict(zip({[each.gradient_name for each in self.wanted]}, gradients))"
        if not self.is_viewed:
            return [*lines, *self.gradients(), f"results.update({found})"]
        written_as = {f"grad.{each.catalog_name}": each.gradient_name for each in self.wanted}
        return [
            *lines,
            *self.gradients(),
            f"viewed = {{name: wide(g) for name, g in zip({list(written_as)}, gradients)}}",
            "viewed = view.gradients(viewed) if view.applies() else viewed",
            *[f"viewed = {{{written_as}.get(name, name): g for name, g in viewed.items()}}"]
            * isinstance(self.op, BoundOp),
        ]

    @property
    def holder(self) -> tuple[str, str]:
        """The script's dict that holds the tensor which failed, and its key there."""
        if self.changed:
            return "inputs", str(self.variables[self.changed])
        return "viewed" if self.is_viewed else "results", self.failed_name

    def gradients(self) -> list[str]:
        """Makes the arrays `gradients` of `results`, with the tensors in `weights` as cotangents."""
        return [
            f"by = {[str(self.variables[each]) for each in self.wanted]}",
            "wanted = [inputs[name] for name in by]",
            self.dialect.gradients,
            "gradients = [np.zeros(x.shape) if g is None else to_numpy(g) for x, g in zip(wanted, gradients)]",
        ]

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

    def _weights(self, outputs: dict[str, Kept]) -> list[str]:
        draws = {
            name: array(decode(each, outputs[name].dtype)) for name, each in self.cotangents(outputs).items()
        }
        lines = [f"cotangents = {literal(draws)}"]
        if self.is_viewed:
            lines += [
                "if view.applies():",
                "    view.weights = {name: wide(each) for name, each in cotangents.items()}",
                "    cotangents = view.cotangents(dict(view.weights))",
                "    cotangents = {name: np.array(each, order='C') for name, each in cotangents.items()}",
            ]
        weight = self.dialect.converted.format(self.dialect.new.format("each"), "results[name].dtype")
        return [*lines, f"weights = {{name: {weight} for name, each in cotangents.items()}}"]

    def comparison(self, expected: Kept) -> list[str]:
        """Holds the array `actual` against `expected`, closely enough to see the difference that was found."""
        assert self.failed
        assert expected.values is not None
        shown = 'print("actual:  ", actual, "\\nexpected:", expected)'
        if not expected.dtype.inexact:
            return [shown, "np.testing.assert_array_equal(actual, expected)"]
        allowed, place = MEAN * budget_for(expected.dtype, 1).unit, self.failed.location
        peak = np.abs(expected.values[np.isfinite(expected.values)]).max(initial=0)
        rtol, atol = allowed, allowed * min(float(peak), 1)
        if place and math.isfinite(gap := abs(place.a - place.b)):
            rtol, atol = min(rtol, gap / 4 / (max(abs(place.a), abs(place.b)) or 1)), min(atol, gap / 4)
        return [shown, f"np.testing.assert_allclose(actual, expected, rtol={rtol:.2g}, atol={atol:.2g})"]

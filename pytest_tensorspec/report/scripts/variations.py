"""The script of a failed `layout` or `vmap` check: it makes the plain call and the varied one, and compares them."""

from __future__ import annotations

from framework_workers.execute.checks.readings import BATCHINGS, Variation
from framework_workers.execute.checks.variations import (
    cotangent_layout,
    decoys_of,
    lay_out,
    place_in_batch,
    varied_inputs,
)
from framework_workers.execute.inputs import Input
from framework_workers.execute.replies import Probe
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.judge.problems import NoneAlone, OneSided, Raised
from pytest_tensorspec.report.scripts.dialects import literal
from pytest_tensorspec.report.scripts.inlining import NoScript
from pytest_tensorspec.report.scripts.parts import RAN_TO_ITS_END, Kept, Parts, function, kept
from pytest_tensorspec.runtime.worker_run import WorkerRun


def against_plain_call(parts: Parts, run: WorkerRun, variation: Variation) -> list[str]:
    plain, unviewed = (kept(run, run.reply(TARGET, probe)) for probe in (Probe.PLAIN, Probe.UNVIEWED))
    has_weights = variation is Variation.COTANGENTS
    if has_weights and parts.is_viewed:
        raise NoScript("its cotangents depend on its results")
    compares = parts.failed is not None and not isinstance(parts.failed.problem, Raised)
    if not compares:  # It may have been the backward pass that raised.
        parts.wanted = [each for each in parts.inputs if each.spec.need_grad]
    arguments = "inputs, weights" if has_weights else "inputs"
    ending = f"return {parts.holder[0]}" if compares else parts.dialect.wait
    body = [*parts.results(unviewed, has_weights=has_weights), *filter(None, [ending])]
    lines = [*parts.call(), *function(f"observed(call, {arguments})", body)]

    as_written = [*parts.tensors(), *parts.as_inputs()]
    as_written += [_weights(parts, unviewed, are_strided=False)] if has_weights else []
    as_written.append(f"expected = observed({parts.compiled('call')}, {arguments})")

    inputs = varied_inputs(parts.calls.sources(parts.op, parts.signature, parts.given), variation)
    if variation in BATCHINGS:
        lines += _mapped(parts, inputs, variation)
    elif not has_weights:
        lay_out(inputs, variation)
    varied = [f"# The same values, in the variation {variation.value}.", *parts.tensors(), *parts.as_inputs()]
    varied += [_weights(parts, unviewed, are_strided=True)] if has_weights else []
    called = parts.compiled("mapped" if variation in BATCHINGS else "call")
    varied.append(f"actual = observed({called}, {arguments})")
    if not compares:
        return [*lines, *varied, RAN_TO_ITS_END]
    return [*lines, *as_written, "", *varied, "", *_comparison(parts, plain)]


def _weights(parts: Parts, outputs: dict[str, Kept], *, are_strided: bool) -> str:
    tensors = {
        name: parts.dialect.tensor(
            each, outputs[name].dtype, cotangent_layout(each.shape) if are_strided else None
        )
        for name, each in parts.cotangents(outputs).items()
    }
    return f"weights = {literal(tensors)}"


def _mapped(parts: Parts, batched: list[Input], variation: Variation) -> list[str]:
    """The function `mapped`, which gives what `call` does, as one element of a batch."""
    position, axis = place_in_batch(variation)
    body, batches = [], []
    for each, name in parts.variables.items():
        if each in batched:
            batch = [parts.dialect.tensor(decoy, each.dtype) for decoy in decoys_of(each, parts.key)]
            batch.insert(position, name)
            body.append(f"{name}batch = {literal(batch)}")
        batches.append(f"{name}batch" if each in batched else name)
    body += [
        "tensors_of = lambda *tensors: {name: each for name, each in named(call(*tensors)) if is_tensor(each)}",
        f"results = {parts.transform('vmap')}(tensors_of, [{', '.join(batches)}], {axis})",
        f"return {{name: each[{position}] for name, each in results.items()}}",
    ]
    return function(f"mapped({', '.join(parts.variables.values())})", body)


def _comparison(parts: Parts, plain: dict[str, Kept]) -> list[str]:
    assert parts.failed
    name = parts.holder[1]
    if isinstance(parts.failed.problem, (OneSided, NoneAlone)) and not parts.changed:
        return [f"assert ({name!r} in actual) == ({name!r} in expected), (list(actual), list(expected))"]
    lines = [
        f"actual, expected = to_numpy(actual[{name!r}]), to_numpy(expected[{name!r}])",
        "assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), (actual, expected)",
    ]
    expected = plain.get(parts.failed_name)
    if expected is None and parts.changed:  # The plain call left it alone, and has not sent it.
        expected = Kept(parts.changed.dtype, parts.changed.spec.shape, parts.changed.values)
    return lines + parts.comparison(expected) if expected and expected.values is not None else lines

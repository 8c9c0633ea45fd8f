"""One case in one framework: generate the inputs, call the op, differentiate it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from framework_workers.backends import Pullback
from framework_workers.datagen import digest
from framework_workers.datagen.layouts import MARGIN, as_laid_out, laid_out
from framework_workers.datagen.sources import LARGEST_SMALL, Source
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.execute.activity import BOARD, Activity
from framework_workers.execute.arguments import Preparer
from framework_workers.execute.cotangents import Cotangents
from framework_workers.execute.effects import changed_inputs, mark_aliases, may_change, overrun_inputs
from framework_workers.execute.failures import failure_of
from framework_workers.execute.inputs import (
    Input,
    materialise,
    name_as_written,
    name_inputs,
    renamed_gradient,
)
from framework_workers.execute.large import Large
from framework_workers.execute.loading import SAMPLED, start_of
from framework_workers.execute.mappings import Callee
from framework_workers.execute.programs import program_function
from framework_workers.execute.replies import Compare, Failure, Stage, TensorKind
from framework_workers.execute.results import Results, Value, flatten
from framework_workers.execute.viewing import through_view
from framework_workers.spec import DType, Unsupported
from framework_workers.spec.dtypes import FLOAT64
from framework_workers.spec.nests import leaves, map_leaves
from framework_workers.spec.signature import Signature
from framework_workers.views import View


class CallFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Prepared(NamedTuple):
    function: Callable[..., dict[str, Any]]
    """The op, from tensors to named tensors. It is made once, so that a compiler can keep its work."""
    sources: list[Input]
    """The inputs that it takes."""
    constants: dict[str, Value]
    """Its results that are no tensors. It fills this when it runs."""
    written: dict[str, Input]
    """The inputs that it may change, by the name under which it returns them."""


class Call:
    """Making one generates the inputs. `run` may then be called many times, and a probe may change them between."""

    def __init__(
        self,
        callee: Callee,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        key: str,
        large: Large | None = None,
    ) -> None:
        self.callee, self.backend, self.key = callee, callee.backend, key
        self.signature = callee.signature or Signature.accepting(args, kwargs)
        self.args, self.kwargs, self.inputs = materialise(args, kwargs, key, large.source if large else None)
        self.loader, piece = (large.loader, large.piece) if large else (None, None)
        if piece:
            as_written = [
                each for each in leaves((self.args, [*self.kwargs.values()])) if type(each) is Input
            ]
            for position, each in enumerate(as_written):
                if part := piece.of_input(position, each.shape):
                    each.cut(part)
        self._cotangents = Cotangents(key, piece)
        self.input_digest = digest([each.sample() for each in self.inputs])
        self.given = self.signature.bind(self.args, self.kwargs)
        for name, value in self.given.items():
            name_inputs(name, value)
        if callee.operation.vocabulary:
            name_as_written(self.args, self.kwargs)
        self.seed = self.input_digest ^ digest([np.frombuffer(key.encode(), np.uint8)])
        self.precision: DType | None = None
        """Set once the call is widened."""
        self.change_cotangent: Callable[[str, np.ndarray, DType], np.ndarray] | None = None
        self.cotangent_tensor: Callable[[np.ndarray, DType], Any] = self.backend.tensor
        self.largest_on_host = math.inf
        """Results of more elements are to stay on the GPU."""
        self._watches_inputs = self.backend.has_mutable_tensors
        self.watches_aliases = False
        self._memories: dict[Input, Any] = {}
        """Of the last run's inputs that have a layout: the flat tensors that they are views of."""
        self._prepared: Prepared | None = None
        self._wrap: Callable[[Prepared], Prepared] | None = None
        self.expendable: Sequence[Input] = ()
        """The inputs whose data is made for one run only, so that a large tensor need not be a copy of it."""

    def restrict(self, shape: Sequence[int], place: Sequence[Any]) -> None:
        """From now on, run an elementwise op only for the element at `place` of a result that has that shape."""
        whole = np.broadcast_shapes(shape, *(each.stored.shape for each in self.inputs))
        own = [
            slice(None) if length == 1 else slice(at, at + 1) for length, at in zip(shape, place, strict=True)
        ]
        part = (*[slice(None)] * (len(whole) - len(own)), *own)
        for each in self.inputs:
            axes = zip(each.stored.shape, part[len(whole) - each.stored.ndim :], strict=True)
            index = (*(kept if length > 1 else slice(None) for length, kept in axes), ...)
            each.stored, each.layout = each.stored[index].copy(), None
        self._cotangents.restrict(whole, part)

    def wrap_with(self, wrap: Callable[[Prepared], Prepared]) -> None:
        """From now on, run what `wrap` makes of the op."""
        self._wrap, self._prepared = wrap, None

    def widen(self, precision: DType = FLOAT64) -> None:
        """From now on, run on the same values with at least that precision."""
        self.precision, self._prepared = precision, None
        for each in self.inputs:
            each.widen(precision)

    def restore(self) -> None:
        """Undo `widen`. Every value fits its original dtype, so nothing is lost."""
        self.precision = self._prepared = None
        for each in self.inputs:
            if each.dtype is not each.spec.dtype:
                each.stored = encode(decode(each.stored, each.dtype), each.spec.dtype)
                each.dtype = each.spec.dtype

    def run(self, *, gradients: bool = True, viewed: bool = True) -> Results:
        wanted = [each for each in self.inputs if each.spec.need_grad and gradients]
        BOARD.begin(Activity.INPUTS)
        try:
            function, sources, constants, written = self.prepare()
            if numbers := [each.name for each in wanted if each not in sources]:
                raise Unsupported(f"the mapping takes {numbers[0]} as plain numbers, which have no gradient")
            tensors = self.leaves(sources, wanted)
            self.backend.seed(self.seed)
            BOARD.begin(Activity.FORWARD)
            produced, pullback = self.backend.forward(function, tensors, [sources.index(w) for w in wanted])
        except Exception as error:
            raise CallFailed(self.failure(error, Stage.FORWARD)) from None
        finally:
            BOARD.begin(Activity.EXAMINING)
        outputs = {
            name: Value.of_tensor(tensor, self.backend)
            for name, tensor in produced.items()
            if name not in written
        }
        results = Results({**outputs, **constants}, input_digest=self.input_digest)
        view = self.view_of(results.values) if viewed else None
        if view is not None:
            results.values = through_view(view.outputs, results.values, self.inputs, self.backend)
        if wanted:
            self._differentiate(results, outputs, wanted, pullback, view)
        if self._watches_inputs and not results.failure:
            mutates = self.callee.operation.mutates
            afterwards = {
                each: t for each, t in zip(sources, tensors, strict=True) if each.parameter not in mutates
            }
            afterwards |= {each: produced[name] for name, each in written.items() if name in produced}
            changed = changed_inputs(self.backend, afterwards, may_change(mutates, self.given), self.loader)
            results.values |= changed
            results.overrun = overrun_inputs(self.backend, self._memories)
            if self.watches_aliases and view is None:
                mark_aliases(self.backend, outputs, afterwards)
            self._watches_inputs = bool(changed)  # A probe's later runs need not look again.
        return results

    def leaves(self, sources: list[Input], wanted: list[Input]) -> list[Any]:
        self._memories = {}
        return [self._leaf(each, need_grad=each in wanted) for each in sources]

    def _leaf(self, source: Input, *, need_grad: bool) -> Any:
        if self.loader and not source.layout:
            if source.source:
                is_written = source.parameter in may_change(self.callee.operation.mutates, self.given)
                return self.loader.tensor(
                    source.source, source.dtype, source.shape, need_grad=need_grad, is_written=is_written
                )
            if source in self.expendable and source.stored.size > LARGEST_SMALL:
                return self.loader.adopted(source.stored, source.dtype, need_grad=need_grad)
        backend, layout, stored = self.backend, source.layout, source.stored
        if layout and stored.size:
            memory = backend.tensor(laid_out(stored, source.dtype, layout), source.dtype)
            if (tensor := backend.strided(memory, MARGIN, layout, need_grad=need_grad)) is not None:
                self._memories[source] = memory
                return tensor
            stored = as_laid_out(stored, source.dtype, layout)  # A probe may have moved the values apart.
        return backend.tensor(stored, source.dtype, need_grad=need_grad, contiguous=source.spec.is_contiguous)

    def prepare(self) -> Prepared:
        if self._prepared is None:
            self._prepared = self._wrap(self._prepare()) if self._wrap else self._prepare()
        return self._prepared

    def _prepare(self) -> Prepared:
        callee, backend, operation = self.callee, self.backend, self.callee.operation
        if operation.program:
            native = program_function(operation, backend, self.precision)
        else:
            native = callee.function if callee.is_native else None
        if native is None:
            callee.check(self.given)
        preparer = Preparer(backend, self.signature, native=callee.is_native, precision=self.precision)
        settled = preparer.constants(self.given if native else self.signature.with_defaults(self.given))
        sources = [leaf for leaf in leaves(list(settled.values())) if type(leaf) is Input]
        written = {f"input.{each.name}": each for each in sources if each.parameter in operation.mutates}
        # A framework's op that updates a parameter, as embedding does its table, takes care of that itself.
        copied = (
            [] if native and not (operation.returns_mutated or operation.program) else list(written.values())
        )
        constants: dict[str, Value] = {}

        def function(*tensors: Any) -> dict[str, Any]:
            made = dict(zip(sources, tensors, strict=True))
            for each in copied:  # A leaf that wants a gradient may not be written to.
                made[each] = backend.writable(made[each])
            values = preparer.tensors(settled, made)
            if native is None:
                result = callee.call_mapped(values)
                if operation.vocabulary == "torch" and operation.returns_mutated:  # It keeps its dtype there.
                    result = self._in_dtypes_of(settled[operation.mutates[0]], result)
            else:
                args, kwargs = self.signature.unbind(values, self.args, self.kwargs)
                result = native(*args, **kwargs)
            flat: dict[str, Any] = {}
            if operation.returns_mutated and (native or result is None):
                result = values[operation.mutates[0]]
            elif backend.has_mutable_tensors and not (
                operation.returns_mutated and result is values[operation.mutates[0]]
            ):
                flat.update({name: made[each] for name, each in written.items()})
            flatten("out", result, backend, flat)
            constants.update({name: item for name, item in flat.items() if type(item) is Value})
            return {name: item for name, item in flat.items() if type(item) is not Value}

        return Prepared(function, sources, constants, written)

    def _in_dtypes_of(self, written: Input | Sequence[Input], result: Any) -> Any:
        if not isinstance(written, Input):
            return [self._in_dtypes_of(*pair) for pair in zip(written, result, strict=True)]
        is_kept = self.backend.dtype_of(result) is written.dtype
        return result if is_kept else self.backend.cast(result, written.dtype)

    def cotangent(self, name: str, output: Value) -> np.ndarray:
        return self._cotangents.stored(name, output)

    def differentiable(self, outputs: dict[str, Value]) -> dict[str, Value]:
        constant = self.callee.operation.constant_outputs
        return {
            name: output
            for name, output in outputs.items()
            if output.dtype.inexact and output.dtype.itemsize > 1
            if name not in constant
        }

    def _differentiate(
        self,
        results: Results,
        outputs: dict[str, Value],
        wanted: list[Input],
        pullback: Pullback,
        view: View | None,
    ) -> None:
        outputs = self.differentiable(outputs)
        streamed = self._streamed_cotangents(outputs) if self.loader and view is None else {}
        weights = {
            name: start_of(streamed[name], output.dtype) if name in streamed else self.cotangent(name, output)
            for name, output in sorted(outputs.items())
        }
        results.cotangent_digest = digest(each.reshape(-1)[:SAMPLED] for each in weights.values())
        if view is not None:
            drawn = {
                name: Value(w, outputs[name].dtype, w.shape, outputs[name].dtype)
                for name, w in weights.items()
            }
            view.weights = {name: value.values(self.backend) for name, value in drawn.items()}
            chosen = view.cotangents(dict(view.weights))
            weights = {
                name: encode(np.array(chosen[name], order="C"), outputs[name].dtype) for name in chosen
            }
        if not weights:
            return
        if change := self.change_cotangent:
            weights = {name: change(name, each, outputs[name].dtype) for name, each in weights.items()}
        try:
            tensors = {
                name: self.loader.tensor(streamed[name], outputs[name].dtype, outputs[name].shape)
                if self.loader and name in streamed
                else self.cotangent_tensor(stored, outputs[name].dtype)
                for name, stored in weights.items()
            }
            BOARD.begin(Activity.BACKWARD)
            gradients = pullback(tensors)
        except Exception as error:
            results.failure = self.failure(error, Stage.BACKWARD)
            return
        finally:
            BOARD.begin(Activity.EXAMINING)
        found = {}
        for each, gradient in zip(wanted, gradients, strict=True):
            if gradient is None or (gradient := self.backend.dense(gradient)) is None:
                zeros = np.zeros(each.shape, storage_of(each.dtype))
                found[each.gradient_name] = Value(zeros, each.dtype, zeros.shape, each.dtype, Compare.ABSENT)
            else:
                found[each.gradient_name] = value = Value.of_tensor(gradient, self.backend)
                value.is_misshapen = value.shape != each.shape
        if view is not None:
            to_catalog = {each.name: each.catalog_name for each in wanted}
            as_written = {each.catalog_name: each.name for each in wanted}
            found = {renamed_gradient(n, to_catalog): v for n, v in found.items()}
            found = through_view(view.gradients, found, self.inputs, self.backend)
            found = {renamed_gradient(name, as_written): value for name, value in found.items()}
        for value in found.values():
            value.kind = TensorKind.GRADIENT
        results.values |= found

    def _streamed_cotangents(self, outputs: dict[str, Value]) -> dict[str, Source]:
        if self.change_cotangent or self.cotangent_tensor != self.backend.tensor:
            return {}
        sources = {name: self._cotangents.source(name, output) for name, output in outputs.items()}
        return {name: source for name, source in sources.items() if source}

    def view_of(self, outputs: dict[str, Value]) -> View | None:
        if not self.callee.view:
            return None
        widens = getattr(self.callee.view, "widens_inputs", True)

        def as_array(leaf: Any) -> Any:
            if type(leaf) is not Input:
                return leaf
            return leaf.values if widens else decode(leaf.stored, leaf.dtype)

        arguments = {
            name: map_leaves(as_array, value)
            for name, value in self.signature.with_defaults(self.given).items()
        }
        raw = {name: value.values(self.backend) for name, value in outputs.items() if value.has_data}
        view = self.callee.view(arguments, raw, **self.callee.operation.view_options)
        return view if view.applies() else None

    def failure(self, error: Exception, stage: Stage) -> Failure:
        return failure_of(error, stage, self.backend)

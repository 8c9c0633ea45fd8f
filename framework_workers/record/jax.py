"""Records JAX's primitives, from each program that `jax.jit` runs. Every eager call is such a program too.

A traced function has no values, and reading them inside the program would change what XLA fuses, and so its results.
A program is therefore interpreted once on the side, with the real arguments. Then it runs as it would have.
"""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax._src import core, pjit, source_info_util

from framework_workers.backends.jax import quick_compiler_options
from framework_workers.record.jax_calls import call_of
from framework_workers.record.journal import Journal, Options
from framework_workers.record.recorder import Outline, Recorder, Text, Unwritable

_COMPUTES_NOTHING = frozenset(
    {"stop_gradient", "device_put", "sharding_constraint", "name", "optimization_barrier", "empty", "reshard"}
    | {"copy", "stage", "random_wrap", "random_unwrap"}
)
_CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "remat2": "jaxpr",
    "checkpoint": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
"""The primitives that only run another program, and the parameter that holds it."""


@dataclass(frozen=True, slots=True)
class _Literal:
    value: np.ndarray


class _Reader:
    folder = os.path.dirname(jax.__file__) + os.sep

    def outline(self, value: Any) -> Outline | Text | None:
        if type(value) is _Literal:
            return Outline(value.value.dtype.name, value.value.shape, is_constant=True)
        if not isinstance(value, jax.Array):
            return None
        if jax.dtypes.issubdtype(value.dtype, jax.dtypes.extended):
            raise Unwritable("a random key")
        return Outline(value.dtype.name, value.shape)

    def sample(self, tensor: Any, index: tuple[slice, ...]) -> np.ndarray:
        sample = np.asarray(np.asarray(tensor.value if type(tensor) is _Literal else tensor)[index])
        return sample.astype(np.float32) if sample.dtype.name.startswith(("bfloat", "float8")) else sample


class _Interpreter:
    """Goes through one program. A loop's body is run once, and what has effects is not run at all."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.counts: Counter[int] = Counter()
        """How often one run of the program makes each entry's call."""

    def run(self, program: Any, arguments: Sequence[Any], times: int, *, returns: bool = True) -> list[Any]:
        """Unless it `returns` its results, those that no step reads are not computed."""
        jaxpr = getattr(program, "jaxpr", program)
        values = {
            name: _as_data(name, value)
            for name, value in zip(jaxpr.constvars, getattr(program, "consts", ()), strict=True)
        }
        values.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Any:
            return np.asarray(atom.val, atom.aval.dtype) if isinstance(atom, core.Literal) else values[atom]

        last_uses = core.last_used(jaxpr)
        read_later = {id(atom) for equation in jaxpr.eqns for atom in equation.invars}
        for equation in jaxpr.eqns:
            is_needed = returns or any(id(each) in read_later for each in equation.outvars)
            results = self._step(equation, list(map(read, equation.invars)), times, is_needed)
            if is_needed:
                values.update(zip(equation.outvars, results, strict=True))
            core.clean_up_dead_vars(equation, values, last_uses)
        return list(map(read, jaxpr.outvars)) if returns else []

    def _step(self, equation: Any, operands: list[Any], times: int, is_needed: bool) -> Sequence[Any]:
        name, params = equation.primitive.name, equation.params
        if name in _CALLS:
            return self.run(params[_CALLS[name]], operands, times, returns=is_needed)
        if name == "cond":
            return self.run(params["branches"][int(operands[0])], operands[1:], times)
        if name == "while":
            return self.run(params["body_jaxpr"], operands[params["cond_nconsts"] :], times)
        if name == "scan" and params["length"]:
            return self._scan(params, operands, times)
        if name not in _COMPUTES_NOTHING:
            self.counts[self._note(equation, operands, times)] += times
        if not is_needed:
            return []
        if _has_effects(equation):
            return [jax.numpy.zeros(each.aval.shape, each.aval.dtype) for each in equation.outvars]
        with equation.ctx.manager:
            results = _compiled(equation.primitive, tuple(params.items()))(*operands)
        return results if equation.primitive.multiple_results else [results]

    def _scan(self, params: dict[str, Any], operands: list[Any], times: int) -> list[Any]:
        whole, length = params["num_consts"] + params["num_carry"], params["length"]
        first = [each[-1 if params["reverse"] else 0] for each in operands[whole:]]
        results = self.run(params["jaxpr"], [*operands[:whole], *first], times * length)
        carried, stacked = results[: params["num_carry"]], results[params["num_carry"] :]
        return [*carried, *(jax.lax.broadcast(each, (length,)) for each in stacked)]

    def _note(self, equation: Any, operands: list[Any], times: int) -> int:
        given = tuple(_Literal(each) if type(each) is np.ndarray else each for each in operands)
        try:
            call = call_of(equation.primitive.name, given, equation.params)
        except Unwritable as why:
            return self._recorder.leave_out(equation.primitive.name, str(why), times)
        if frame := source_info_util.user_frame(equation.source_info.traceback):
            call.place = f"{os.path.basename(frame.file_name)}:{frame.start_line}"
        return self._recorder.note(call, times)


def _as_data(variable: Any, value: Any) -> Any:
    """While a program is interpreted, only its literals are numpy's arrays."""
    return value if isinstance(value, jax.Array) else jax.device_put(np.asarray(value, variable.aval.dtype))


@functools.lru_cache(maxsize=1024)
def _compiled(primitive: Any, params: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    """Compiling takes most of the recorder's time. This shares no executable with the script's eager calls."""
    bind_params = primitive.get_bind_params(dict(params))
    return jax.jit(
        lambda *operands: primitive.bind(*operands, **bind_params), compiler_options=quick_compiler_options()
    )


def _has_effects(equation: Any) -> bool:
    """A pure callback declares none, but it is the script's own code."""
    inner = (each for jaxpr in core.jaxprs_in_params(equation.params) for each in jaxpr.eqns)
    return bool(equation.effects) or "callback" in equation.primitive.name or any(map(_has_effects, inner))


class _Thread(threading.local):
    is_interpreting = False


def hook(journal: Journal, options: Options) -> None:
    recorder, thread = Recorder(journal, options, _Reader()), _Thread()
    seen: weakref.WeakKeyDictionary[Any, Counter[int]] = weakref.WeakKeyDictionary()
    run_program, run_compiled = pjit._pjit_call_impl_python, jax.stages.Compiled.__call__

    def interpret(program: Any, arguments: Sequence[Any], name: str) -> Counter[int]:
        interpreter, thread.is_interpreting = _Interpreter(recorder), True
        try:
            with jax.transfer_guard("allow"), jax.debug_nans(False), jax.debug_infs(False):
                data = list(map(_as_data, program.jaxpr.invars, arguments))
                interpreter.run(program, data, times=1, returns=False)
        except Exception as error:
            journal.warn(f"the program {name} was recorded only in part: {error!r:.200}")
        finally:
            thread.is_interpreting = False
        return interpreter.counts

    def recorded(*arguments: Any, jaxpr: Any, **params: Any) -> Any:
        if thread.is_interpreting:
            pass
        elif jaxpr in seen:
            for number, times in seen[jaxpr].items():
                recorder.count(number, times)
        else:
            seen[jaxpr] = interpret(jaxpr, arguments, params["name"])
        return run_program(*arguments, jaxpr=jaxpr, **params)

    def unrecorded(compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
        journal.warn("what the script compiled ahead of time, with .lower().compile(), was not recorded")
        return run_compiled(compiled, *args, **kwargs)

    jax.stages.Compiled.__call__ = unrecorded
    pjit._pjit_call_impl_python = recorded
    pjit._get_fastpath_data = lambda *_, **__: None  # With that data, later runs would stay inside C++.

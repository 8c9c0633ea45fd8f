"""Records Paddle, which has no hook for it, by putting a wrapper in the place of each public tensor operation."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import paddle

from framework_workers.record.journal import Journal, Options
from framework_workers.record.recorder import Call, Outline, Recorder, Text, Unwritable

_COMPUTES_NOTHING = re.compile(
    r"__(len|bool|int|float|complex|index|nonzero)__|is_.*|(new_)?empty(_like)?|(to|as)_tensor|asarray|detach_?"
    r"|dim|ndimension|numel|rank|shape|stride|get_strides|element_size|item|tolist|set_value|requires_grad_"
    r"|broadcast_shapes?|cpu"
)
"""Reads of metadata, allocation, and moves between Python and tensors."""
_OVERWRITES = re.compile(r"(fill|zero|normal|uniform|bernoulli|random|exponential)_|\w+_like|new_\w+")
"""These do not read their first tensor."""
_DROPPED = frozenset({"name", "device", "place", "blocking", "pin_memory"})
"""Keywords that do not decide the result, or that the target decides."""


class _Reader:
    folder = os.path.dirname(paddle.__file__) + os.sep

    def outline(self, value: Any) -> Outline | Text | None:
        if not isinstance(value, paddle.Tensor):
            is_dtype = isinstance(value, (paddle.dtype, paddle.core.VarDesc.VarType))
            return Text(_dtype_name(value)) if is_dtype else None
        if not value.is_dense() or not (value._is_initialized() or 0 in value.shape):
            raise Unwritable("a sparse, distributed or uninitialized tensor")
        dtype = _dtype_name(value.dtype)
        need_grad = (
            not value.stop_gradient and paddle.is_grad_enabled() and ("float" in dtype or "complex" in dtype)
        )
        return Outline(
            dtype, tuple(value.shape), need_grad, None if value.is_contiguous() else tuple(value.strides)
        )

    def sample(self, tensor: Any, index: tuple[slice, ...]) -> np.ndarray:
        sample = tensor.detach()
        if any(each.step > 1 for each in index):
            sample = sample[index]
        is_bits = _dtype_name(sample.dtype).startswith(("bfloat16", "float8"))
        return (sample.astype("float32") if is_bits else sample).numpy()


def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("paddle.")


class _Thread(threading.local):
    is_in_a_call = False
    """Operations call each other, and only the outermost is the script's."""


class _Wrappers:
    def __init__(self, journal: Journal, recorder: Recorder) -> None:
        self._journal, self._recorder, self._thread = journal, recorder, _Thread()
        self._amp = paddle.core._get_amp_attrs()

    def wrap(self, function: Callable[..., Any], describe: Callable[..., Call]) -> Callable[..., Any]:
        thread = self._thread

        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            if thread.is_in_a_call:
                return function(*args, **kwargs)
            if not paddle.in_dynamic_mode():
                self._journal.warn("static graphs, such as those of paddle.jit.to_static, were not recorded")
                return function(*args, **kwargs)
            thread.is_in_a_call = True
            try:
                self._warn_of_mixed_precision()
                return self._recorder.run(describe(args, kwargs), function, args, kwargs)
            finally:
                thread.is_in_a_call = False

        return recorded

    def count(self, function: Callable[..., Any], op: str) -> Callable[..., Any]:
        """For a kernel that the script reaches through no public operation, as an optimizer does."""

        @functools.wraps(function)
        def counted(*args: Any, **kwargs: Any) -> Any:
            if not self._thread.is_in_a_call and paddle.in_dynamic_mode():
                self._recorder.leave_out(op, "a name that no case may call")
            return function(*args, **kwargs)

        return counted

    def _warn_of_mixed_precision(self) -> None:
        if self._amp._amp_level != paddle.core.AmpLevel.O0:
            self._journal.warn("the script uses paddle.amp, so run the file on targets that have amp=DTYPE")


def _call(op: str, overwrites: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    kept = {name: value for name, value in kwargs.items() if name not in _DROPPED}
    return Call(op, args, kept, overwritten=args[0] if overwrites and args else kwargs.get("out"))


def _convolution(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """The layers Conv2D and Conv3D skip the public function, and call the private one that it calls."""
    kept = {
        name: kwargs[name]
        for name in ("bias", "stride", "padding", "dilation", "groups", "data_format")
        if name in kwargs
    }
    if kwargs.get("padding_algorithm") in ("SAME", "VALID"):
        kept["padding"] = kwargs["padding_algorithm"]
    return Call("nn.conv3d" if kwargs.get("op_type") == "conv3d" else "nn.conv2d", args[:2], kept)


def _function_of(op: str) -> Any:
    """None where this build has no function of that name. An op's name says `nn` for `nn.functional`."""
    *path, name = op.split(".")
    owner = functools.reduce(
        lambda found, part: getattr(found, part, None), path + ["functional"] * (path[-1:] == ["nn"]), paddle
    )
    function = getattr(owner, name, None)
    return function if inspect.isroutine(function) else None


def hook(journal: Journal, options: Options) -> None:
    wrappers = _Wrappers(journal, Recorder(journal, options, _Reader()))
    functions = {op: function for op in options.paddle_operations if (function := _function_of(op))}
    replacements = {}
    # Of a function's several names, the last in this order stays: its own, and rather not as a method.
    for op in sorted(
        functions, key=lambda op: (op.endswith(functions[op].__name__), "Tensor." not in op, -len(op))
    ):
        function, name = functions[op], op.rpartition(".")[2]
        if not _COMPUTES_NOTHING.fullmatch(name):
            describe = functools.partial(_call, op, bool(_OVERWRITES.fullmatch(name)))
            replacements[id(function)] = wrappers.wrap(function, describe)
    if convolve := getattr(paddle.nn.functional.conv, "_conv_nd", None):
        replacements[id(convolve)] = wrappers.wrap(convolve, _convolution)
    for name in paddle._C_ops.__all__:
        if inspect.isbuiltin(kernel := getattr(paddle._C_ops, name)) and not _COMPUTES_NOTHING.fullmatch(
            name
        ):
            setattr(paddle._C_ops, name, wrappers.count(kernel, f"_C_ops.{name}"))
    # Everywhere, since layers import functions by name, and pickle finds a function in its module.
    modules = [
        each
        for name, each in list(sys.modules.items())
        if re.match(r"paddle($|\.(?!_|base\.(?!dygraph)|jit))", name)
    ]
    for owner in (paddle.Tensor, *modules):
        for name, value in list(vars(owner).items()):
            if id(value) in replacements:
                setattr(owner, name, replacements[id(value)])

"""Records torch through one of its two kinds of mode: for the functions that a script calls, or for ATen's."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from framework_workers.backends import Refused
from framework_workers.backends.torch import native
from framework_workers.record.journal import Journal, Options
from framework_workers.record.recorder import Call, Outline, Recorder, Text, Unwritable

_COMPUTES_NOTHING = re.compile(
    r"__(get|set|delete|len|bool|int|float|index|repr|format|hash|array|dir|iter|deepcopy|reduce_ex|setstate)__"
    r"|(sym_)?(size|dim|ndimension|numel|nelement|stride|storage_offset|element_size|data_ptr|get_device)"
    r"|_?(is|has)_.*|item|tolist|numpy|_local_scalar_dense|result_type|promote_types|can_cast|device"
    r"|(new_)?empty(_like|_strided|_permuted)?|tensor|as_tensor|asarray|new_tensor|lift_fresh|detach_?|alias"
    r"|requires_grad_|retain_grad|register_.*hook|_?set_.*|(untyped_|_typed_)?storage|backward|grad|_parse_to"
    r"|_has_compatible_shallow_copy_type|_record_function.*|cpu|cuda|pin_memory|share_memory_|record_stream"
)
"""Reads of metadata, allocation, autograd's bookkeeping, and moves between Python, the host and devices."""
_OVERWRITES = re.compile(r"(copy|fill|zero|normal|uniform|bernoulli|random|exponential)_|\w+_like|new_\w+")
"""These do not read their first tensor."""
_AUTOCAST = re.compile(
    r"conv(_transpose)?[123]d|linear|(add|badd|addb|b)?mm|_*r?matmul_*|(add)?mv|einsum|prelu|scaled_dot_product_attention"
)
"""Under autocast, these get their float tensors in its dtype."""
_PLACEMENT = frozenset({"device", "pin_memory", "non_blocking", "generator"})
"""Keywords that are dropped, since the target decides where a case runs, and the seed what it draws."""
_ALIGNMENT = 16
"""Of an offset, only the remainder by so many elements is kept. It decides which vector kernel can be used."""
_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)


class _Reader:
    folder = os.path.dirname(torch.__file__) + os.sep

    def outline(self, value: Any) -> Outline | Text | None:
        if not isinstance(value, torch.Tensor):
            if isinstance(value, torch.device):
                raise Unwritable("a device as a positional argument")
            return Text(str(value)) if isinstance(value, (torch.dtype, torch.memory_format)) else None
        if (
            type(value) not in _PLAIN_TENSORS
            and type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        ):
            raise Unwritable(f"a {type(value).__name__}")
        if value.is_nested or value.layout is not torch.strided:
            raise Unwritable("a sparse or nested tensor")
        return Outline(
            _dtype_name(value.dtype),
            tuple(value.shape),
            value.requires_grad and torch.is_grad_enabled(),
            None if value.is_contiguous() else value.stride(),
            value.storage_offset() % _ALIGNMENT,
        )

    def sample(self, tensor: Any, index: tuple[slice, ...]) -> np.ndarray | None:
        if tensor.is_meta or (tensor.is_cuda and torch.cuda.is_current_stream_capturing()):
            return None
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
            sample = _without_transforms(tensor).detach()[index].cpu()
            if sample.is_floating_point() and sample.element_size() < 4:
                sample = sample.float()
            return sample.numpy(force=True)


def _without_transforms(tensor: Any) -> Any:
    """Inside `torch.func.grad` or `vmap`, a tensor wraps the one with the values. Of a batch, this is the first."""
    functorch = torch._C._functorch
    if not functorch.is_functorch_wrapped_tensor(tensor):
        return tensor
    inner = _without_transforms(functorch.get_unwrapped(tensor))
    return inner.select(functorch.maybe_get_bdim(tensor), 0) if functorch.is_batchedtensor(tensor) else inner


@functools.cache
def _public_names() -> dict[Any, str]:
    """Of a function with several names, the one that it calls itself by, and among those the longest."""
    ranked = sorted(
        native.operations().items(),
        key=lambda pair: (pair[0].rpartition(".")[2] == getattr(pair[1], "__name__", ""), len(pair[0])),
    )
    return {function: name for name, function in ranked}


@dataclass(frozen=True, slots=True)
class _Op:
    name: str
    is_public: bool
    """Whether a case may call it by that name."""
    computes: bool
    overwrites: bool
    is_autocast: bool
    is_opened: bool
    """Whether it is Python code whose own calls are recorded in its place, as `torch.nn.init.normal_` is."""


@functools.lru_cache(maxsize=4096)
def _op_of(function: Any) -> _Op:
    is_operator = isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket))
    own = str(function).split(".")[1] if is_operator else getattr(function, "__name__", "")
    name = f"torch.ops.{function}" if is_operator else _public_names().get(function, "")
    if function is torch.Tensor.type:
        name = "torch.Tensor.to"
    elif not name and inspect.isbuiltin(function):
        name = f"torch.ops.aten.{own}"  # Such as `torch._foreach_add_`.
    is_public = bool(name) and _is_allowed(name)
    computes = not _COMPUTES_NOTHING.fullmatch(own)
    is_composite = not is_public or own == "multi_head_attention_forward"
    can_open = inspect.isfunction(function) and hasattr(torch.overrides, "redispatch_function")
    return _Op(
        name or own,
        is_public,
        computes,
        overwrites=bool(_OVERWRITES.fullmatch(own)),
        is_autocast=bool(_AUTOCAST.fullmatch(own)),
        is_opened=computes and is_composite and can_open,
    )


def _is_allowed(name: str) -> bool:
    """Whether a repo's own operator is, depends on the configuration with which the file is run."""
    if not name.startswith("torch.ops.aten."):
        return not name.startswith(("torch.ops.prim.", "torch.ops.profiler.")) and "c10d" not in name
    try:
        native.operator(name, {})
    except Refused:
        return False
    return True


def _run(
    recorder: Recorder, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    op = _op_of(function)
    call = _as_case(op, args, kwargs) if op.computes else None
    if call is None:
        return function(*args, **kwargs)
    if not op.is_public:
        recorder.leave_out(op.name, "a name that no case may call")
        return function(*args, **kwargs)
    return recorder.run(call, function, args, kwargs)


def _as_case(op: _Op, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    """Without what ties the call to this run. None if it turns out to compute nothing."""
    first = args[0] if args and isinstance(args[0], torch.Tensor) else None
    if first is not None and first.is_meta:
        return None
    if kwargs:
        kwargs = {name: value for name, value in kwargs.items() if _is_kept(name, value)}
    if "output_size" in kwargs and "repeat_interleave" in op.name:
        del kwargs["output_size"]  # A hint, which generated repeats would not add up to.
    if op.name == "torch.Tensor.to":
        dtypes = list(filter(None, map(_dtype_in, (*args, *kwargs.values()))))
        kwargs = {name: kwargs[name] for name in ("copy", "memory_format") if kwargs.get(name)}
        if dtypes[0] is dtypes[-1] and not kwargs:
            return None
        args = (first, dtypes[-1])
    call = Call(op.name, args, kwargs, overwritten=first if op.overwrites else kwargs.get("out"))
    if op.is_autocast:
        device = "cuda" if _is_autocast("cuda") else "cpu"
        call.float_dtype = _dtype_name(torch.get_autocast_dtype(device)) if _is_autocast(device) else None
    return call


def _dtype_in(argument: Any) -> Any:
    """Of an argument of `to` or `type`: a dtype, a tensor, a class such as `torch.FloatTensor`, or its name."""
    if isinstance(argument, str):
        argument = vars(torch).get(argument.rpartition(".")[2])
    dtype = getattr(argument, "dtype", argument)
    return dtype if isinstance(dtype, torch.dtype) else None


def _is_kept(keyword: str, value: Any) -> bool:
    is_default = value is torch.strided or value is torch.preserve_format
    return not (is_default or keyword in _PLACEMENT or keyword.startswith("_"))


def _is_autocast(device: str) -> bool:
    return hasattr(torch, "get_autocast_dtype") and torch.is_autocast_enabled(device)


def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


class _FunctionMode(TorchFunctionMode):
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling() or torch.jit.is_tracing():
            return function(*args, **kwargs)
        if _op_of(function).is_opened:
            with self:
                return torch.overrides.redispatch_function(function, types, args, kwargs)
        return _run(self._recorder, function, args, kwargs)


class _AtenMode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Otherwise `torch.compile` would give up, and run the script's functions eagerly."""
        return True

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunction():
            return _run(self._recorder, function, args, kwargs or {})


def _keep_fast_paths() -> None:
    """In inference, torch's transformer modules take a fused path, with other results, unless they see a mode."""
    original = torch.overrides.has_torch_function

    def has_torch_function(arguments: Any) -> bool:
        is_a_module_asking = sys._getframe(1).f_globals.get("__name__", "").startswith("torch.nn.modules.")
        if is_a_module_asking and list(map(type, torch.overrides._get_current_function_mode_stack())) == [
            _FunctionMode
        ]:
            with torch.overrides._pop_mode_temporarily():
                return original(arguments)
        return original(arguments)

    torch.jit._builtins._register_builtin(has_torch_function, "aten::has_torch_function")
    torch.overrides.has_torch_function = has_torch_function


def _warn_of_compiling(journal: Journal) -> None:
    """No mode sees the calls inside a compiled graph."""
    if (dynamo := sys.modules.get("torch._dynamo.utils")) and dynamo.counters["stats"]["unique_graphs"]:
        journal.warn("what torch.compile compiled was not recorded; TORCHDYNAMO_DISABLE=1 turns it off")


def hook(journal: Journal, options: Options) -> None:
    recorder = Recorder(journal, options, _Reader())
    mode = _AtenMode if options.level == "aten" else _FunctionMode
    _op_of(
        torch.ops.aten.add.default
    )  # If this torch is too different, that shows now, and not in the script.
    if mode is _FunctionMode:
        _keep_fast_paths()

    def enter_in_new_thread(*_: Any) -> None:
        sys.setprofile(None)
        mode(recorder).__enter__()

    atexit.register(_warn_of_compiling, journal)
    mode(recorder).__enter__()
    threading.setprofile(enter_in_new_thread)  # A mode holds in one thread only.

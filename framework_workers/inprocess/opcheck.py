"""Has torch's own `opcheck` test each `torch.library` op that a kernel calls, on the arguments that it gets."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from framework_workers.inprocess import Opchecked
from framework_workers.spec.nests import leaves

_TESTS = {"test_schema": "its schema", "test_faketensor": "its fake kernel"}
"""Its other tests are of values and gradients, which are for the judge."""
_TORCHS_OWN = ("aten", "prim", "prims", "profiler", "quantized", "c10d", "_c10d_functional")
_CANNOT_TEST = ("no fake impl registered", "not implemented for")
"""How torch tells of an op without a fake kernel, and of a dtype that the test itself cannot compare."""


def opcheck_calls(run: Callable[[], object]) -> Opchecked | None:
    # Compiled code would hide its calls, and be compiled again for the mode.
    may_compile = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    stance = torch.compiler.set_stance("force_eager") if may_compile else contextlib.nullcontext()
    with stance, _Opchecking() as mode:
        run()
    return Opchecked(tuple(mode.broken), tuple(mode.untested)) if mode.seen else None


class _Opchecking(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[tuple[Any, ...]] = set()
        self.broken: list[str] = []
        self.untested: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_op = isinstance(func, (torch._ops.OpOverload, torch._ops.OpOverloadPacket))
        if is_op and str(func).partition(".")[0] not in _TORCHS_OWN:
            tensors = filter(torch.is_tensor, leaves([*args, *kwargs.values()]))
            call = (func, *((each.dtype, each.shape, each.stride()) for each in tensors))
            if call not in self.seen:
                self.seen.add(call)
                self._test(func, args, kwargs)
        return func(*args, **kwargs)

    def _test(self, op: Any, args: Any, kwargs: dict[str, Any]) -> None:
        try:
            found = torch.library.opcheck(op, args, kwargs, test_utils=tuple(_TESTS), raise_exception=False)
        except Exception as error:  # As for an op with several overloads, none of which the call names.
            self.untested.append(f"{op}: {error}")
            return
        for test, error in found.items():
            if not isinstance(error, Exception):
                continue
            message = " ".join(str(error).split())
            if any(words in message for words in _CANNOT_TEST):
                self.untested.append(f"{op} is not held to {_TESTS[test]}: {message}")
            else:
                self.broken.append(f"{op} does not keep to {_TESTS[test]}: {message}")

"""`torch.compile`, as one graph where that is possible."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable
from typing import Any

import torch


class Compiler:
    def __init__(self, settings: dict[str, Any], ran_eagerly: Callable[[str], None]) -> None:
        """`ran_eagerly` is told why, whenever a part of a function does."""
        self._options = {
            "backend": settings.get("compiler") or "inductor",
            "dynamic": bool(settings.get("dynamic")),
        }
        if self._options["backend"] not in (known := torch.compiler.list_backends(exclude_tags=())):
            raise SystemExit(f"torch has no compiler {self._options['backend']!r}; it has {', '.join(known)}")
        self._ran_eagerly = ran_eagerly
        self._last: tuple[Any, Callable[..., Any]] | None = None
        self._tell = settings["compiling"]

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A probe runs one function many times, so the last one is kept."""
        if self._last is None or self._last[0] is not function:
            self._last = function, self._compile(function)
        return self._last[1]

    def _reset(self) -> None:
        """Past its limit of recompilations, Dynamo would quietly run the code eagerly."""
        torch.compiler.reset()
        # Only a private hook tells when compiling begins and ends. Without it, that counts toward the timeout.
        with contextlib.suppress(ImportError, AttributeError):
            dynamo = importlib.import_module("torch._dynamo")
            dynamo.callback_handler.clear()
            dynamo.on_compile_start(lambda *_: self._tell(True))
            dynamo.on_compile_end(lambda *_: self._tell(False))

    def _compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self._reset()
        kernel, has_run = torch.compile(function, fullgraph=True, **self._options), False

        def run(*tensors: Any) -> Any:
            nonlocal kernel, has_run
            try:
                return kernel(*tensors)
            except Exception as error:
                # An error of the running code may come after it has changed an input, so that is final.
                if has_run or not type(error).__module__.startswith("torch._dynamo"):
                    raise
                why = str(error).strip().partition("\n")[0][:200]
            finally:
                has_run = True
            self._reset()
            kernel = torch.compile(function, **self._options)
            results = kernel(*tensors)
            self._ran_eagerly(why)
            return results

        return run

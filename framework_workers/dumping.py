"""Writes what a torch or Paddle model's modules compute, for `tensorspec compare`.

It runs in the user's own process, and imports no framework: the model's own methods are all that it needs.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import struct
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.execute.finished import stored
from framework_workers.execute.metrics import Stored
from framework_workers.spec import TensorspecError

_IN_SAFETENSORS = {"bfloat16": "BF16", "float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2"}
"""A `.npy` file cannot name these dtypes."""
_WRAPPER = re.compile(r"(^|\.)_orig_mod\b")
"""What `torch.compile` adds to the names of the modules that it wraps."""
_RANK_VARIABLES = ("RANK", "PADDLE_TRAINER_ID")


@contextlib.contextmanager
def dump(
    model: Any,
    folder: str | os.PathLike[str],
    *,
    modules: str = ".*",
    gradients: bool = False,
    rank: int | None = None,
) -> Generator[Callable[[str, Any], None]]:
    """Within the block, write the model's inputs and each module's outputs into `folder`, a file for each tensor.

    `modules` is a pattern for the whole name of the modules to dump. With `gradients`, a backward pass within the
    block adds those of their outputs and parameters. `rank` defaults to what the launcher has set, or else to 0.
    The block gets a function `save(name, value)` for any other tensor, such as the loss.
    """
    chosen = _chosen_modules(model, modules)
    if rank is None:
        rank = int(next(filter(None, map(os.environ.get, _RANK_VARIABLES)), 0))
    writer = _Writer(Path(folder), rank)
    if "torch._dynamo" in sys.modules and hasattr(model, "named_modules"):
        sys.modules["torch"].compiler.reset()  # What torch has already compiled would ignore new hooks.
    with contextlib.ExitStack() as removals:
        hooks = _Hooks(writer, removals, gradients)
        hooks.watch_calls(model)
        for name, module in chosen:
            hooks.watch_module(name, module)
        yield writer.save
    if not writer.count:
        raise TensorspecError(f"nothing was dumped into {folder}: call the model itself within the block")
    if gradients and not hooks.saw_gradient:
        raise TensorspecError(f"no gradient was dumped into {folder}: call backward() within the block")


def _chosen_modules(model: Any, pattern: str) -> list[tuple[str, Any]]:
    """The model itself, which has no name, is always among them."""
    if hasattr(model, "named_sublayers"):
        everything = model.named_sublayers(include_self=True)
    elif hasattr(model, "named_modules"):
        everything = model.named_modules()
    else:
        raise TensorspecError(f"dump takes a torch Module or a Paddle Layer, not a {type(model).__name__}")
    # A compiled module and the one that it wraps get one name, and the wrapper, which comes first, stands for both.
    by_name: dict[str, Any] = {}
    for name, module in everything:
        by_name.setdefault(_WRAPPER.sub("", name).lstrip("."), module)
    try:
        chosen = [
            (name, module) for name, module in by_name.items() if not name or re.fullmatch(pattern, name)
        ]
    except re.error as error:
        raise TensorspecError(f"modules={pattern!r} is not a regular expression: {error}") from None
    if len(chosen) == 1 and len(by_name) > 1:
        raise TensorspecError(
            f"modules={pattern!r} matches the whole of no name, such as {list(by_name)[-1]!r}"
        )
    return chosen


class _Writer:
    """Names the files as sglang's dumper does."""

    def __init__(self, folder: Path, rank: int) -> None:
        self._folder, self._rank = folder, rank
        self._lock = threading.Lock()  # torch runs the backward pass of each device in a thread.
        self.step = self.count = 0
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob(f"*___rank={rank}___*")):
            raise TensorspecError(
                f"{folder} already holds a dump of rank {rank}; delete it, or give another folder"
            )

    def save(self, name: str, value: Any) -> None:
        """A tensor, an array or a number, or all the tensors in dicts, lists and tuples."""
        found = [(name, value)] if isinstance(value, (int, float, complex)) else list(_tensors(name, value))
        if not found:
            raise TensorspecError(f"cannot dump {name}: there is no tensor in a {type(value).__name__}")
        for each in found:
            self.write(*each)

    def write(self, name: str, tensor: Any) -> None:
        try:
            copy = stored(tensor)
        except TensorspecError as error:
            raise TensorspecError(
                f"cannot dump {name}: {error}; leave its module out with modules="
            ) from None
        with self._lock:
            index, self.count = self.count, self.count + 1
        name = name.replace("/", "%2F").replace("=", "%3D")
        stem = f"step={self.step}___rank={self._rank}___dump_index={index}___name={name}"
        if copy.dtype.name in _IN_SAFETENSORS:
            _write_safetensors(self._folder / f"{stem}.safetensors", copy)
        else:
            np.save(self._folder / f"{stem}.npy", copy.array)


def _write_safetensors(path: Path, tensor: Stored) -> None:
    array = tensor.array
    entry = {
        "dtype": _IN_SAFETENSORS[tensor.dtype.name],
        "shape": array.shape,
        "data_offsets": [0, array.nbytes],
    }
    header = json.dumps({"value": entry}).encode()
    header += b" " * (-len(header) % 8)  # So that the elements are aligned.
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        array.tofile(file)


class _Hooks:
    def __init__(self, writer: _Writer, removals: contextlib.ExitStack, gradients: bool) -> None:
        self._writer, self._removals, self._gradients = writer, removals, gradients
        self._calls = 0
        self._watched_parameters: set[int] = set()
        self.saw_gradient = False

    def watch_calls(self, model: Any) -> None:
        hook = _uncompiled(self._before_call)
        self._removals.callback(model.register_forward_pre_hook(hook, with_kwargs=True).remove)

    def watch_module(self, name: str, module: Any) -> None:
        register = getattr(module, "register_forward_post_hook", None) or module.register_forward_hook
        prefix = f"{name}." if name else ""
        self._removals.callback(register(_uncompiled(partial(self._after_module, prefix))).remove)
        if not self._gradients:
            return
        # The model's own parameters are only those that belong to none of its modules.
        for own_name, parameter in module.named_parameters():
            own_name = _WRAPPER.sub("", own_name).lstrip(".")
            if (name or "." not in own_name) and id(parameter) not in self._watched_parameters:
                self._watched_parameters.add(id(parameter))
                self._watch_gradient(prefix + own_name, parameter)

    def _before_call(self, model: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """Each call of the whole model is a step."""
        self._writer.step, self._calls = self._calls, self._calls + 1
        for name, tensor in _tensors("input", {**dict(enumerate(arguments)), **keywords}):
            self._write(name, tensor)

    def _after_module(self, prefix: str, module: Any, inputs: Any, outputs: Any) -> None:
        for name, tensor in _tensors(f"{prefix}out", outputs):
            self._write(name, tensor)

    def _write(self, name: str, tensor: Any) -> None:
        self._writer.write(name, tensor)
        if self._gradients:
            self._watch_gradient(name, tensor)

    def _watch_gradient(self, name: str, tensor: Any) -> None:
        def on_gradient(gradient: Any) -> None:
            if gradient is not None:
                self.saw_gradient = True
                self._writer.write(f"grad.{name}", gradient)

        needs_one = (
            not tensor.stop_gradient
            if hasattr(tensor, "stop_gradient")
            else getattr(tensor, "requires_grad", False)
        )
        if needs_one:
            self._removals.callback(tensor.register_hook(on_gradient).remove)


def _uncompiled(hook: Callable[..., None]) -> Callable[..., None]:
    """torch's compiler would otherwise trace the hook along with the model."""
    return sys.modules["torch"].compiler.disable(hook) if "torch._dynamo" in sys.modules else hook


def _tensors(name: str, nest: Any) -> Iterator[tuple[str, Any]]:
    """Other objects, such as a cache of keys and values, are not looked into."""
    if hasattr(nest, "dtype") and hasattr(nest, "shape"):
        yield name, nest
        return
    if isinstance(nest, Mapping):
        items = nest.items()
    elif isinstance(nest, (list, tuple)):
        items = enumerate(nest)
    elif dataclasses.is_dataclass(nest) and not isinstance(nest, type):
        items = ((field.name, getattr(nest, field.name)) for field in dataclasses.fields(nest))
    else:
        return
    for key, item in items:
        yield from _tensors(f"{name}.{key}", item)

"""Tells a script's distinct calls apart, and writes each as a line. It knows no framework."""

from __future__ import annotations

import enum
import functools
import hashlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from framework_workers.record.journal import Entry, Journal, Options
from framework_workers.record.measuring import resembling, varies
from framework_workers.spec import DTYPES, TensorSpec

_MOST_NUMBERS = 256
"""A longer list of plain numbers is data."""
_NUMBERS = (int, float, complex)
_OURS = os.path.dirname(__file__)


class Unwritable(Exception):
    """The message is the reason under which such calls are counted."""


class Outline(NamedTuple):
    """All that tells one tensor from another, in deciding whether two calls are the same."""

    dtype: str
    shape: tuple[int, ...]
    need_grad: bool = False
    strides: tuple[int, ...] | None = None
    offset: int = 0
    is_constant: bool = False
    """Whether it is a literal of the program, and so no data."""


@dataclass(frozen=True, slots=True)
class Text:
    """An argument as a case writes it."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Reader(Protocol):
    """What the recorder needs of a framework."""

    folder: str
    """The framework's own source, in which no call's place is looked for."""

    def outline(self, value: Any) -> Outline | Text | None:
        """Of a tensor, or of another of the framework's objects. None for anything else. Raises Unwritable."""

    def sample(self, tensor: Any, index: tuple[slice, ...]) -> np.ndarray | None:
        """None if the values cannot be read now."""


@dataclass(slots=True)
class Call:
    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    overwritten: Any = None
    """A tensor whose values do not matter to the op, and may be unwritten memory."""
    float_dtype: str | None = None
    """That in which the kernel gets its float tensors, where mixed precision casts them."""
    place: str = ""
    """By default, it is looked for on the stack."""


@dataclass(slots=True)
class _Known:
    number: int
    entry: Entry
    constants: list[int]
    """The places among its tensors of the floats that held one value, as an optimizer's state does at first."""


class Recorder:
    def __init__(self, journal: Journal, options: Options, reader: Reader) -> None:
        self._journal, self._options, self._reader = journal, options, reader
        self._known: dict[Any, _Known] = {}
        self._variants: Counter[Any] = Counter()
        self._left_out: dict[tuple[str, str], int] = {}

    def run(self, call: Call, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """The call is written before it is made, so that one which kills the process is kept."""
        number = self.note(call)
        try:
            result = function(*args, **kwargs)
        except Exception:
            self.count(number, -1)
            self.leave_out(call.op, "an exception")
            raise
        if result is NotImplemented:  # As in `x == None`, which Python then answers itself.
            self.count(number, -1)
        return result

    def note(self, call: Call, times: int = 1) -> int:
        """Count the call, and give the number of its entry. No fault of ours may reach the script."""
        try:
            number = self._number(call)
        except Unwritable as why:
            return self.leave_out(call.op, str(why), times)
        except Exception as error:
            return self.leave_out(call.op, f"a {type(error).__name__} in measuring", times)
        self.count(number, times)
        return number

    def leave_out(self, op: str, why: str, times: int = 1) -> int:
        if (number := self._left_out.get((op, why))) is None:
            number = self._left_out[op, why] = self._journal.add(Entry(op, left_out=why))
        self.count(number, times)
        return number

    def count(self, number: int, times: int) -> None:
        counts = self._journal.counts
        counts[number] = max(0, counts[number] + times)

    def _number(self, call: Call) -> int:
        numbers: list[Any] = []
        keywords = sorted(call.kwargs.items()) if call.kwargs else ()
        form = (
            call.op,
            call.float_dtype,
            self._form(call.args, numbers),
            *(self._form(each, numbers) for each in keywords),
        )
        key = (form, repr(numbers))  # As text, a NaN equals itself, and -0.0 differs from 0.0.
        if (known := self._known.get(key)) is None:
            if self._variants[form] >= self._options.variants:
                raise Unwritable("new numbers beyond --variants")
            line, constants = self._line(call)
            digest = hashlib.blake2b(repr(key).encode(), digest_size=12).hexdigest()
            entry = Entry(call.op, line, place=call.place or self._place(), key=digest)
            known = self._known[key] = _Known(self._journal.add(entry), entry, constants)
            self._variants[form] += 1
        elif known.constants and self._journal.counts[known.number].bit_count() == 1:
            self._measure_again(call, known)  # Ever more seldom, since some tensors stay constant.
        return known.number

    def _measure_again(self, call: Call, known: _Known) -> None:
        tensors = list(self._tensors((*call.args, *call.kwargs.values())))
        constant = (tensors[place] for place in known.constants)
        if not any(
            varies(outline.shape, functools.partial(self._reader.sample, each)) for each, outline in constant
        ):
            return
        line, constants = self._line(call)
        if len(constants) < len(known.constants):
            known.constants = constants
            self._journal.replace(known.number, Entry(call.op, line, "", known.entry.place, known.entry.key))

    def _tensors(self, values: Sequence[Any]) -> Iterator[tuple[Any, Outline]]:
        """In the order in which a line writes them."""
        for value in values:
            if isinstance(value, (tuple, list)):
                yield from self._tensors(value)
            elif type(value) is slice:
                yield from self._tensors((value.start, value.stop, value.step))
            elif type(outline := self._reader.outline(value)) is Outline:
                yield value, outline

    def _form(self, value: Any, numbers: list[Any]) -> Any:
        """The value in hashable form, without its tensors' values. Its plain numbers go into `numbers`."""
        kind = type(value)
        if kind in _NUMBERS:
            numbers.append(value)
            return kind
        if value is None or kind is bool or kind is str or kind is Text or value is ...:
            return value
        if kind is tuple or kind is list:
            if len(value) > _MOST_NUMBERS and type(value[0]) in _NUMBERS:
                raise Unwritable(f"a list of over {_MOST_NUMBERS} numbers")
            return (kind, *[self._form(item, numbers) for item in value])
        if kind is slice:
            return (kind, self._form((value.start, value.stop, value.step), numbers))
        outline = self._reader.outline(value)
        if type(outline) is Outline and outline.is_constant:
            numbers.append(self._reader.sample(value, ()))
        return outline or self._form(_plain(value), numbers)

    def _line(self, call: Call) -> tuple[str, list[int]]:
        """And the places among its tensors of the constant floats."""
        specs = []

        def written(value: Any) -> Any:
            kind = type(value)
            if kind is tuple or kind is list:
                return kind(map(written, value))
            if kind is slice:
                return slice(*written((value.start, value.stop, value.step)))
            if value is None or value is ... or kind in (bool, str, Text, *_NUMBERS):
                return value
            outline = self._reader.outline(value)
            if type(outline) is not Outline:
                return outline or written(_plain(value))
            if call.float_dtype and outline.dtype in ("float32", "float16", "bfloat16"):
                outline = outline._replace(dtype=call.float_dtype)
            specs.append(self._spec(value, outline, is_read=value is not call.overwritten))
            return _text(specs[-1])

        arguments = [repr(written(each)) for each in call.args]
        arguments += [f"{name}={written(each)!r}" for name, each in call.kwargs.items()]
        constants = [
            place
            for place, each in enumerate(specs)
            if each.dtype.inexact and len(each.elements or ()) == 1 < each.size
        ]
        return f"{call.op}({', '.join(arguments)})", constants

    def _spec(self, tensor: Any, outline: Outline, *, is_read: bool) -> TensorSpec:
        if outline.dtype not in DTYPES:
            raise Unwritable(f"the dtype {outline.dtype}")
        spec = TensorSpec.of(DTYPES[outline.dtype], outline.shape)
        if outline.need_grad or outline.strides or outline.offset:
            spec = spec.with_state(
                need_grad=outline.need_grad, strides=outline.strides, offset=outline.offset
            )
        if not (is_read and spec.size):
            return spec
        most_values = self._options.float_values if spec.dtype.inexact else self._options.integer_values
        is_literal = outline.is_constant or spec.size <= most_values
        if not is_literal:
            return resembling(spec, functools.partial(self._reader.sample, tensor))
        if (sample := self._reader.sample(tensor, ())) is None:
            return spec
        values = sample.reshape(-1).tolist()
        return spec.with_values(values[0] if len(set(map(repr, values))) == 1 else values)

    def _place(self) -> str:
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename.startswith((_OURS, self._reader.folder, "<frozen")):
            frame = frame.f_back
        return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"


def _plain(value: Any) -> Any:
    """The built-in value that an object such as a shape or a numpy scalar stands for."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (np.bool_, np.number)):
        return value.item()
    if isinstance(value, np.dtype):
        return Text(value.name)
    for kind in (tuple, list, str, *_NUMBERS):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, range) or (
        isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.ndim == 1
    ):
        return list(map(int, value))
    raise Unwritable(f"an argument of the type {type(value).__name__}")


def _text(spec: TensorSpec) -> Text:
    text = f"Tensor.{spec.dtype.name}({spec.shape})"
    if spec.elements is not None:
        text += f".values({spec.elements[0] if len(spec.elements) == 1 else list(spec.elements)})"
    state = {"need_grad": spec.need_grad, "strides": spec.strides, "offset": spec.offset}
    for method, given in (("stats", spec.constraints.given()), ("state", state)):
        text += f".{method}({', '.join(f'{name}={value}' for name, value in given.items())})"
    return Text(text)

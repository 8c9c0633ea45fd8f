"""Makes a case of a call's arguments, and puts the case's values back in their places."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from framework_workers.spec import TensorSpec, TensorspecError
from framework_workers.spec.nests import leaves
from pytest_tensorspec.cases.model import Case

_PLAIN = (bool, int, float, complex, str, type(None))
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
"""Of a parameter, as the case language can write it."""
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def name_of(function: Callable[..., Any]) -> str | None:
    """As an op's name. None for a lambda."""
    while isinstance(function, functools.partial):
        function = function.func
    if inspect.ismethod(function) and function.__name__ in ("forward", "apply", "__call__"):
        function = function.__self__  # ty: ignore[invalid-assignment]
    # A `torch.library.custom_op` has only `_name`.
    names = (getattr(function, "__name__", None), getattr(function, "_name", None), type(function).__name__)
    name = next(each for each in names if isinstance(each, str))
    return None if name == "<lambda>" else as_op_name(name.removesuffix(".default"))


def as_op_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "_", text, flags=re.ASCII)


class Arguments:
    """A case holds only specs and plain values. Any other argument stays here, and a text stands in for it there."""

    def __init__(
        self, functions: Sequence[Callable[..., Any]], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        """The positional arguments take their names from the first of `functions` that names the most of them."""
        named = max((_positional_names(each)[: len(args)] for each in functions), key=len)
        written = [*named, *[""] * (len(args) - len(named)), *kwargs]
        names = [name if _NAME.fullmatch(name) else f"arg{place}" for place, name in enumerate(written)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise TensorspecError(f"the argument {twice[0]} is given both by position and in kwargs")
        self.positional = names[: len(args)]
        self.keywords = dict(zip(names[len(args) :], kwargs, strict=True))
        """From the case's name to the caller's."""
        self.given = dict(zip(names, [*args, *kwargs.values()], strict=True))
        for name, value in self.given.items():
            if holder := next((each for each in _nested(value) if _hides_a_spec(each)), None):
                raise TensorspecError(
                    f"the argument {name} has a tensor spec inside its {type(holder).__name__}, where it cannot "
                    "become a tensor; use a list, a tuple or a dict"
                )

    @property
    def as_they_are(self) -> dict[str, Any]:
        """The arguments of which the case has only a description."""
        return {
            name: value
            for name, value in self.given.items()
            if type(value) not in _PLAIN and not _has_a_spec(value)
        }

    def case(self, op: str) -> Case:
        args = tuple(_described(self.given[name]) for name in self.positional)
        return Case(op, args, tuple((name, _described(self.given[name])) for name in self.keywords))

    def call(self, function: Callable[..., Any], values: dict[str, Any]) -> Any:
        """`values` are the case's, with tensors for its specs, and perhaps with options that exploring changed."""
        values = {name: _restored(given, values[name]) for name, given in self.given.items()}
        kwargs = {keyword: values[name] for name, keyword in self.keywords.items()}
        return function(*[values[name] for name in self.positional], **kwargs)


def _positional_names(function: Callable[..., Any]) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):  # A built-in function may have no signature.
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [each.name for each in parameters if each.kind in _POSITIONAL]
    return []


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, (list, tuple, set)) else ()


def _nested(value: Any) -> Iterator[Any]:
    """The value and all that it holds."""
    yield value
    for item in _items(value):
        yield from _nested(item)


def _has_a_spec(value: Any) -> bool:
    return any(type(each) is TensorSpec for each in _nested(value))


def _hides_a_spec(value: Any) -> bool:
    """Whether it holds one, and is of a kind that `_restored` cannot make again."""
    is_known = type(value) in (TensorSpec, list, tuple, dict) or _is_named_tuple(value)
    return not is_known and _has_a_spec(value)


def _is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, "_make")


def _described(value: Any) -> Any:
    kind = type(value)
    if kind in _PLAIN or kind is TensorSpec:
        return value
    if kind is tuple or _has_a_spec(value):
        return (list if kind is list else tuple)(map(_described, _items(value)))
    # Its `repr` may hold an address or change between runs, and the text decides the case's data and id.
    is_plain_list = kind is list and all(type(each) in _PLAIN for each in leaves(value))
    return list(value) if is_plain_list else f"<{kind.__name__}>"


def _restored(given: Any, value: Any) -> Any:
    kind = type(given)
    if kind in _PLAIN or kind is TensorSpec:
        return value
    if not _has_a_spec(given):
        return given
    items = map(_restored, _items(given), value)
    if kind is dict:
        return dict(zip(given, items, strict=True))
    return given._make(items) if _is_named_tuple(given) else kind(items)

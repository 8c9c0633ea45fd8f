"""Reads the pickle in a `.pt` file as plain data. No name in it is ever imported, so it can run nothing.

torch pickles a tensor as a call of one of its own functions. Each of those has a stand-in here, which only notes
where the elements lie. Any other name gives a `Foreign`, which accepts whatever is done to it and does nothing.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import IO, Any, NamedTuple

from framework_workers.spec import DTYPES
from pytest_tensorspec.runtime.saved.members import RAW_DTYPES

_STORAGES = {
    "DoubleStorage": "float64",
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "ComplexDoubleStorage": "complex128",
    "ComplexFloatStorage": "complex64",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ShortStorage": "int16",
    "CharStorage": "int8",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}
_PLAIN_NAMES = {
    **{f"torch.{storage}": dtype for storage, dtype in _STORAGES.items()},
    **{f"torch.{dtype}": dtype for dtype in (*DTYPES, *RAW_DTYPES)},
    "torch.storage.UntypedStorage": "uint8",
}
"""Those that stand for a dtype."""


class Storage(NamedTuple):
    key: str
    dtype: str


class TensorView(NamedTuple):
    """The offset and the strides count in elements."""

    storage: str
    dtype: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_conjugated: bool
    is_negated: bool
    """torch only notes these two, and leaves the elements as they are."""


class Foreign:
    """Stands for an object of a kind that is no part of a tensor."""

    origin = ""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def _ignore(self, *arguments: Any) -> None:
        pass

    __setstate__ = __setitem__ = append = extend = add = _ignore


def origin_of(value: Any) -> str:
    """The name under which the file has a value that is no plain data."""
    kind = value if isinstance(value, type) else type(value)
    return str(getattr(kind, "origin", kind.__name__))


class _Dictionary(dict):
    """A `state_dict` has attributes too, which only tell its modules' versions."""

    def __setstate__(self, state: Any) -> None:
        pass


def _view(
    storage: Storage, offset: int, shape: Any, strides: Any, dtype: str, marks: dict[str, bool] | None
) -> TensorView:
    marks = marks or {}
    name = dtype if isinstance(dtype, str) else origin_of(dtype)
    layout = offset, tuple(shape), tuple(strides)
    return TensorView(storage.key, name, *layout, bool(marks.get("conj")), bool(marks.get("neg")))


def _stand_ins() -> dict[str, Callable[..., Any]]:
    """They are made anew for each file, since a pickle can set attributes on whatever it is given."""

    def of_typed_storage(
        storage: Storage, offset: int, shape: Any, strides: Any, _grad: Any, _hooks: Any, marks: Any = None
    ) -> TensorView:
        return _view(storage, offset, shape, strides, storage.dtype, marks)

    def of_bytes(
        storage: Storage,
        offset: int,
        shape: Any,
        strides: Any,
        _grad: Any,
        _hooks: Any,
        dtype: Any,
        marks: Any = None,
    ) -> TensorView:
        return _view(storage, offset, shape, strides, dtype, marks)

    return {
        "torch._utils._rebuild_tensor_v2": of_typed_storage,
        "torch._utils._rebuild_tensor_v3": of_bytes,
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
        "torch._tensor._rebuild_from_type_v2": lambda rebuild, _kind, arguments, _state: rebuild(*arguments),
        "torch.Size": lambda lengths: tuple(lengths),
        "torch.device": lambda kind, *_: kind,
        "collections.OrderedDict": lambda items=(): _Dictionary(items),
        "__builtin__.complex": lambda real, imaginary: complex(real, imaginary),
        "builtins.complex": lambda real, imaginary: complex(real, imaginary),
    }


class PlainUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._known: dict[str, Any] = _PLAIN_NAMES | _stand_ins()
        self.foreign_names: list[str] = []

    def find_class(self, module_name: str, global_name: str, /) -> Any:
        origin = f"{module_name}.{global_name}"
        if module_name == "torch.return_types":
            return lambda values, *_: tuple(values)
        if origin not in self._known:
            self._known[origin] = type("Foreign", (Foreign,), {"origin": origin})
            self.foreign_names.append(origin)
        return self._known[origin]

    def persistent_load(self, pid: Any, /) -> Storage:
        _, dtype, key, _device, _size = pid
        return Storage(key, dtype)

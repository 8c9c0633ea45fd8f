"""The grammar of arguments, in our syntax and in PaddleAPITest's. Only what is listed here can be written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from framework_workers.spec import DTYPES, Device, DType, SpecError, TensorSpec
from framework_workers.spec.constants import Place, TorchConstant
from framework_workers.spec.errors import unknown
from framework_workers.spec.layout import row_major
from pytest_tensorspec.cases.tokens import Tokens, is_name, is_number

MAX_NESTING = 32
MAX_DIGITS = 40
MAX_OP_LENGTH = 200

_CONSTANTS = {
    "None": None,
    "True": True,
    "False": False,
    "...": ...,
    "Ellipsis": ...,
    "inf": math.inf,
    "nan": math.nan,
    **DTYPES,
}
_PYTHON_TYPES = {"bool_": "bool", "int": "int64", "float": "float64", "complex": "complex128"}
_TORCH_DTYPES = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "bool_": "bool",
}
_TORCH_CONSTANTS = frozenset(each.value for each in TorchConstant)
_MODULES_WITH_NUMBERS = ("math", "torch", "jnp")
_NAMED_NUMBERS = {"inf": math.inf, "nan": math.nan, "pi": math.pi}
_OF_A_TRACED_TENSOR = ("place", "is_contiguous", "strides")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'"}

Arguments = tuple[list[Any], dict[str, Any]]


class ValueParser(Tokens):
    """Parses by recursive descent. `value` consumes the first token of a compound value, such as `[` or
    `Tensor`, and the method that `_FORMS` names for that token reads the rest."""

    depth = 0
    saw_spec = False
    """Whether a tensor was written in our own syntax."""

    @classmethod
    def at_position_of(cls, other: Tokens) -> ValueParser:
        parser = cls("")
        parser.text, parser.items, parser.at = other.text, other.items, other.at
        return parser

    def atom(self) -> Any:
        """A value that a sign after it does not make a complex number."""
        token = self.peek()
        is_a_number = (
            token in ("inf", "nan", "math") or is_number(token) or (token and self.spells_a_number())
        )
        return self._signed() if is_a_number else ValueParser.value(self)

    def value(self) -> Any:
        token = self.items[self.at]
        # A sign after `inf` or `nan` makes it the real part of a complex number.
        if token in _CONSTANTS and (token not in ("inf", "nan") or self.items[self.at + 1] not in ("+", "-")):
            self.at += 1
            return _CONSTANTS[token]
        if token in ("torch", "jnp", "float") and self.spells_a_number():
            return self._number()
        if form := _FORMS.get(token):
            if self.depth >= MAX_NESTING:
                raise self.error(f"arguments are nested more than {MAX_NESTING} deep")
            start = self.at
            self.at += 1
            self.depth += 1
            try:
                return form(self)
            except SpecError as error:
                raise self.error(str(error), start) from None
            finally:
                self.depth -= 1
        if token in ("-", "+", "inf", "nan", "math") or is_number(token):
            return self._number()
        if len(token) > 1 and token[0] in "\"'":
            return self._string()
        if is_name(token):
            raise self.error(unknown("name", token, [*_CONSTANTS, *filter(is_name, _FORMS)]))
        raise self.unexpected("a value")

    def spells_a_number(self) -> bool:
        """Whether what follows is like `torch.inf` or `float("-inf")`."""
        first, second, third = self.items[self.at : self.at + 3]
        if first == "float":
            return second == "(" and third[1:-1].lstrip("+-") in ("inf", "nan")
        return first in _MODULES_WITH_NUMBERS and second == "." and third in _NAMED_NUMBERS

    def dotted_name(self) -> str:
        start, parts = self.at, [self.name("an op's name")]
        while self.accept("."):
            parts.append(self.name("an op's name"))
        if len(dotted := ".".join(parts)) > MAX_OP_LENGTH:
            raise self.error(f"an op's name has at most {MAX_OP_LENGTH} characters", start)
        return dotted

    def arguments(self) -> Arguments:
        """A bracketed list of positional arguments, then keyword ones."""
        self.expect("(")
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        while not self.accept(")"):
            if self.items[self.at + 1] == "=":
                if self.peek() in kwargs:
                    raise self.error(f"keyword {self.peek()!r} is given twice")
                name = self.name("a keyword")
                self.at += 1
                kwargs[name] = self.value()
            else:
                start = self.at
                args.append(self.value())
                if kwargs:
                    raise self.error("a positional argument cannot follow a keyword argument", start)
            if self.peek() != ")":
                self.expect(",", "',' or ')'")
        return args, kwargs

    def _items(self, close: str) -> list[Any]:
        items = []
        while not self.accept(close):
            items.append(self.value())
            if self.items[self.at] != close and not self.accept(","):
                raise self.unexpected(f"',' or {close!r}")
        return items

    def _call_items(self, what: str, least: int, most: int) -> list[Any]:
        self.expect("(")
        items = self._items(")")
        if not least <= len(items) <= most:
            wanted = least if least == most else f"{least} to {most}"
            raise SpecError(f"{what} takes {wanted} argument(s), not {len(items)}")
        return items

    def _signed(self) -> int | float | complex:
        negative = self.accept("-")
        if not negative:
            self.accept("+")
        token = self.items[self.at]
        if token in (*_MODULES_WITH_NUMBERS, "float") and self.spells_a_number():
            self.at += 2
            value = float(self._string()) if token == "float" else _NAMED_NUMBERS[self.name("a number")]
            if token == "float":
                self.expect(")")
            return math.nan if math.isnan(value) else -value if negative else value
        if self.accept("math"):
            self.expect(".")
        token = self.items[self.at]
        if token in ("inf", "nan"):
            self.at += 1
            if token == "nan":
                return math.nan
            return -math.inf if negative else math.inf
        if not is_number(token):
            raise self.unexpected("a number")
        if token.isdigit() and len(token) > MAX_DIGITS:
            raise self.error(f"a whole number has at most {MAX_DIGITS} digits")
        self.at += 1
        if token[-1] in "jJ":
            return complex(0.0, -float(token[:-1]) if negative else float(token[:-1]))
        number = int(token) if token.isdigit() else float(token)
        return -number if negative else number

    def _number(self) -> int | float | complex:
        """A signed number, or a complex one written as `1+2j`."""
        number = self._signed()
        if self.items[self.at] not in ("+", "-"):
            return number
        start = self.at
        imaginary = self._signed()
        if isinstance(number, complex) or not isinstance(imaginary, complex):
            raise self.error("a case holds no arithmetic; write the result", start)
        return complex(number, imaginary.imag)

    def _string(self) -> str:
        def unescape(match: re.Match[str]) -> str:
            letter, hex_digits = match[1][0], match[1][1:]
            if hex_digits:
                return chr(int(hex_digits, 16))
            if letter not in _ESCAPED:
                raise self.error(f"unknown escape {match[0]!r} in a string")
            return _ESCAPED[letter]

        text = _ESCAPE.sub(unescape, self.peek()[1:-1])
        self.at += 1
        return text

    def _bracketed(self) -> Any:
        """As in Python, `(x)` is x and `(x,)` is a tuple."""
        items = self._items(")")
        ends_in_comma = self.items[self.at - 2] == ","
        return items[0] if len(items) == 1 and not ends_in_comma else tuple(items)

    def _list(self) -> list[Any]:
        return self._items("]")

    def _named_list(self) -> list[Any]:
        self.expect("[")
        return self._items("]")

    def _named_tuple(self) -> tuple[Any, ...]:
        self.expect("(")
        return tuple(self._items(")"))

    def _slice(self) -> slice:
        return slice(*self._call_items("slice", 1, 3))

    def _complex(self) -> complex:
        parts = self._call_items("complex", 2, 2)
        if any(type(part) not in (int, float) for part in parts):
            raise SpecError("complex takes two real numbers")
        return complex(*parts)

    def _dtype(self, name: str, at: int) -> DType:
        if name not in DTYPES:
            raise self.error(unknown("dtype", name, DTYPES), at)
        return DTYPES[name]

    def _qualified_dtype(self) -> DType:
        self.expect(".")
        if self.accept("numpy"):
            self.expect(".")
        name = self.name("a dtype")
        return self._dtype("bool" if name == "bool_" else name, self.at - 1)

    def _of_torch(self) -> Any:
        """A dtype under any of torch's names, a memory format, `torch.Size([2, 3])` or `torch.device("cpu")`."""
        self.expect(".")
        name = self.name("a dtype")
        if name == "Size":
            (lengths,) = self._call_items("torch.Size", 1, 1)
            return TensorSpec.of(DTYPES["bool"], lengths).shape
        if name == "device":
            return Device.parse(str(*self._call_items("torch.device", 1, 1)))
        if f"torch.{name}" in _TORCH_CONSTANTS:
            return TorchConstant(f"torch.{name}")
        return self._dtype(_TORCH_DTYPES.get(name, name), self.at - 1)

    def _of_paddle(self) -> Any:
        """A dtype, or `paddle.Size([2, 3])`, which is a list."""
        if self.peek(1) != "Size":
            return self._qualified_dtype()
        self.expect(".")
        self.expect("Size")
        (lengths,) = self._call_items("paddle.Size", 1, 1)
        return list(TensorSpec.of(DTYPES["bool"], lengths).shape)

    def _place(self) -> Place:
        """`Place(cpu)`, `Place(gpu:0)`, or the same for any other kind of device."""
        self.expect("(")
        self.name("a kind of device, such as cpu or gpu:0")
        if self.accept(":"):
            if not self.peek().isdecimal():
                raise self.unexpected("a device's number")
            self.at += 1
        self.expect(")")
        return Place.OWN

    def _wrapped_dtype(self) -> DType:
        """`Dtype(int64)`, `VarType(float32)`, `type(numpy.float32)` or `type(bool)`."""
        self.expect("(")
        if self.accept("numpy"):
            self.expect(".")
        name = self.name("a dtype")
        dtype = self._dtype(_PYTHON_TYPES.get(name, name), self.at - 1)
        self.expect(")")
        return dtype

    def _device(self) -> Device:
        self.expect(".")
        name = self.name("cpu or cuda")
        if name not in ("cpu", "cuda"):
            raise self.error(unknown("device", name, ["cpu", "cuda"]), self.at - 1)
        return getattr(Device, name)(*self._call_items(f"Device.{name}", 0, 1))

    def _tensor(self) -> TensorSpec:
        """PaddleAPITest's `Tensor([2, 3], "float32")`, or our `Tensor.float32((2, 3))` with its methods."""
        if self.peek() == "(":
            return self._traced_tensor()
        self.saw_spec = True
        dtype = self._qualified_dtype()
        args, kwargs = self.arguments()
        spec = TensorSpec.written(dtype, *args, **kwargs)
        while self.accept("."):
            spec = self._tensor_method(spec)
        return spec

    def _traced_tensor(self) -> TensorSpec:
        """Its place is passed over, since every tensor lies on its side's device."""
        start = self.at
        args, kwargs = self.arguments()
        if len(args) != 2:
            raise SpecError(f"Tensor takes 2 argument(s), not {len(args)}")
        if strangers := [each for each in kwargs if each not in _OF_A_TRACED_TENSOR]:
            raise SpecError(unknown("keyword of Tensor", strangers[0], _OF_A_TRACED_TENSOR))
        spec = TensorSpec.of(self._dtype(str(args[1]), start), args[0])
        if not kwargs:
            return spec
        is_contiguous = spec.with_state(is_contiguous=kwargs.get("is_contiguous", True)).is_contiguous
        strides = kwargs.get("strides", row_major(spec.shape, 1 if is_contiguous else 2))
        strided = spec.with_state(strides=strides)
        return spec if strided.strides == row_major(spec.shape) else strided

    def _tensor_method(self, spec: TensorSpec) -> TensorSpec:
        start = self.at
        method = self.name("stats, values or state").removeprefix("with_")
        if method not in ("stats", "values", "state"):
            raise self.error(unknown("tensor method", method, ["stats", "values", "state"]), start)
        args, kwargs = self.arguments()
        try:
            if method == "values":
                if kwargs or len(args) != 1:
                    raise SpecError("values takes one list of elements, or one element to fill with")
                return spec.with_values(args[0])
            if args:
                raise SpecError(f"{method} takes only keyword arguments")
            return getattr(spec, method)(**kwargs)
        except SpecError as error:
            raise self.error(str(error), start) from None


_FORMS: dict[str, Callable[[ValueParser], Any]] = {
    "(": ValueParser._bracketed,
    "[": ValueParser._list,
    "Tensor": ValueParser._tensor,
    "Device": ValueParser._device,
    "slice": ValueParser._slice,
    "complex": ValueParser._complex,
    **dict.fromkeys(("jax", "jnp"), ValueParser._qualified_dtype),
    "paddle": ValueParser._of_paddle,
    "Place": ValueParser._place,
    "torch": ValueParser._of_torch,
    "list": ValueParser._named_list,
    "tuple": ValueParser._named_tuple,
    "Dtype": ValueParser._wrapped_dtype,
    "VarType": ValueParser._wrapped_dtype,
    "type": ValueParser._wrapped_dtype,
}
RESERVED = frozenset({*_CONSTANTS, *filter(is_name, _FORMS), "math", "F"})
"""The names that a program cannot give to a step."""

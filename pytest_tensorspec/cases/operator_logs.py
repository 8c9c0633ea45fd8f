"""PyTorch's operator logs, in which `Operator: aten.add.Tensor` is followed by lines `cnt: 25, ((ARGS), {KWARGS})`.

Each such line is rewritten as a call, whose tensors stay in the log's syntax: `T([1, 512], f16, stride=(512, 1))`.
A call with such tensors is *traced*, like a line of PaddleAPITest's, and so gets its op's input domains.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from framework_workers.spec import DTYPES, SpecError, TensorSpec
from pytest_tensorspec.cases.values import ValueParser

LOGGED_CALL = re.compile(r"\s*+torch\.ops\.[^#;]*?(?<![\w.])(?:T\(\s*+\[|dtype=[bfiuc]f?\d++\b)")
_OPERATOR = re.compile(r"\s*+Operator:\s*+([\w.]++)\s*+(?:#.*)?", re.ASCII)
_COUNTED = re.compile(r"\s*+cnt:\s*+\d++,\s*+\(\((?P<args>[^{]*)\),\s*+\{(?P<kwargs>[^}]*+)\}\)\s*+(?:#.*)?")
_KEYWORD = re.compile(r"""['"](\w++)['"]:\s*+""")
_DEVICE = re.compile(r"""\bdevice=(?:'[^']*+'|"[^"]*+"),?\s*+""")
"""It stands for the device that the model ran on, which is now the target's."""
_DTYPES = {
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "b8": "bool",
    "c32": "complex64",  # The narrowest complex dtype that a case can have.
    "c64": "complex64",
    "c128": "complex128",
}
_SUCCESSORS = {
    "aten.sum.SymInt": "aten.sum.dim_IntList",
    "aten.im2col_backward.default": "aten.col2im.default",
    "aten.col2im_backward.default": "aten.im2col.default",
}
"""Operators that torch has retired since the logs were written, and those that now take their arguments."""
_RETIRED_RESIZE = re.compile(r"(aten\.upsample_\w+2d_backward)\.vec")
_ARGUMENTS_OF_A_RESIZE = re.compile(
    r"(?P<gradient>T\(\[\d+, \d+, (?P<size>\d+, \d+)\].*\)), (?:None|\[[\d, ]+\]), "
    r"(?P<between>\[[\d, ]+\](?:, True|, False)?), (?:None|\[(?P<factors>[^]]+)\])"
)


def as_calls(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Numbered lines, with those of a log rewritten. Any other line stays as it is."""
    operator = None
    for number, line in lines:
        if heading := _OPERATOR.fullmatch(line):
            operator = heading[1]
        elif operator and (counted := _COUNTED.fullmatch(line)):
            yield number, _call(operator, counted["args"], counted["kwargs"])
        else:
            if line.lstrip().startswith(
                "Operator"
            ):  # What follows a broken heading is not of the one before.
                operator = None
            yield number, line


def _call(operator: str, args: str, kwargs: str) -> str:
    if (retired := _RETIRED_RESIZE.fullmatch(operator)) and (old := _ARGUMENTS_OF_A_RESIZE.fullmatch(args)):
        operator = f"{retired[1]}.default"
        args = f"{old['gradient']}, [{old['size']}], {old['between']}, {old['factors'] or ''}"
    arguments = (
        each.strip().removesuffix(",") for each in (args, _DEVICE.sub("", _KEYWORD.sub(r"\1=", kwargs)))
    )
    return f"torch.ops.{_SUCCESSORS.get(operator, operator)}({', '.join(filter(None, arguments))})"


class LoggedCallParser(ValueParser):
    _is_in_tensor = False

    def value(self) -> Any:
        start = self.at
        if self.peek() in _DTYPES:
            return DTYPES[_DTYPES[self.name("a dtype")]]
        if not self.accept("T"):
            return super().value()
        if self._is_in_tensor:
            raise self.error("a tensor cannot hold a tensor", start)
        self._is_in_tensor = True
        args, kwargs = self.arguments()
        self._is_in_tensor = False
        try:
            if len(args) != 2 or args[1] not in DTYPES.values() or not set(kwargs) <= {"stride"}:
                raise SpecError("a tensor is written as T([2, 3], f16), or with stride=(1, 2) after that")
            return TensorSpec.of(args[1], args[0]).with_state(strides=kwargs.get("stride"))
        except SpecError as error:
            raise self.error(str(error), start) from None

"""Reads the stacks in what a worker printed, and leaves the frames that are the framework's or the user's."""

from __future__ import annotations

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import framework_workers

_LENGTH = 4096
_NATIVE_SHOWN = 12
_NATIVE_FRAME = re.compile(
    r"^([^\s(\[][^(\[\n]*)?(?:\(([\w.$]*+)[+-]?\w*+\))? ?\[0x[0-9a-f]+\]\n", re.MULTILINE
)
"""As glibc prints one: `library(symbol+offset)[address]`."""
_OURS = re.escape(str(Path(framework_workers.__file__).parent))
_OUR_FRAME = re.compile(rf'^  File "{_OURS}/(?!ops/).*\n(?:    .*\n)*', re.MULTILINE)
"""Those of our adapters stay, since they show how the framework was called."""
_NOISE = re.compile(r"^(?:Extension modules: .*|  <no Python frame>)\n", re.MULTILINE)
_SYSTEM = re.compile(r"(?:lib)?python|lib(?:c|ffi|pthread|stdc\+\+|gcc_s)[.-]|_ctypes|linux-vdso|$")
_HEAP = re.compile(r"(?:__libc_|c)?(?:free|malloc|calloc|realloc)|posix_memalign|aligned_alloc|_Zn[wa]m")
_KERNEL = re.compile(r"Kernel(?:Impl)?$|^at::native::")
_COMMON = re.compile(r"Tensor|Alloc|^std::|^c10::|^pybind11::")
"""Where the faults of many kernels end, such as in reading a tensor that is not there."""


class Frame(NamedTuple):
    library: str
    function: str
    """Empty where the library does not export it."""


class Stacks(NamedTuple):
    text: str
    site: str = ""
    """The native function in which the fault lies, or nothing where the stack does not tell."""
    is_in_the_heap: bool = False


def read_stacks(printed: str) -> Stacks:
    frames = [Frame(Path(library).name, symbol) for library, symbol in _NATIVE_FRAME.findall(printed)]
    is_in_the_heap = any(_HEAP.fullmatch(each.function) for each in frames)
    own = [each for each in frames if not _SYSTEM.match(each.library)]
    named = [Frame(library, _demangled(symbol)) for library, symbol in own if symbol]
    lines = [
        f"  {each.function or 'a function with no symbol'} in {each.library}\n" for each in named or own[:1]
    ]
    native = "".join(["Native stack (most recent call first):\n", *lines[:_NATIVE_SHOWN]]) if lines else ""
    rest = _NOISE.sub("", _OUR_FRAME.sub("", _NATIVE_FRAME.sub("", printed)))
    text = re.sub(r"\n{3,}", "\n\n", rest + native)[-_LENGTH:]
    # Damage to the heap shows in whatever next uses it.
    return Stacks(text, "" if is_in_the_heap else _site([each.function for each in named]), is_in_the_heap)


def _site(functions: list[str]) -> str:
    if kernel := next(filter(_KERNEL.search, functions), None):
        return kernel
    return functions[0] if functions and not _COMMON.search(functions[0]) else ""


@cache
def _demangled(symbol: str) -> str:
    """Without its template arguments and parameters, so that a kernel has one name for all dtypes."""
    try:
        demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    except OSError:
        return symbol
    demangle.restype = ctypes.c_char_p
    found = demangle(symbol.encode(), None, None, None) if symbol.startswith("_Z") else None
    name, count = (found.decode() if found else symbol).replace("(anonymous namespace)::", ""), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.partition("(")[0].strip().rpartition(" ")[2].removesuffix("::operator")

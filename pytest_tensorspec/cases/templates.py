"""A case's text as a template and its whole numbers. Millions of cases share few templates."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from pytest_tensorspec.cases.render import id_of_call

HOLE = "\0"
_NUMBER = re.compile(r"(?<![\w.])(0|[1-9][0-9]{0,17})(?![\w.])", re.ASCII)
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"|[][(),]')
_KEYWORD = re.compile(r"(\w+)=")


def split(text: str) -> tuple[str, list[int]]:
    parts = _NUMBER.split(text)
    return HOLE.join(parts[::2]), list(map(int, parts[1::2]))


def _format_string(template: str) -> str:
    pieces = template.replace("{", "{{").replace("}", "}}").split(HOLE)
    return "".join(f"{piece}{{{at}}}" for at, piece in enumerate(pieces[:-1])) + pieces[-1]


def filler(template: str) -> Callable[..., str]:
    return _format_string(template).format


def identifier(op: str, template: str) -> Callable[[Sequence[int]], str] | None:
    """From a canonical template's numbers to the case's id, without parsing. None where that cannot be."""
    if template.endswith(".imported()"):
        return None
    text = _format_string(template)
    arguments, depth, start = [], 0, len(op) + 1
    for match in _STRUCTURE.finditer(text):
        depth += (match[0] in "([") - (match[0] in ")]")
        if depth == 0 or (depth == 1 and match[0] == ","):
            arguments.append(text[start : match.start()])
            start = match.end() + 1
    if text != f"{op}({', '.join(arguments)})":
        return None
    arguments.sort(key=lambda argument: keyword[1] if (keyword := _KEYWORD.match(argument)) else "")
    key = f"{op}({', '.join(arguments)})".format
    return lambda numbers: id_of_call(op, key(*numbers))

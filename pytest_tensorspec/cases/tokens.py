"""A cursor over a line's tokens, shared by the parsers of cases, signatures and predicates."""

from __future__ import annotations

import re
import unicodedata
from itertools import islice

from pytest_tensorspec.cases.model import CaseError

END = ""

_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
# A string that is never closed takes the rest of the line, or each later quote would search that rest again.
_TOKEN = re.compile(
    rf"""\s*(
        [A-Za-z_][A-Za-z0-9_]*
      | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[jJ]?
      | {_STRING.pattern} | ["'].*
      | \.\.\. | [<>=!]= | \*\* | // | << | >> | \#.* | \S
    )""",
    re.VERBOSE | re.DOTALL,
)
_LOOKALIKES = {
    "\N{LEFT DOUBLE QUOTATION MARK}": '"',
    "\N{RIGHT DOUBLE QUOTATION MARK}": '"',
    "\N{LEFT SINGLE QUOTATION MARK}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{IDEOGRAPHIC COMMA}": ",",
    "\N{IDEOGRAPHIC FULL STOP}": ".",
    "\N{LEFT BLACK LENTICULAR BRACKET}": "[",
    "\N{RIGHT BLACK LENTICULAR BRACKET}": "]",
}


def is_name(token: str) -> bool:
    return token.isascii() and token.isidentifier()


def is_number(token: str) -> bool:
    return token[:1] in tuple("0123456789") or (token[:1] == "." and token[1:2].isdigit())


def describe(token: str) -> str:
    """A token as a message shows it. One that only looks like ASCII is named, with what to type."""
    if token == END:
        return "the end of the line"
    if token in ("'", '"'):
        return "a string that is never closed"
    if len(token) > 1 or token.isascii():
        return repr(token[:40])
    name = unicodedata.name(token, f"U+{ord(token):04X}").lower().replace("fullwidth", "full-width")
    if "quotation" in name and "full" not in name:
        name = f"curly quote, {name}"
    plain = _LOOKALIKES.get(token) or unicodedata.normalize("NFKC", token)
    return f"{token!r} ({name}; type {plain!r} instead)" if plain.isascii() else f"{token!r} ({name})"


class Tokens:
    """`items` holds the line's tokens without any comment, and `at` is the position of the next one.

    `peek` only looks. `accept` moves on if the token is there, and `expect` and `name` raise if it is not.
    """

    def __init__(self, text: str) -> None:
        self.text = text.rstrip()
        self.items: list[str] = _TOKEN.findall(self.text)
        if self.items and self.items[-1].startswith("#"):
            self.items.pop()
        elif self.items and self.items[-1][0] in "\"'" and not _STRING.fullmatch(self.items[-1]):
            self.items[-1] = self.items[-1][0]  # A lone quote stands for a string that is never closed.
        self.items += (END, END)  # Two, so that a parser can look one token ahead at the end.
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.at + ahead]

    def accept(self, token: str) -> bool:
        if self.items[self.at] != token:
            return False
        self.at += 1
        return True

    def expect(self, token: str, wanted: str = "") -> None:
        if not self.accept(token):
            raise self.unexpected(wanted or describe(token))

    def name(self, wanted: str) -> str:
        token = self.items[self.at]
        if not is_name(token):
            raise self.unexpected(wanted)
        self.at += 1
        return token

    def unexpected(self, wanted: str) -> CaseError:
        return self.error(f"expected {wanted}, found {describe(self.peek())}")

    def error(self, message: str, at: int | None = None) -> CaseError:
        """An error at a token, by default the next one. Columns are only worked out here."""
        position = self.at if at is None else at
        match = next(islice(_TOKEN.finditer(self.text), position, None), None)
        offset = match.start(1) if match else len(self.text)
        return CaseError(message, column=offset + 1)

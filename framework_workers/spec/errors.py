"""The one family of exceptions, and the wording that they share."""

from collections.abc import Iterable


class TensorspecError(Exception):
    """Base of every error that names a fault in what the user gave us."""


class SpecError(TensorspecError, ValueError):
    """A tensor spec that no data can satisfy."""


class Unsupported(TensorspecError):
    """A mapping cannot honour the call. The message says what it cannot do."""


class MissingApi(Unsupported):
    """This build of the framework does not have the function."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` most likely misspells, if one is close."""
    import difflib

    folded = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower()[:200], folded, n=1, cutoff=0.6)
    return folded[matches[0]] if matches else None


def unknown(what: str, word: str, choices: Iterable[str]) -> str:
    """Say that `word` is no known `what`, with the nearest spelling and, if they are few, all choices."""
    choices = list(choices)
    message = f"unknown {what} {word[:200]!r}"
    if match := nearest(word, choices):
        message += f"; did you mean {match!r}?"
    if 0 < len(choices) <= 20:
        message += f" (allowed: {', '.join(choices)})"
    return message

"""Plots as plain SVG, with no script. They take their colours from the page's style sheet where it has them."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_tensorspec.report.text import inert

_WIDTH, _HEIGHT = 960, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 940, 34, 292
"""The edges of the area that holds the points."""
_LANE = 22
"""The room that a log axis sets aside at one end for zeros, and any axis at the other for what is not finite."""
_MOST_TICKS = 9
_CELL = 4
"""Of the points of a series that share a square of this many pixels, only the highest is drawn."""
_INK, _QUIET, _LINE, _BAD = (
    "var(--ink, #1c2128)",
    "var(--quiet, #5c6570)",
    "var(--line, #d8dce1)",
    "var(--bad, #b3261e)",
)
_COLOURS = ("#3b82c4", "#2a9d8f", "#9467bd", "#c98a1b", "#7f7f7f", "#8c564b")


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    tip: str = ""
    """Shown when the pointer rests on it."""
    fails: bool = False
    """It is then drawn as a red diamond."""
    caption: str = ""
    """Written beside it. Such a point is always drawn."""


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    points: Sequence[Point]
    is_joined: bool = False
    """Whether a line follows the highest points from left to right."""


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    is_log: bool = True
    """A log axis places a value by its size, so give negative values a series of their own."""


class _Scale:
    """Places an axis's values between two pixels."""

    def __init__(self, axis: Axis, values: Iterable[float], start: int, end: int) -> None:
        values = list(values)
        self._is_log, self._start, self._end = axis.is_log, start, end
        self._has_zero = axis.is_log and 0 in values
        self._has_infinity = not all(map(math.isfinite, values))
        lane = math.copysign(_LANE, end - start)
        self._first, self._last = start + lane * self._has_zero, end - lane * self._has_infinity
        finite = list(filter(math.isfinite, values))
        if axis.is_log:
            exponents = [math.log10(abs(value)) for value in finite if value] or [0]
            low, high = math.floor(min(exponents)), math.ceil(max(exponents))
        else:
            low, high = min(finite, default=0), max(finite, default=1)
        self._low, self._high = low, high if high > low else low + 1

    def pixel(self, value: float) -> float:
        if not math.isfinite(value):
            return self._end
        if self._is_log:
            return self._between(math.log10(abs(value))) if value else self._start
        return self._between(value)

    def _between(self, position: float) -> float:
        return self._first + (position - self._low) / (self._high - self._low) * (self._last - self._first)

    def ticks(self) -> Iterator[tuple[float, str]]:
        least = (self._high - self._low) / _MOST_TICKS
        decade = 10 ** math.floor(math.log10(max(least, 1) if self._is_log else least))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
        for count in range(math.ceil(self._low / step), math.floor(self._high / step) + 1):
            position = count * step
            yield self._between(position), _power_of_ten(position) if self._is_log else f"{position:g}"
        if self._has_zero:
            yield self._start, "0"
        if self._has_infinity:
            yield self._end, "NaN, inf"


def _power_of_ten(exponent: int) -> str:
    return f"{10.0**exponent:g}" if -2 <= exponent <= 3 else f"1e{exponent}"


def plot(series: Sequence[Series], x_axis: Axis, y_axis: Axis) -> str:
    """An `<svg>` element. Its size is bounded by the picture's, however many points there are."""
    points = [point for each in series for point in each.points]
    across = _Scale(x_axis, (point.x for point in points), _LEFT, _RIGHT)
    upward = _Scale(y_axis, (point.y for point in points), _BOTTOM, _TOP)
    coloured = list(zip(series, itertools.cycle(_COLOURS)))
    parts = [*_grid(across, upward, x_axis, y_axis), *_legend(coloured)]
    for each, colour in coloured:
        parts += _marks(each, colour, across, upward)
    parts += (_caption(point, across, upward) for point in points if point.caption)
    label = _escaped(f"{y_axis.title} against {x_axis.title}")
    return (
        f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}" '
        f'font-size="12" style="fill:{_QUIET}">{"".join(parts)}</svg>'
    )


def _escaped(text: str) -> str:
    return html.escape(inert(text))


def _text(x: float, y: float, anchor: str, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {attributes}>{_escaped(words)}</text>'


def _grid(across: _Scale, upward: _Scale, x_axis: Axis, y_axis: Axis) -> Iterator[str]:
    for x, words in across.ticks():
        yield f'<path d="M{x:.1f} {_TOP}V{_BOTTOM}" style="stroke:{_LINE}"/>'
        yield _text(x, _BOTTOM + 18, "middle", words)
    for y, words in upward.ticks():
        yield f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" style="stroke:{_LINE}"/>'
        yield _text(_LEFT - 8, y + 4, "end", words)
    yield _text((_LEFT + _RIGHT) / 2, _HEIGHT - 8, "middle", x_axis.title)
    yield _text(-(_TOP + _BOTTOM) / 2, 12, "middle", y_axis.title, 'transform="rotate(-90)"')


def _legend(coloured: Sequence[tuple[Series, str]]) -> Iterator[str]:
    entries = [(f"● {series.name}", colour) for series, colour in coloured if series.points]
    if any(point.fails for series, _ in coloured for point in series.points):
        entries.append(("◆ fails", _BAD))
    spans = (f'<tspan dx="14" style="fill:{colour}">{_escaped(words)}</tspan>' for words, colour in entries)
    yield f'<text x="{_LEFT - 14}" y="14">{"".join(spans)}</text>'


def _marks(series: Series, colour: str, across: _Scale, upward: _Scale) -> Iterator[str]:
    placed = ((across.pixel(point.x), upward.pixel(point.y), point) for point in series.points)
    # The highest come last, so that each is the one that its cell, or its column, keeps.
    rising = sorted(placed, key=lambda each: -each[1])
    if series.is_joined:
        columns = {x // _CELL: (x, y) for x, y, _ in rising}
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in sorted(columns.values()))
        yield f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-opacity=".6"/>'
    cells = {(x // _CELL, y // _CELL, point.fails, point.caption): (x, y, point) for x, y, point in rising}
    for x, y, point in cells.values():
        tip = f"<title>{_escaped(point.tip)}</title>" if point.tip else ""
        if point.fails:
            yield f'<path class="point" d="M{x:.1f} {y - 4:.1f}l4 4-4 4-4-4z" style="fill:{_BAD}">{tip}</path>'
        else:
            yield f'<circle class="point" cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="{colour}">{tip}</circle>'


def _caption(point: Point, across: _Scale, upward: _Scale) -> str:
    x, y = across.pixel(point.x), upward.pixel(point.y)
    anchor, shift = ("end", -10) if x > (_LEFT + _RIGHT) / 2 else ("start", 10)
    halo = (
        f'style="fill:{_INK};stroke:var(--paper, #fff);stroke-width:4;paint-order:stroke;pointer-events:none"'
    )
    ring = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="7" style="fill:none;stroke:{_INK}"/>'
    return ring + _text(x + shift, y - 8, anchor, point.caption, halo)

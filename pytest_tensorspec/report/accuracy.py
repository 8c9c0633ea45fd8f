"""The results of `tensorspec accuracy`: as lines, as JSON and as a page."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from pytest_tensorspec.accuracy.sweeping import Gap, Sweep, Worst
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.report.plots import Axis, Point, Series, plot
from pytest_tensorspec.report.text import inert

_COLUMNS = ("op", "backend", "dtype", "of", "ulps", "over 1+k", "worst input over 1+k")
_BANDS = 240
"""A plot shows the worst error in each of so many bands of the input's size."""
_LEAST_SHOWN = 0.1
"""Ulps. A smaller error is drawn as none, or it would stretch the axis over hundreds of decades."""
_LEGEND = (
    "Errors are against exact, in ulps of the right value. k is the condition number of the value or the gradient. "
    "inf stands for a NaN or an infinity in the place of a number. "
    "Rows marked ! are over the limit for a case against exact."
)


def _cells(sweep: Sweep) -> list[str]:
    worst = sweep.conditioned
    figures = [f"{sweep.raw.ulps:.3g}", f"{worst.ulps:.3g}{' !' * (worst.ulps > sweep.limit)}"]
    return [
        sweep.function.name,
        sweep.target.label,
        sweep.dtype.name,
        sweep.quantity,
        *figures,
        sweep.line(worst),
    ]


def _remarks(sweep: Sweep) -> Iterator[str]:
    if (worst := sweep.conditioned).ulps > sweep.limit:
        yield f"it gives {worst.found!r}, and {worst.right!r} is right"
    if sweep.raw.ulps > sweep.limit and sweep.raw.point != worst.point and worst.ulps <= sweep.limit:
        yield f"most ulps: {sweep.line(sweep.raw)}"
    if (worst := sweep.subnormal) and worst.ulps > max(sweep.limit, sweep.conditioned.ulps):
        yield f"subnormal inputs, {worst.ulps:.3g} over 1+k: {sweep.line(worst)}"


def _gap(gap: Gap) -> str:
    return f"not swept: {gap.why}"


class Table:
    """Its rows are printed as they come, so the widths are fixed beforehand."""

    def __init__(self, names: Sequence[str], labels: Sequence[str]) -> None:
        self._widths = [max(map(len, [*names, "op"])), max(map(len, [*labels, "backend"])), 8, 8, 9, 11, 0]

    def _row(self, cells: Sequence[str]) -> str:
        return inert("  ".join(map(str.ljust, cells, self._widths)))

    def head(self) -> list[str]:
        return [_LEGEND, "", self._row(_COLUMNS)]

    def lines(self, result: Sweep | Gap) -> list[str]:
        if isinstance(result, Gap):
            return [self._row([result.function.name, result.target.label, result.dtype.name, _gap(result)])]
        indent = " " * (sum(self._widths) + 2 * len(self._widths))
        return [self._row(_cells(result)), *(indent + inert(each) for each in _remarks(result))]


def as_json(result: Sweep | Gap) -> dict[str, Any]:
    """A number that is not finite is a string, as in the log."""
    about = {"op": result.function.name, "backend": result.target.label, "dtype": result.dtype.name}
    if isinstance(result, Gap):
        return about | {"not_swept": result.why}

    def described(worst: Worst) -> dict[str, Any]:
        numbers = {"ulps": worst.ulps, "found": worst.found, "right": worst.right}
        shown = {name: each if math.isfinite(each) else str(each) for name, each in numbers.items()}
        return shown | {"case": result.line(worst)}

    return about | {
        "quantity": result.quantity,
        "points": len(result.points),
        "limit": result.limit,
        "raw": described(result.raw),
        "conditioned": described(result.conditioned),
        "subnormal": result.subnormal and described(result.subnormal),
    }


def _series(sweep: Sweep, sign: int) -> Series:
    chosen = np.sign(sweep.points) == sign
    sizes, errors = np.abs(sweep.points[chosen]), sweep.errors[chosen]
    errors = np.where(errors < _LEAST_SHOWN, 0.0, errors)
    exponents = np.log2(sizes)
    bands = np.digitize(exponents, np.linspace(exponents.min(initial=0), exponents.max(initial=0), _BANDS))
    rising = np.argsort(errors, kind="stable")
    worst = dict(zip(bands[rising].tolist(), rising.tolist(), strict=True)).values()
    points = [
        Point(sizes[at], errors[at], f"{errors[at]:.3g} ulps at {sign * sizes[at]:.6g}") for at in worst
    ]
    return Series(f"{sweep.quantity}, x {'>' if sign > 0 else '<'} 0", points)


class AccuracyPage:
    """It keeps each function's HTML, and none of its points."""

    def __init__(self) -> None:
        self._sections: list[str] = []

    def add(self, results: Sequence[Sweep | Gap]) -> None:
        """All are of one function."""
        sweeps = [each for each in results if isinstance(each, Sweep)]
        failing = sum(each.conditioned.ulps > each.limit for each in sweeps)
        tag = f'<span class="tag {"bad" if failing else "good" if sweeps else "neutral"}">'
        title = f"{tag}{failing} of {len(sweeps)} fail</span><b>{_escaped(results[0].function.name)}</b>"
        head = "".join(f"<th>{each}</th>" for each in _COLUMNS[1:])
        plots = "".join(_plots(sweeps))
        self._sections.append(
            f"<details{' open' * (not self._sections)}><summary>{title}</summary><div>"
            f"<table><tr>{head}</tr>{''.join(map(_html_row, results))}</table>{plots}</div></details>"
        )

    def write(self, path: Path, versions: Sequence[str]) -> None:
        style = (files("pytest_tensorspec.report") / "assets" / "page.css").read_text("utf-8")
        page = (
            '<!doctype html><html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>tensorspec accuracy</title><style>{style}</style></head><body><h1>tensorspec accuracy</h1>"
            f'<p class="quiet">{_escaped(", ".join(versions))}</p><p>{_LEGEND}</p>'
            f"{''.join(self._sections)}</body></html>\n"
        )
        with atomic_write(path) as file:
            file.write(page.encode())


def _escaped(text: str) -> str:
    return html.escape(inert(text))


def _html_row(result: Sweep | Gap) -> str:
    if isinstance(result, Gap):
        cells = f"<td>{_escaped(result.target.label)}</td><td>{result.dtype.name}</td>"
        return f'<tr>{cells}<td colspan="4" class="quiet">{_escaped(_gap(result))}</td></tr>'
    *figures, line = map(_escaped, _cells(result)[1:])
    remarks = "".join(f'<p class="quiet">{_escaped(each)}</p>' for each in _remarks(result))
    cells = "".join(f"<td{' class=bad' * each.endswith('!')}>{each}</td>" for each in figures)
    return f'<tr>{cells}<td style="text-align:left"><code>{line}</code>{remarks}</td></tr>'


def _plots(sweeps: Sequence[Sweep]) -> Iterator[str]:
    for target, dtype in dict.fromkeys((each.target, each.dtype) for each in sweeps):
        own = [each for each in sweeps if (each.target, each.dtype) == (target, dtype)]
        series = [_series(each, sign) for each in own for sign in (1, -1)]
        yield f"<h3>{_escaped(target.label)}, {dtype.name}</h3>"
        yield plot(series, Axis("size of the input"), Axis("error in ulps"))

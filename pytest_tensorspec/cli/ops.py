"""`tensorspec ops`."""

from __future__ import annotations

import re
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.names import op_name
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.bindings import VOCABULARIES, stated_bindings
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.paddle_names import COMPAT
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.targets import BACKENDS

_ALL = ("paddle", *VOCABULARIES)
_NO_MAPPING = "-"


def ops(
    pattern: Annotated[str, typer.Argument(metavar="[REGEX]", help="Only the ops that match.")] = "",
    vocabulary: Annotated[str | None, typer.Option(metavar="NAME", help="Only paddle, torch or jax.")] = None,
) -> None:
    """List the ops of each vocabulary, and how each framework computes them."""
    if vocabulary not in (None, *_ALL):
        raise TensorspecError(unknown("vocabulary", str(vocabulary), _ALL))
    try:
        matches = re.compile(pattern).search
    except re.error as error:
        raise TensorspecError(f"{pattern!r} is not a regular expression: {error}") from None
    catalog, tables = Catalog(load_settings().catalog), []
    if vocabulary in (None, "paddle"):
        rows = {name: [*_kinds([catalog.op(name)]), ""] for name in filter(matches, catalog.names())}
        tables += [_table("op", "", rows)] if rows else []
    for each in _ALL if vocabulary is None else [vocabulary]:
        names = set(filter(matches, [*stated_bindings(each), *(COMPAT if each == "paddle" else ())]))
        if op_name(pattern).startswith(f"{each}."):  # Methods and operators are not listed, unless asked for.
            names.add(op_name(pattern))
        rows = {name: _bound_row(catalog, name) for name in sorted(names) if catalog.forms(name)}
        tables += [_table(f"{each} function", "bound to", rows)] if rows else []
    print("\n\n".join(tables) or _table("op", "", {}))


def _kinds(forms: list[Op]) -> list[str]:
    """For each backend, the kind of mapping of the first form that has one."""
    return [
        next(
            (form.mapping(each, each).kind for form in forms if not form.why_unmapped(each, each)),
            _NO_MAPPING,
        )
        for each in BACKENDS
    ]


def _bound_row(catalog: Catalog, name: str) -> list[str]:
    forms = catalog.forms(name)
    meanings = dict.fromkeys(form.op.name if form.op else "a formula of its own" for form in forms)
    return [*_kinds(list(forms)), ", ".join(meanings)]


def _table(title: str, last_title: str, rows: dict[str, list[str]]) -> str:
    totals = [str(sum(row[at] != _NO_MAPPING for row in rows.values())) for at in range(len(BACKENDS))]
    lines = [(title, [*BACKENDS, last_title]), *rows.items(), (f"{len(rows)} ops", totals)]
    width = max(len(name) for name, _ in lines)
    return "\n".join(
        f"{name:<{width}}  " + "".join(f"{cell:<9}" for cell in row).rstrip() for name, row in lines
    )

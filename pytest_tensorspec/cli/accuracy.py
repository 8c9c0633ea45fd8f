"""`tensorspec accuracy`: the worst errors of functions of one number."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import DTYPES, TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.accuracy.functions import Function, function_of, functions_matching
from pytest_tensorspec.accuracy.sweeping import Sweep, sweep
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.report.accuracy import AccuracyPage, Table, as_json
from pytest_tensorspec.runtime.pool import Pool

_DTYPES = ("float16", "bfloat16", "float32", "float64")
_SPECIAL = "special."


def accuracy(
    backend: Annotated[list[str], typer.Option("--backend", "--target", metavar="SPEC", help="Repeatable.")],
    pattern: Annotated[str | None, typer.Argument(metavar="[REGEX]", help="Only the ops that match.")] = None,
    case: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="A call whose one tensor is swept, as with other options. Repeatable."
        ),
    ] = None,
    dtype: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeatable. All four by default.")
    ] = None,
    html: Annotated[Path | None, typer.Option("--html", "-o", metavar="FILE", help="Write the page.")] = None,
    json_lines: Annotated[bool, typer.Option("--json", help="Print each row as a line of JSON.")] = False,
    seed: int | None = None,
) -> None:
    """Sweep elementwise functions, and show their worst errors in ulps against exact, with the inputs."""
    settings = load_settings(seed=seed)
    targets = list(dict.fromkeys(map(settings.target, backend)))
    if strangers := [name for name in dtype or () if name not in _DTYPES]:
        raise TensorspecError(f"{unknown('dtype', strangers[0], _DTYPES)} (there are {', '.join(_DTYPES)})")
    if html and not html.absolute().parent.is_dir():
        raise TensorspecError(f"cannot write {html}: {html.parent} is not a folder")
    dtypes = [DTYPES[name] for name in dict.fromkeys(dtype or _DTYPES)]
    functions = _functions(pattern, case or [], Catalog(settings.catalog))
    table = Table([each.name for each in functions], [each.label for each in targets])
    page, has_swept = AccuracyPage(), False
    with contextlib.closing(Pool(settings, tell)) as pool:
        for target in targets:
            pool.worker(target).connect()
        versions = [f"{each.label} {pool.worker(each).info['version']}" for each in targets]
        if not json_lines:
            print(*table.head(), sep="\n")
        for number, function in enumerate(functions, 1):
            tell(f"sweeping {function.name}, {number} of {len(functions)}")
            results = []
            for result in sweep(function, targets, dtypes, pool, settings.seed):
                print(
                    *[json.dumps(as_json(result))] if json_lines else table.lines(result),
                    sep="\n",
                    flush=True,
                )
                results.append(result)
            has_swept |= any(isinstance(each, Sweep) for each in results)
            if html:
                page.add(results)
    if html:
        page.write(html, versions)
        tell(f"wrote {html}")
    if not has_swept:
        raise TensorspecError("nothing could be swept")


def _functions(pattern: str | None, texts: list[str], catalog: Catalog) -> list[Function]:
    written = [function_of(text, catalog) for text in texts]
    if written and pattern is None:
        return written
    try:
        matching = functions_matching(re.compile(pattern or ""), catalog)
    except re.error as error:
        raise TensorspecError(f"{pattern!r} is not a regular expression: {error}") from None
    ordinary = [each for each in matching if not each.name.startswith(_SPECIAL)]
    if ordinary and len(ordinary) < len(matching) and "special" not in (pattern or ""):
        left_out = len(matching) - len(ordinary)
        tell(
            f"{left_out} of {_SPECIAL}* are left out, as they take minutes each; put 'special' into the pattern"
        )
        matching = ordinary
    if not matching:
        raise TensorspecError(
            f"no function of one number matches {pattern!r}; give any other call of one tensor with --case"
        )
    return [*matching, *written]

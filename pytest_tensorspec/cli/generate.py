"""`tensorspec generate`: random valid programs, as a case file."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.generate.dialects import DIALECTS
from pytest_tensorspec.generate.programs import header, programs


def generate(
    framework: Annotated[str, typer.Option(metavar="NAME", help="torch, jax or paddle.")],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many programs.")] = 100,
    seed: Annotated[int, typer.Option(metavar="S", help="The same seed gives the same file.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A text file. By default, stdout.")
    ] = None,
) -> None:
    """Write random valid programs, which hold a framework's compiled mode against its eager mode."""
    if framework not in DIALECTS:
        raise TensorspecError(unknown("framework", framework, DIALECTS))
    lines = itertools.islice(programs(framework, seed), count)
    origin = f"# tensorspec generate --framework {framework} --count {count} --seed {seed}\n"
    text = header(framework) + origin + "".join(f"{line}\n" for line in lines)
    if output is None:
        print(text, end="")
        return
    if output.suffix == ".tscase":
        raise TensorspecError(f"programs are written as text; name a .txt file, and pack that into {output}")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise TensorspecError(f"cannot write {output}: {error.strerror}") from None

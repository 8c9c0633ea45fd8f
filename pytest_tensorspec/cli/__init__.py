"""The `tensorspec` command."""

from __future__ import annotations

import io
import sys

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cli import (
    accuracy,
    compare,
    files,
    generate,
    ops,
    paddleapitest,
    record,
    report,
    running,
    shrinking,
    targets,
    triage,
)
from pytest_tensorspec.report.text import inert

app = typer.Typer(
    help="Check deep-learning operators across frameworks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    running.run,
    shrinking.shrink,
    generate.generate,
    accuracy.accuracy,
    files.pack,
    files.unpack,
    files.check,
    files.suites,
    ops.ops,
    targets.setup,
    targets.doctor,
    report.report,
    triage.diff,
    triage.known,
):
    app.command()(command)
app.command(context_settings={"allow_interspersed_args": False})(record.record)
_OWN_PARSING = {"ignore_unknown_options": True, "allow_extra_args": True}
app.command(context_settings=_OWN_PARSING)(compare.compare)
app.command(context_settings=_OWN_PARSING, add_help_option=False)(paddleapitest.paddleapitest)


def main() -> None:
    """Exit 0 on success, 1 where a check fails, and 2 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except TensorspecError as error:
        print(f"error: {inert(str(error))}", file=sys.stderr)
        sys.exit(2)

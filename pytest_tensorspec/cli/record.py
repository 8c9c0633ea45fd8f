"""`tensorspec record`: runs the user's script with the recorder in it, and makes a case file of its journals."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

import framework_workers.record
from framework_workers.record.journal import Contents, Entry, Options, read_journals, write_options
from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.definitions import paddle_operations
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.generate.programs import header
from pytest_tensorspec.report.text import inert

FRAMEWORKS = ("torch", "paddle", "jax")
LEVELS = ("function", "aten")
_STARTUP = Path(framework_workers.record.__file__).with_name("startup")


def record(
    command: Annotated[list[str], typer.Argument(metavar="-- PYTHON SCRIPT...", show_default=False)],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A text file.")],
    level: Annotated[
        str, typer.Option(metavar="NAME", help="Of torch's calls: function, or aten with the backward pass.")
    ] = "function",
    framework: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only torch, paddle or jax. By default, all.")
    ] = None,
    integer_values: Annotated[
        int, typer.Option(min=0, metavar="N", help="Store integer and boolean tensors of up to N elements.")
    ] = 256,
    float_values: Annotated[
        int, typer.Option(min=0, metavar="N", help="Store float and complex tensors of up to N elements.")
    ] = 0,
    variants: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most calls that differ only in plain numbers.")
    ] = 16,
) -> None:
    """Run a script, and write the distinct calls that it makes as cases. Exits as the script does."""
    if framework not in (None, *FRAMEWORKS):
        raise TensorspecError(unknown("framework", str(framework), FRAMEWORKS))
    if level not in LEVELS:
        raise TensorspecError(unknown("level", level, LEVELS))
    _check_output(output)
    frameworks = [framework] if framework else list(FRAMEWORKS)
    options = Options(frameworks, level, integer_values, float_values, variants, sorted(paddle_operations()))
    with tempfile.TemporaryDirectory(prefix="tensorspec-record-", ignore_cleanup_errors=True) as folder:
        write_options(folder, options)
        status = _run(command, folder)
        journals = list(read_journals(folder))
    recording = _Recording(journals)
    notes = recording.notes()
    if status:
        notes.append(f"warning: the script ended with {_ending(status)}, so later calls are missing")
    if recording.lines:
        _write(output, recording, notes)
    for note in notes:
        tell(note)
    if not recording.lines:
        tell(f"error: {_why_empty(journals, frameworks)}, so {output} was not written")
    if status or not recording.lines:
        raise typer.Exit(128 - status if status < 0 else status or 2)


def _check_output(output: Path) -> None:
    """Before the script runs, which may take hours."""
    if output.suffix in (".tscase", ".py", ".xz", ".gz"):
        raise TensorspecError(f"calls are written as plain text; name a .txt file in the place of {output}")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        is_new = not output.exists()
        output.open("a").close()
        if is_new:
            output.resolve().unlink()
    except OSError as error:
        raise TensorspecError(f"cannot write {output}: {error.strerror}") from None


def _run(command: list[str], folder: str) -> int:
    """A signal that is meant to end the recording ends the script, and the file is still written."""
    path = os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH"))))
    try:
        script = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path, "TENSORSPEC_RECORD": folder})
    except OSError as error:
        advice = f"; name the interpreter too: -- python {shlex.join(command)}" * command[0].endswith(".py")
        raise TensorspecError(f"cannot run {command[0]}: {error.strerror}{advice}") from None
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The terminal sends it to the script as well.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: script.send_signal(received))
    return script.wait()


def _ending(status: int) -> str:
    return f"status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"


def _why_empty(journals: list[Contents], frameworks: list[str]) -> str:
    if journals:
        return "the script made no call that can be written"
    return (
        f"no process imported {' or '.join(frameworks)} with the recorder in it "
        "(it comes by PYTHONPATH, which python -E, -I and -S ignore)"
    )


def _calls(count: int) -> str:
    return f"{count} call{'s' * (count != 1)}"


@dataclass(slots=True)
class _Line:
    text: str
    place: str
    without_dropout: str | None
    count: int = 0


def _without_dropout(case: Case, signature: Signature | None) -> str | None:
    """Attention with dropout counts only by its distribution, in which a leaking mask would not show."""
    if signature is None or "attention" not in case.op:
        return None
    given = signature.bind(case.args, dict(case.kwargs))
    if not (rates := {name: 0.0 for name in ("dropout_p", "dropout") if given.get(name)}):
        return None
    args, kwargs = signature.unbind(given | rates, case.args, dict(case.kwargs))
    return render_case(replace(case, args=tuple(args), kwargs=tuple(kwargs.items())))


class _Recording:
    """The calls of all processes. Each line is known to parse, and to bind to its op."""

    def __init__(self, journals: list[Contents]) -> None:
        self._catalog = Catalog()
        self._by_key: dict[str, _Line] = {}
        self.lines: dict[str, _Line] = {}
        """By their text."""
        self._left_out: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each reason, the calls of each op."""
        self._warnings = dict.fromkeys(each for journal in journals for each in journal.warnings)
        calls: Counter[str] = Counter()
        for journal in journals:
            for entry, count in journal.entries:
                calls[journal.framework] += self._add(entry, count)
        self.framework = max(calls, key=calls.__getitem__, default="")
        """The one with the most distinct calls. A script may use another to load its data."""

    def _add(self, entry: Entry, count: int) -> bool:
        if entry.left_out:
            self._left_out[entry.left_out][entry.op] += count
            return False
        if entry.key not in self._by_key:
            try:
                case = parse_case(entry.line)
                op = self._catalog.check(case)
            except CaseError as error:
                self._left_out[f"an invalid line ({error})"][entry.op] += count
                return False
            line = _Line(render_case(case), entry.place, _without_dropout(case, op.signature))
            self._by_key[entry.key] = self.lines.setdefault(line.text, line)
        self._by_key[entry.key].count += count
        return True

    def notes(self) -> list[str]:
        written = sum(line.count for line in self.lines.values())
        missing = sum(ops.total() for ops in self._left_out.values())
        notes = [f"recorded {_calls(written)} as {len(self.lines)} cases, and left out {missing}"]
        for why, ops in self._left_out.items():
            listed = ", ".join(f"{op} ({count})" for op, count in ops.most_common())
            notes.append(f"left out {_calls(ops.total())} for {why}: {listed}")
        return notes + [f"warning: {each}" for each in self._warnings]

    def commented_lines(self) -> Iterator[str]:
        for line in self.lines.values():
            yield f"{line.text}  # {_calls(line.count)}, first at {inert(line.place)}"
            if line.without_dropout and line.without_dropout not in self.lines:
                yield f"{line.without_dropout}  # the call above, without its dropout"


def _write(output: Path, recording: _Recording, notes: list[str]) -> None:
    lines = [*(f"# {inert(each)}" for each in notes), *recording.commented_lines()]
    text = header(recording.framework) + "".join(f"{line}\n" for line in lines)
    try:
        output.write_text(text, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise TensorspecError(f"cannot write {output}: {error.strerror}") from None

"""`tensorspec paddleapitest`: PaddleAPITest's command line, as a thin layer over a pytest run."""

from __future__ import annotations

import argparse
import glob
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import unseen
from pytest_tensorspec.cases.text_file import TextFile
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.cli.paddleapitest.flags import chosen_gpus, notes, parse_flags, pytest_options
from pytest_tensorspec.cli.paddleapitest.sanitizer import Sanitizer
from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.report.paddleapitest import LogFolder, list_of
from pytest_tensorspec.report.records import record_from_json

_BATCH = 50_000
"""Lines in one pytest run, so that millions fit in memory."""
_RAN_TO_THE_END = (0, 1, 5)
"""pytest's exit codes for passes, failures and no items."""


def _lines(options: argparse.Namespace) -> Iterator[str]:
    files = [options.api_config_file] if options.api_config_file else []
    for pattern in filter(None, map(str.strip, options.api_config_file_pattern.split(","))):
        if not (matches := sorted(glob.glob(pattern, recursive=True))):
            raise TensorspecError(f"--api_config_file_pattern: no file matches {pattern!r}")
        files += matches
    if not files and not options.api_config.strip():
        raise TensorspecError("give --api_config, --api_config_file or --api_config_file_pattern")
    sources = [TextFile(Path(file)) for file in files]
    if empty := [each.path for each in sources if next(each.lines(), None) is None]:
        raise TensorspecError(f"{empty[0]} holds no cases")
    yield from filter(None, map(str.strip, options.api_config.splitlines()))
    yield from (line.strip() for source in sources for _, line in source.lines())


class _Run:
    """Runs lines in batches, each a pytest process, and files their results."""

    def __init__(self, options: argparse.Namespace, passed_on: list[str]) -> None:
        gpus = chosen_gpus(options)
        self._options, self._words = options, pytest_options(options, len(gpus)) + passed_on
        self._env = os.environ | ({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {})
        self._sanitizer = Sanitizer.of(options)
        self.folder = LogFolder(options.log_dir)
        self.counts = Counter[str]()
        """Of the lines in each list."""
        self.failed = self.has_verdict = False

    def run_all(self, lines: Iterator[str]) -> None:
        while batch := list(islice(lines, 1 if self._sanitizer else _BATCH)):
            self._run_batch(batch)

    def _run_batch(self, lines: list[str]) -> None:
        """Results come through a pipe, so the lists are current when the run is killed."""
        pending, sanitizer = self.folder.folder / "pending.txt", self._sanitizer
        pending.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        reader, writer = os.pipe()
        command = [*(sanitizer.command if sanitizer else ()), sys.executable, "-m", "pytest", "-q"]
        command += [
            "-p",
            "no:cacheprovider",
            f"--tscase={pending}",
            f"--tscase-log=/dev/fd/{writer}",
            *self._words,
        ]
        try:
            with (
                subprocess.Popen(command, env=self._env, pass_fds=[writer]) as process,
                open(reader, encoding="utf-8") as results,
            ):
                os.close(writer)
                for raw in sanitizer.judged(list(results), process.wait()) if sanitizer else results:
                    self._file(raw, lines)
        finally:
            pending.unlink(missing_ok=True)
        if sanitizer:  # Its one result already holds what the exit code says.
            return
        if process.returncode not in _RAN_TO_THE_END:
            raise typer.Exit(process.returncode)
        self.failed |= process.returncode == 1

    def _file(self, raw: str, lines: list[str]) -> None:
        record = record_from_json(json.loads(raw))
        numbers = [record.line, *(record.duplicate_lines or ())]
        same = [lines[number - 1] for number in numbers if number]
        if record.cause_kind is Cause.SPOILS_WORKER:
            self.counts.subtract(self.folder.withdraw(same))
        if same and self._options.record_accuracy_tolerance:
            self.folder.add_errors(record, same[0])
        if same:
            self.folder.add_times(record, same[0])
        listed = list_of(record, wants_equality=bool(self._options.accuracy_manual_threshold_config))
        self.folder.add(record, same, raw, listed)
        self.counts[listed] += len(same)
        self.failed |= record.outcome.fails
        self.has_verdict |= record.has_verdict


def paddleapitest(context: typer.Context) -> None:
    """Run with PaddleAPITest's flags, and write its lists."""
    passed_on = [word for word in context.args if word.startswith("--tscase-")]
    options = parse_flags([word for word in context.args if word not in passed_on])
    for note in notes(options):
        tell(f"note: {note}")
    if options.retest and not options.log_dir.is_dir():
        raise TensorspecError(
            f"--retest needs the lists of an earlier run, and there is no {options.log_dir}"
        )
    try:
        run = _Run(options, passed_on)
        if options.retest:
            run.run_all(iter(run.folder.reopen([name.strip() for name in options.retest.split(",")])))
            run.folder.reopened.unlink()
        elif options.use_dump:  # It is wanted for a line that has already run, too.
            run.folder.withdraw([options.api_config.strip()])
            run.run_all(iter([options.api_config.strip()]))
        else:
            run.run_all(unseen(_lines(options), str, run.folder.done))
    except OSError as error:
        raise TensorspecError(f"cannot write into {options.log_dir}: {error.strerror}") from None
    told = ", ".join(f"{count} {name}" for name, count in (+run.counts).most_common())
    nothing = "those lists are empty" if options.retest else "checkpoint.txt already holds every line"
    print(f"{options.log_dir}: {told or nothing}")
    raise typer.Exit(1 if run.failed or (told and not run.has_verdict) else 0)

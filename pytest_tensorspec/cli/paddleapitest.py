"""`tensorspec paddleapitest`: PaddleAPITest's command line, as a thin layer over a pytest run."""

from __future__ import annotations

import argparse
import glob
import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import typer

from framework_workers.spec import TensorspecError
from framework_workers.transport.cuda_driver import CudaError, Driver
from pytest_tensorspec.cases.entries import unseen
from pytest_tensorspec.cases.text_file import TextFile
from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.report.paddleapitest import LogFolder, list_of
from pytest_tensorspec.report.records import record_from_json

_BATCH = 50_000
"""Lines in one pytest run, so that millions fit in memory."""
_MODES = ("accuracy", "paddle_only", "paddle_cinn", "accuracy_stable")
_THEIR_TOLERANCE = 1e-2


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0", "yes", "no"):
        raise argparse.ArgumentTypeError(f"takes True or False, not {text!r}")
    return text.lower() in ("true", "1", "yes")


def _parser() -> argparse.ArgumentParser:
    """argparse, because a switch is written both as `--flag=True` and bare."""
    parser = argparse.ArgumentParser(
        "tensorspec paddleapitest",
        allow_abbrev=False,
        epilog="Options that start with --tscase- go on to pytest.",
    )
    for name in ("api_config", "api_config_file", "api_config_file_pattern", "gpu_ids"):
        parser.add_argument(f"--{name}", default="")
    for name in (*_MODES, "test_cpu", "test_amp", "bitwise_alignment"):
        parser.add_argument(
            f"--{name}", type=_switch, nargs="?", const=True, default=False, metavar="True|False"
        )
    for name in ("atol", "rtol"):
        parser.add_argument(f"--{name}", type=float, help="without either, the built-in rule applies")
    parser.add_argument("--random_seed", type=int)
    parser.add_argument("--timeout", type=float, default=1800)
    parser.add_argument("--num_gpus", type=int, default=-1)
    parser.add_argument("--num_workers_per_gpu", type=int, default=1)
    parser.add_argument("--log_dir", type=Path, default=Path("test_log"))
    return parser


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


def _gpus(options: argparse.Namespace) -> list[str]:
    """What CUDA_VISIBLE_DEVICES is to hold."""
    ids = []
    if options.gpu_ids not in ("", "-1"):
        for part in options.gpu_ids.split(","):
            if not (match := re.fullmatch(r"\s*(\d{1,3})(?:-(\d{1,3}))?\s*", part)):
                raise TensorspecError(
                    f"--gpu_ids takes numbers and ranges, as in 0,2-3, not {options.gpu_ids!r}"
                )
            ids += map(str, range(int(match[1]), int(match[2] or match[1]) + 1))
    else:
        try:
            count = Driver(0).count
        except CudaError as error:
            raise TensorspecError(f"there is no GPU here ({error}); use --test_cpu=True") from None
        ids = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")
    if not ids or options.num_gpus > len(ids):
        raise TensorspecError(f"--num_gpus={options.num_gpus}, but {len(ids)} GPU(s) are chosen")
    return ids[: options.num_gpus] if options.num_gpus > 0 else ids


def _pytest_options(options: argparse.Namespace, gpus: int) -> list[str]:
    modes = [
        mode
        for mode in _MODES
        if getattr(options, mode) and (mode, options.accuracy_stable) != ("accuracy", True)
    ]
    if len(modes) != 1:
        raise TensorspecError(f"choose one of {', '.join(f'--{mode}=True' for mode in _MODES)}")
    keys = ",device=cuda" * (not options.test_cpu)
    if options.test_amp:
        keys += f",amp={'bfloat16' if options.test_cpu else 'float16'}"
    reference = "none" if options.paddle_only else f"{'paddle' if options.paddle_cinn else 'torch'}{keys}"
    words = [
        f"--tscase-target=paddle{keys}{',mode=compiled' * options.paddle_cinn}",
        f"--tscase-reference={reference}",
    ]
    words += [f"--tscase-timeout={options.timeout}", *["--tscase-repeat"] * options.accuracy_stable]
    if options.random_seed is not None:
        words.append(f"--tscase-seed={options.random_seed}")
    limits = (0.0, 0.0) if options.bitwise_alignment else (options.atol, options.rtol)
    if limits != (None, None):
        atol, rtol = (_THEIR_TOLERANCE if limit is None else limit for limit in limits)
        words.append(f"--tscase-threshold=allclose(atol={atol}, rtol={rtol})")
    each = (
        options.num_workers_per_gpu
        if options.num_workers_per_gpu > 0
        else max((os.cpu_count() or 1) // (2 * gpus), 1)
    )
    return words + [f"--numprocesses={each * gpus}"] * (each * gpus > 1)


def _run_batch(
    lines: list[str], words: list[str], env: dict[str, str], folder: LogFolder, counts: Counter[str]
) -> bool:
    """Whether a case failed. Results come through a pipe, so the lists are current when the run is killed."""
    pending, failed = folder.folder / "pending.txt", False
    pending.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    reader, writer = os.pipe()
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--tscase={pending}",
        f"--tscase-log=/dev/fd/{writer}",
    ]
    try:
        with (
            subprocess.Popen([*command, *words], env=env, pass_fds=[writer]) as process,
            open(reader, encoding="utf-8") as results,
        ):
            os.close(writer)
            for raw in results:
                record = record_from_json(json.loads(raw))
                numbers = [record.line, *(record.duplicate_lines or ())]
                same = [lines[number - 1] for number in numbers if number]
                if record.cause_kind is Cause.SPOILS_WORKER:
                    counts.subtract(folder.withdraw(same))
                folder.add(record, same, raw)
                counts[list_of(record)] += len(same)
                failed |= record.outcome.fails
    finally:
        pending.unlink(missing_ok=True)
    if process.returncode not in (0, 1, 5):
        raise typer.Exit(process.returncode)
    return failed or process.returncode == 1


def paddleapitest(context: typer.Context) -> None:
    """Run with PaddleAPITest's flags, and write its lists."""
    passed_on = [word for word in context.args if word.startswith("--tscase-")]
    options = _parser().parse_args([word for word in context.args if word not in passed_on])
    gpus = [] if options.test_cpu else _gpus(options)
    words = _pytest_options(options, len(gpus) or 1) + passed_on
    env = os.environ | ({"CUDA_VISIBLE_DEVICES": ",".join(gpus)} if gpus else {})
    counts, failed = Counter[str](), False
    try:
        folder = LogFolder(options.log_dir)
        fresh = unseen(_lines(options), str, folder.done)
        while lines := list(islice(fresh, _BATCH)):
            failed |= _run_batch(lines, words, env, folder, counts)
    except OSError as error:
        raise TensorspecError(f"cannot write into {options.log_dir}: {error.strerror}") from None
    told = ", ".join(f"{count} {name}" for name, count in (+counts).most_common())
    print(f"{options.log_dir}: {told or 'checkpoint.txt already holds every line'}")
    raise typer.Exit(1 if failed else 0)

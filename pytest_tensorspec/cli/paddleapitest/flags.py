"""PaddleAPITest's flags: which there are, which do nothing here, and what the others mean to pytest."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from framework_workers.spec import TensorspecError
from framework_workers.transport.cuda_driver import CudaError, Driver
from pytest_tensorspec.cli.paddleapitest.thresholds import manual_rules

_THEIR_TOLERANCE = 1e-2
_YES, _NO = ("true", "1", "yes", "y"), ("false", "0", "no", "n")


class _Mode(NamedTuple):
    target: str
    reference: str | None
    options: tuple[str, ...] = ()


_MODES = {
    "accuracy": _Mode("paddle", "torch"),
    "accuracy_dual_gpu": _Mode("paddle", "torch"),
    "accuracy_stable": _Mode("paddle", "torch", ("--tscase-repeat",)),
    "accuracy_stable_dual_gpu": _Mode("paddle", "torch", ("--tscase-repeat",)),
    "paddle_only": _Mode("paddle", None),
    "paddle_cinn": _Mode("paddle,mode=compiled", "paddle"),
    "paddle_custom_device": _Mode("paddle,place=custom", "paddle"),
    "paddle_gpu_performance": _Mode("paddle", None, ("--tscase-time",)),
    "torch_gpu_performance": _Mode("torch", None, ("--tscase-time",)),
    "paddle_torch_gpu_performance": _Mode("paddle", "torch", ("--tscase-time",)),
}
_ONE_CARD = "compares on the card that ran the case, and uses no second one"
_NOTES = {
    "accuracy_dual_gpu": _ONE_CARD,
    "accuracy_stable_dual_gpu": _ONE_CARD,
    "use_gpu_mode": "changes nothing: inputs are generated on the host, and large results are compared on the GPU",
    "show_runtime_status": "changes nothing: pytest shows the progress",
    "use_cached_numpy": "changes nothing: a case's text and the seed decide its data",
    "required_memory": "changes nothing: no run waits for memory, and a case that does not fit is listed under oom",
    "custom_device_vs_gpu_mode": "changes nothing without --custom_device_vs_gpu",
}
_NEEDS = {
    "test_backward": "paddle_cinn",
    "dump_dir": "use_dump",
    "sanitizer_command": "use_compute_sanitizer",
    "sanitizer_error_exitcode": "use_compute_sanitizer",
}
"""A flag that only qualifies another."""
_SWITCHES = (
    *_MODES,
    *("test_cpu", "test_amp", "bitwise_alignment", "test_backward", "use_dump", "use_compute_sanitizer"),
    *("use_gpu_mode", "show_runtime_status", "use_cached_numpy", "custom_device_vs_gpu"),
)


def _switch(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise argparse.ArgumentTypeError(f"takes True or False, not {text!r}")
    return text.lower() in _YES


def parse_flags(words: list[str]) -> argparse.Namespace:
    """By argparse, because a switch is written both as `--flag=True` and bare. A switch that is not given is None."""
    parser = argparse.ArgumentParser(
        "tensorspec paddleapitest",
        allow_abbrev=False,
        epilog="Options that start with --tscase- go on to pytest.",
    )
    for name in ("api_config", "api_config_file", "api_config_file_pattern", "gpu_ids", "retest"):
        parser.add_argument(f"--{name}", default="")
    for flags in (*([f"--{name}"] for name in _SWITCHES), ["--record_accuracy_tolerance", "--test_tol"]):
        parser.add_argument(*flags, type=_switch, nargs="?", const=True, metavar="True|False")
    for name in ("atol", "rtol"):
        parser.add_argument(f"--{name}", type=float, help="without either, the built-in rule applies")
    for name in (
        "accuracy_manual_threshold_config",
        "dump_dir",
        "sanitizer_command",
        "custom_device_vs_gpu_mode",
    ):
        parser.add_argument(f"--{name}")
    for name in ("random_seed", "sanitizer_error_exitcode"):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--required_memory", type=float)
    parser.add_argument("--timeout", type=float, default=1800)
    parser.add_argument("--num_gpus", type=int, default=-1)
    parser.add_argument("--num_workers_per_gpu", type=int, default=1)
    parser.add_argument("--log_dir", type=Path, default=Path("test_log"))
    options = parser.parse_args(words)
    if options.custom_device_vs_gpu:
        raise TensorspecError(
            "--custom_device_vs_gpu is not supported, since both sides of a case run on one host. Use "
            "--paddle_custom_device, or save each host's results with --tscase-dump=FOLDER for `tensorspec compare`"
        )
    has_more = options.retest or options.api_config_file or options.api_config_file_pattern
    if options.use_dump and (has_more or len(options.api_config.strip().splitlines()) != 1):
        raise TensorspecError(
            "--use_dump saves one case, which --api_config gives; for many, use --tscase-dump=FOLDER"
        )
    return options


def notes(options: argparse.Namespace) -> Iterator[str]:
    """On the flags that are given, and do less than they do in PaddleAPITest."""
    given = vars(options)
    yield from (f"--{name} {note}" for name, note in _NOTES.items() if given[name])
    for name, needed in _NEEDS.items():
        if given[name] is not None and not given[needed]:
            yield f"--{name} changes nothing without --{needed}"
    if options.accuracy_manual_threshold_config and (options.atol or options.rtol):
        yield "--atol and --rtol change nothing beside --accuracy_manual_threshold_config"
    if options.retest and (options.api_config or options.api_config_file or options.api_config_file_pattern):
        yield "--retest runs the lines of its lists, and no others"
    if options.use_compute_sanitizer and options.num_workers_per_gpu != 1:
        yield "--num_workers_per_gpu changes nothing under a sanitizer, which gets one line at a time"


def chosen_gpus(options: argparse.Namespace) -> list[str]:
    """What CUDA_VISIBLE_DEVICES is to hold."""
    if options.test_cpu or options.paddle_custom_device:
        return []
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


def _mode(options: argparse.Namespace) -> _Mode:
    """The accuracy modes add to each other, and no others go together."""
    names = [name for name in _MODES if getattr(options, name)]
    if not names:
        raise TensorspecError(f"choose one of {', '.join(f'--{name}=True' for name in _MODES)}")
    if len(names) > 1 and not all(name.startswith("accuracy") for name in names):
        raise TensorspecError(f"choose one of {', '.join(f'--{name}=True' for name in names)}")
    return _MODES[names[-1]]


def _rules(options: argparse.Namespace) -> list[str]:
    if options.accuracy_manual_threshold_config:
        return manual_rules(Path(options.accuracy_manual_threshold_config))
    limits = (0.0, 0.0) if options.bitwise_alignment else (options.atol, options.rtol)
    if limits == (None, None):
        return []
    atol, rtol = (_THEIR_TOLERANCE if limit is None else limit for limit in limits)
    return [f"allclose(atol={atol}, rtol={rtol})"]


def pytest_options(options: argparse.Namespace, gpus: int) -> list[str]:
    mode, keys = _mode(options), ",device=cuda" * bool(gpus)
    if options.test_amp:
        keys += f",amp={'float16' if gpus else 'bfloat16'}"
    words = [
        f"--tscase-target={mode.target}{keys}",
        f"--tscase-reference={mode.reference + keys if mode.reference else 'none'}",
        f"--tscase-timeout={options.timeout}",
        *mode.options,
        *(f"--tscase-threshold={rule}" for rule in _rules(options)),
    ]
    if options.random_seed is not None:
        words.append(f"--tscase-seed={options.random_seed}")
    if options.paddle_cinn and options.test_backward is False:
        words.append("--tscase-no-grad")
    if options.use_dump:
        words.append(f"--tscase-dump={options.dump_dir or options.log_dir / 'dump'}")
    cards = max(gpus, 1)
    each = options.num_workers_per_gpu
    workers = cards * (each if each > 0 else max((os.cpu_count() or 1) // (2 * cards), 1))
    return words + [f"--numprocesses={workers}"] * (workers > 1 and not options.use_compute_sanitizer)

"""Targets: a framework, in some interpreter, on a device, in a mode."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from framework_workers.spec import Device, SpecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, strings

EXACT = "exact"
"""The oracle, which needs no framework and runs in pytest's own interpreter."""
BACKENDS = {
    "paddle": "framework_workers.backends.paddle:PaddleBackend",
    "torch": "framework_workers.backends.torch:TorchBackend",
    "jax": "framework_workers.backends.jax:JaxBackend",
    EXACT: "framework_workers.backends.exact:ExactBackend",
}
ENTRY_POINT_GROUP = "pytest_tensorspec.backends"
_TRUTH = ("true", "false")
_CHOICES = {
    "mode": ("eager", "compiled"),
    "amp": ("float16", "bfloat16"),
    "staged": _TRUTH,
    "dynamic": _TRUTH,
}
_SPEC_KEYS = ("python", "device", "mode", "amp", "staged", "threads", "compiler", "dynamic", "place")
TABLE_KEYS: dict[str, Types] = {
    **dict.fromkeys(("framework", "backend", "python", "device", "mode", "amp", "compiler", "place"), str),
    **dict.fromkeys(("staged", "dynamic"), bool),
    "threads": int,
    "packages": list,
    "env": dict,
}


@dataclass(frozen=True)
class Target:
    name: str
    framework: str
    device: Device
    device_is_numbered: bool = False
    """Plain `cuda` leaves the choice of a GPU to us."""
    mode: str = "eager"
    amp: str | None = None
    staged: bool | None = None
    threads: int = 1
    python: str | None = None
    packages: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    backend: str | None = None
    """`module:Class` in the adapter folders, to stand in for the framework's own backend."""
    compiler: str | None = None
    dynamic: bool = False
    place: str | None = None
    """An accelerator of Paddle's other than CUDA. Its results cross the host, so its `device` is the CPU."""

    def __hash__(self) -> int:
        return hash(self.label)

    @cached_property
    def label(self) -> str:
        """The identity in node ids, logs and baselines. It leaves the interpreter out, so builds compare."""
        device = str(self.device) if self.device_is_numbered else self.device.kind
        parts = [("device", device, "cpu"), ("mode", self.mode, "eager"), ("amp", self.amp, None)]
        parts += [("compiler", self.compiler, None), ("dynamic", str(self.dynamic).lower(), "false")]
        parts += [("place", self.place, None)]
        return ",".join([self.name, *(f"{key}={value}" for key, value, default in parts if value != default)])

    @property
    def has_our_backend(self) -> bool:
        return self.backend is None and self.framework in BACKENDS

    @property
    def spec(self) -> str:
        """A SPEC that gives this target again."""
        staged = None if self.staged is None else str(self.staged).lower()
        parts = [("staged", staged, None), ("threads", self.threads, 1), ("python", self.python, None)]
        return ",".join(
            [self.label, *(f"{key}={value}" for key, value, default in parts if value != default)]
        )


def installed_backends() -> dict[str, str]:
    """Other packages' backends, as `module:Class`. They are not imported here."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def parse_target(spec: str, tables: Mapping[str, Any], root: Path) -> Target:
    """Read `NAME[,key=value...]`. `tables` are the configured targets, whose paths start at `root`."""
    name, *pairs = (part.strip() for part in re.split(r",(?=\s*\w+\s*=)", spec))
    where = f"[tool.tensorspec.targets.{name}]"
    table = dict(check_table(tables.get(name, {}), TABLE_KEYS, where))
    framework = table.get("framework", name)
    if framework not in BACKENDS and framework not in (others := installed_backends()):
        if name in tables and "framework" not in table:
            raise ConfigError(f'{where} needs a framework, as in framework = "torch"')
        what, names = ("framework", []) if name in tables else ("target", tables)
        raise ConfigError(
            f"{unknown(what, framework, [*BACKENDS, *others, *names])}; a SPEC is NAME[,key=value...]"
        )
    if "python" in table:
        table["python"] = _interpreter(table["python"], root)
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if key not in _SPEC_KEYS:
            raise ConfigError(f"target {spec!r}: {unknown('key', key, _SPEC_KEYS)}")
        table[key] = _interpreter(value, Path.cwd()) if key == "python" else value
    return _target(name, framework, table, f"target {spec!r}")


def _interpreter(given: str, base: Path) -> str:
    """A bare name is looked up on the PATH. Links are not followed: that would leave the venv."""
    if not given:
        raise ConfigError("a target's python is empty; is a variable unset?")
    path = base / os.path.expanduser(given)
    if os.sep not in given and not path.is_dir():
        return given
    return os.path.abspath(path / "bin" / "python" if path.is_dir() else path)


def _target(name: str, framework: str, table: dict[str, Any], where: str) -> Target:
    table |= {key: str(table[key]).lower() for key in ("staged", "dynamic") if key in table}
    for key, choices in _CHOICES.items():
        if key in table and table[key] not in choices:
            raise ConfigError(f"{where}: {unknown(key, table[key], choices)}")
    if not re.fullmatch(r"[1-9]\d{0,3}", str(table.get("threads", 1))):
        raise ConfigError(f"{where}: threads takes a number from 1, not {table['threads']!r}")
    _check_compiling(framework, table, where)
    _check_place(framework, table, where)
    if framework == EXACT and (stated := [key for key in ("device", "mode", "amp") if key in table]):
        raise ConfigError(f"{where}: exact is the oracle, and takes no {stated[0]}")
    device = table.get("device", "cpu")
    try:
        parsed = Device.parse(device)
    except SpecError as error:
        raise ConfigError(f"{where}: {error}") from None
    return Target(
        name,
        framework,
        parsed,
        device.startswith("cuda:"),
        table.get("mode", "eager"),
        table.get("amp"),
        table["staged"] == "true" if "staged" in table else None,
        int(table.get("threads", 1)),
        table.get("python"),
        strings(table.get("packages", []), f"{where}: packages"),
        tuple((key, str(value)) for key, value in table.get("env", {}).items()),
        table.get("backend"),
        table.get("compiler"),
        table.get("dynamic") == "true",
        table.get("place"),
    )


def _check_place(framework: str, table: dict[str, Any], where: str) -> None:
    if "place" not in table:
        return
    if framework != "paddle" or "device" in table:
        raise ConfigError(f"{where}: place is for Paddle alone, and stands instead of device")
    if not re.fullmatch(r"(?!(cpu|gpu|cuda)\b)\w+(:\d+)?", table["place"]):
        raise ConfigError(
            f"{where}: place takes custom, or a name such as xpu or npu:1, not {table['place']!r}; "
            "the CPU and CUDA are named by device"
        )


def _check_compiling(framework: str, table: dict[str, Any], where: str) -> None:
    for key in ("compiler", "dynamic"):
        if table.get(key, "false") == "false":
            continue
        if table.get("mode") != "compiled":
            raise ConfigError(f"{where}: {key} needs mode=compiled")
        if framework == "jax":
            raise ConfigError(f"{where}: jax.jit has no choice of {key}")
    if not re.fullmatch(r"\w+", compiler := table.get("compiler", "none")):
        raise ConfigError(
            f"{where}: compiler takes the name of a backend, such as aot_eager, not {compiler!r}"
        )
    if framework == "paddle" and compiler not in ("CINN", "none"):
        raise ConfigError(f"{where}: {unknown('compiler', compiler, ('CINN', 'none'))}")

"""Settings: `[tool.tensorspec]` in pyproject.toml, with what options change. All is checked up front."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.toml_tables import ConfigError, Types, check_table, load_toml, strings
from pytest_tensorspec.judge.rules import Rule, parse_rule
from pytest_tensorspec.runtime.targets import Target, parse_target

NO_REFERENCE = "none"
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("target", "known_differences", "catalog", "adapters"), (str, list)),
    **dict.fromkeys(("reference", "arbiter", "venv_dir", "memory_budget", "baseline"), str),
    **dict.fromkeys(("install", "repeat", "require_device_compare"), bool),
    **dict.fromkeys(("thresholds", "compare_priority"), list),
    "seed": int,
    **dict.fromkeys(("timeout", "regression_threshold_pct"), (int, float)),
    "targets": dict,
}


@dataclass(frozen=True)
class Sides:
    """Who runs one item."""

    target: Target
    reference: Target | None = None
    arbiter: Target | None = None

    @cached_property
    def use_gpu(self) -> bool:
        return any(target.device.kind == "cuda" for target in self.by_role().values())

    def op_by_op(self) -> Sides:
        """The same sides, with no eager JAX staged unless its SPEC asks for that."""
        return Sides(_op_by_op(self.target), self.reference and _op_by_op(self.reference), self.arbiter)

    def by_role(self) -> dict[str, Target]:
        sides = {"target": self.target, "reference": self.reference, "arbiter": self.arbiter}
        return {role: target for role, target in sides.items() if target}


@dataclass(frozen=True, slots=True)
class Settings:
    root: Path
    venv_dir: Path
    chosen: Header = field(default_factory=Header)
    """The sides that options name."""
    configured: Header = field(default_factory=Header)
    tables: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    timeout: float = 120.0
    rules: tuple[Rule, ...] = ()
    known_differences: tuple[Path, ...] = ()
    catalog: tuple[Path, ...] = ()
    adapters: tuple[Path, ...] = ()
    install: bool = True
    repeat: bool = False
    memory_budget: int | None = None
    compare_priority: tuple[str, ...] = ("torch", "jax", "paddle")
    require_device_compare: bool = False
    baseline: Path | None = None
    """A file, or the folder that has one for each kind of host."""
    regression_threshold_pct: float = 10.0

    def target(self, spec: str) -> Target:
        return parse_target(spec, self.tables, self.root)

    def sides(self, header: Header) -> list[Sides]:
        """Each role comes from the options, else the header, else the configuration, else the default."""
        layers = (self.chosen, header, self.configured, Header(("paddle",), "torch"))
        specs = next(layer.targets for layer in layers if layer.targets)
        others = [
            next(filter(None, (getattr(layer, role) for layer in layers)), NO_REFERENCE)
            for role in ("reference", "arbiter")
        ]
        reference, arbiter = (None if spec == NO_REFERENCE else self.target(spec) for spec in others)
        targets = list(dict.fromkeys(map(self.target, specs)))
        labels = [target.label for target in targets]
        if len(set(labels)) < len(labels):
            raise ConfigError(
                f"two targets are both {max(labels, key=labels.count)!r} in ids and logs; "
                "give each build a name under [tool.tensorspec.targets]"
            )
        return [Sides(*_unstaged(target, reference), arbiter if reference else None) for target in targets]


def _unstaged(target: Target, reference: Target | None) -> tuple[Target, Target | None]:
    """Against its own compiled mode, an eager side must really run op by op."""
    if reference is None or target.framework != reference.framework or target.mode == reference.mode:
        return target, reference
    return _op_by_op(target), _op_by_op(reference)


def _op_by_op(target: Target) -> Target:
    staged_by_default = target.framework == "jax" and target.mode == "eager" and target.staged is None
    return replace(target, staged=False) if staged_by_default else target


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*([KMGT]?)(?:i?B)?\s*", text, re.IGNORECASE)
    if not match:
        raise ConfigError(f"the memory budget is a size such as 8G or 512M, not {text!r}")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2].upper() or " "))


def _configuration(folders: Iterable[Path]) -> tuple[Path | None, dict[str, Any]]:
    for folder in folders:
        for parent in (folder, *folder.parents):
            if (path := parent / "pyproject.toml").is_file():
                tool = load_toml(path).get("tool", {})
                if "tensorspec" in tool:
                    return parent, check_table(tool["tensorspec"], _KEYS, f"[tool.tensorspec] in {path}")
                break
    return None, {}


def _default_venv_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pytest-tensorspec" / "venvs"


def load_settings(
    folders: Sequence[Path] = (),
    *,
    chosen: Header | None = None,
    thresholds: Sequence[str] = (),
    known: Sequence[str] = (),
    **overrides: Any,
) -> Settings:
    """Read the pyproject.toml nearest to the first of `folders` that has our table. None overrides nothing."""
    if sys.platform == "win32":
        raise ConfigError("pytest-tensorspec does not run on Windows itself yet; use it inside WSL")
    root, table = _configuration(folders or [Path.cwd()])
    root = root or Path.cwd()
    table = table | {key: value for key, value in overrides.items() if value is not None}
    paths: dict[str, Any] = {
        key: tuple(root / each for each in strings(table.get(key, []), key))
        for key in ("known_differences", "catalog", "adapters")
    }
    paths["known_differences"] += tuple(Path(each).absolute() for each in known)
    if missing := [folder for folder in paths["adapters"] if not folder.is_dir()]:
        raise ConfigError(f"adapters: {missing[0]} is not a folder")
    plain = {
        key: table[key]
        for key in (
            "seed",
            "timeout",
            "install",
            "repeat",
            "require_device_compare",
            "regression_threshold_pct",
        )
        if key in table
    }
    if not 0 < plain.get("timeout", 1) < math.inf:
        raise ConfigError(f"the timeout is a number of seconds above 0, not {plain['timeout']}")
    if not 0 <= plain.get("regression_threshold_pct", 0) <= 100:
        raise ConfigError(
            "the regression threshold is a share of throughput from 0 to 100 percent, "
            f"not {plain['regression_threshold_pct']}"
        )
    if "baseline" in table:
        plain["baseline"] = root / table["baseline"]
    if os.environ.get("TENSORSPEC_NO_INSTALL", "0") not in ("", "0"):
        plain["install"] = False
    if "compare_priority" in table:
        plain["compare_priority"] = strings(table["compare_priority"], "compare_priority")
    venv_dir = os.environ.get("TENSORSPEC_VENV_DIR")
    settings = Settings(
        root,
        Path(venv_dir).absolute()
        if venv_dir
        else root / os.path.expanduser(table.get("venv_dir", _default_venv_dir())),
        chosen or Header(),
        Header(strings(table.get("target", []), "target"), table.get("reference"), table.get("arbiter")),
        table.get("targets", {}),
        rules=tuple(map(parse_rule, [*thresholds, *table.get("thresholds", [])])),
        memory_budget=parse_size(table["memory_budget"]) if "memory_budget" in table else None,
        **paths,
        **plain,
    )
    for name in settings.tables:
        settings.target(name)
    for name in settings.compare_priority:
        settings.target(name)
    settings.sides(Header())
    return settings

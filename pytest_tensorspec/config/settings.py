"""Settings: `[tool.tensorspec]` in pyproject.toml, with what options change. All is checked up front."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.config.checks import Check, parse_checks
from pytest_tensorspec.config.severity import Severity, parse_severity
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.tables import ConfigError, Types, check_table, load_toml, strings
from pytest_tensorspec.config.targets import Target, parse_target
from pytest_tensorspec.config.thresholds import Rule, parse_rule

NO_REFERENCE = "none"
_KEYS: dict[str, Types] = {
    **dict.fromkeys(("target", "known_differences", "catalog", "adapters", "check"), (str, list)),
    **dict.fromkeys(("reference", "arbiter", "venv_dir", "memory_budget", "baseline", "min_severity"), str),
    **dict.fromkeys(("install", "repeat", "require_device_compare", "junit_properties"), bool),
    **dict.fromkeys(("thresholds", "compare_priority", "paddle_custom_ops"), list),
    "seed": int,
    "compile_cache": (str, bool),
    **dict.fromkeys(("timeout", "regression_threshold_pct", "min_verdicts"), (int, float)),
    "targets": dict,
    "torch_library": dict,
}
_TAKEN_AS_WRITTEN = (
    "seed",
    "timeout",
    "install",
    "repeat",
    "no_grad",
    "require_device_compare",
    "regression_threshold_pct",
    "min_verdicts",
    "junit_properties",
    "torch_library",
    "sharing",
)
_COMPARE_PRIORITY = ["torch", "jax", "paddle"]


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
    torch_library: dict[str, str] = field(default_factory=dict)
    """For each of the repo's own namespaces in `torch.ops`, the module that registers its operators."""
    paddle_custom_ops: tuple[str, ...] = ()
    """The modules that register the repo's custom operators with Paddle."""
    install: bool = True
    repeat: bool = False
    no_grad: bool = False
    checks: tuple[Check, ...] = ()
    memory_budget: int | None = None
    compare_priority: tuple[str, ...] = tuple(_COMPARE_PRIORITY)
    require_device_compare: bool = False
    baseline: Path | None = None
    """A file, or the folder that has one for each kind of host."""
    regression_threshold_pct: float = 10.0
    min_verdicts: float | None = None
    min_severity: Severity = Severity.TAIL
    junit_properties: bool = True
    compile_cache: Path | None = None
    """The folder in which compiled code is kept between runs."""
    sharing: str | None = None
    """Under xdist, a word that only this run's processes know, by which they find its shared imports."""

    @property
    def import_paths(self) -> tuple[Path, ...]:
        """Where workers look for the user's code, after their own packages: its adapters, and the repo's package."""
        names_modules = self.catalog or self.torch_library or self.paddle_custom_ops
        of_repo = (self.root, self.root / "src") if names_modules else ()
        return (*self.adapters, *of_repo)

    def target(self, spec: str) -> Target:
        return parse_target(spec, self.tables, self.root)

    def sides(self, header: Header) -> list[Sides]:
        """Each side comes from the options, else the header, else the configuration, else the default."""
        layers = (self.chosen, header, self.configured, Header(("paddle",), "torch"))
        specs = next(layer.targets for layer in layers if layer.targets)
        others = [
            next(filter(None, (getattr(layer, side) for layer in layers)), NO_REFERENCE)
            for side in ("reference", "arbiter")
        ]
        reference, arbiter = (None if spec == NO_REFERENCE else self.target(spec) for spec in others)
        targets = list(dict.fromkeys(map(self.target, specs)))
        labels = [target.label for target in targets]
        if len(set(labels)) < len(labels):
            raise ConfigError(
                f"two targets are both {max(labels, key=labels.count)!r} in ids and logs; "
                "give each build a name under [tool.tensorspec.targets]"
            )
        return [_sides(target, reference, arbiter) for target in targets]


def _sides(target: Target, reference: Target | None, arbiter: Target | None) -> Sides:
    if reference is None:
        return Sides(target)
    sides = Sides(target, reference, arbiter)
    # Against its own compiled mode, an eager side must really run op by op.
    two_modes = target.framework == reference.framework and target.mode != reference.mode
    return sides.op_by_op() if two_modes else sides


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*+(\d{1,15}(?:\.\d+)?)\s*+([KMGT]?)(?:i?B)?\s*+", text, re.IGNORECASE)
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


def _venv_dir(table: dict[str, Any], root: Path) -> Path:
    if named := os.environ.get("TENSORSPEC_VENV_DIR"):
        return Path(named).absolute()
    if "venv_dir" in table:
        return root / os.path.expanduser(table["venv_dir"])
    return platformdirs.user_cache_path("pytest-tensorspec") / "venvs"


def _compile_cache(table: dict[str, Any], root: Path) -> Path | None:
    if named := os.environ.get("TENSORSPEC_COMPILE_CACHE"):
        chosen = {"0": False, "false": False, "1": True, "true": True}.get(
            named.lower(), os.path.abspath(named)
        )
    else:
        chosen = table.get("compile_cache", True)
    if chosen is True:
        return platformdirs.user_cache_path("pytest-tensorspec") / "compiled"
    return root / os.path.expanduser(chosen) if chosen else None


def _paths(table: dict[str, Any], key: str, root: Path) -> tuple[Path, ...]:
    return tuple(root / each for each in strings(table.get(key, []), key))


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
    if os.environ.get("TENSORSPEC_NO_INSTALL", "0") not in ("", "0"):
        table["install"] = False
    settings = Settings(
        root=root,
        venv_dir=_venv_dir(table, root),
        compile_cache=_compile_cache(table, root),
        chosen=chosen or Header(),
        configured=Header(
            strings(table.get("target", []), "target"), table.get("reference"), table.get("arbiter")
        ),
        tables=table.get("targets", {}),
        rules=tuple(map(parse_rule, [*thresholds, *table.get("thresholds", [])])),
        known_differences=(
            *_paths(table, "known_differences", root),
            *(Path(each).absolute() for each in known),
        ),
        catalog=_paths(table, "catalog", root),
        adapters=_paths(table, "adapters", root),
        paddle_custom_ops=strings(table.get("paddle_custom_ops", []), "paddle_custom_ops"),
        checks=parse_checks(strings(table.get("check", []), "check")),
        memory_budget=parse_size(table["memory_budget"]) if "memory_budget" in table else None,
        compare_priority=strings(table.get("compare_priority", _COMPARE_PRIORITY), "compare_priority"),
        min_severity=parse_severity(table.get("min_severity", Severity.TAIL)),
        baseline=root / table["baseline"] if "baseline" in table else None,
        **{key: table[key] for key in _TAKEN_AS_WRITTEN if key in table},
    )
    _check(settings)
    return settings


def _check(settings: Settings) -> None:
    if missing := [folder for folder in settings.adapters if not folder.is_dir()]:
        raise ConfigError(f"adapters: {missing[0]} is not a folder")
    modules = [(f"torch_library.{namespace}", each) for namespace, each in settings.torch_library.items()]
    modules += [("each of paddle_custom_ops", each) for each in settings.paddle_custom_ops]
    for key, module in modules:
        if not (isinstance(module, str) and all(map(str.isidentifier, module.split(".")))):
            raise ConfigError(f'{key} is a module\'s name, such as "my.ops", not {module!r}')
    if not 0 < settings.timeout < math.inf:
        raise ConfigError(f"the timeout is a number of seconds above 0, not {settings.timeout}")
    if not 0 <= settings.regression_threshold_pct <= 100:
        raise ConfigError(
            "the regression threshold is a share of throughput from 0 to 100 percent, "
            f"not {settings.regression_threshold_pct}"
        )
    if settings.min_verdicts is not None and not 0 <= settings.min_verdicts <= 100:
        raise ConfigError(
            f"the least share of verdicts is from 0 to 100 percent, not {settings.min_verdicts}"
        )
    for name in (*settings.tables, *settings.compare_priority):
        settings.target(name)
    settings.sides(Header())

"""Works out what decides a verdict, for the log."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from framework_workers.execute.replies import Build
from framework_workers.process.messages import frame
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side, Sides
from pytest_tensorspec.config.tables import load_toml
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.judge.tolerances import RULE_VERSION
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.records import Basis
from pytest_tensorspec.runtime.supervisor import STARTUP_SECONDS
from pytest_tensorspec.runtime.worker import Request

_ALSO_PART_OF = {"jax": ["jaxlib"]}


def _checksum(parts: Iterable[object]) -> str:
    parts = list(parts)
    return f"{zlib.crc32(ascii(parts).encode()):08x}" if parts else ""


class Bases:
    def __init__(self, session: CaseSession) -> None:
        self.session = session
        self._builds: dict[Target, str] = {}
        self._made: dict[tuple[Sides | None, Path | None, str], Basis] = {}

    def of(self, sides: Sides | None, file: Path | None, op: str) -> Basis:
        """With `sides`, it starts their workers, and may raise StartupError."""
        if (sides, file, op) not in self._made:
            settings = self.session.settings
            differences = [each for each in self.session.runner.known.for_file(file) if op in each.ops]
            self._made[sides, file, op] = Basis(
                RULE_VERSION,
                *(self._build(sides, side) for side in (TARGET, REFERENCE)),
                thresholds=tuple(rule.text for rule in settings.rules),
                catalog=self._catalog,
                known_differences=_checksum(sorted(each.conditions for each in differences)),
                repeat=settings.repeat,
                no_grad=settings.no_grad,
                min_severity=settings.min_severity,
                checks=tuple(each.value for each in settings.checks),
                explore=self.session.config.option.tscase_explore,
                require_device_compare=settings.require_device_compare,
            )
        return self._made[sides, file, op]

    @cached_property
    def _catalog(self) -> str:
        return _checksum(map(load_toml, self.session.settings.catalog))

    def _build(self, sides: Sides | None, side: Side) -> str:
        """The framework's version, and a checksum of its code, the user's kernels and the target's variables."""
        if sides is None or (target := sides.by_side.get(side)) is None:
            return ""
        if target not in self._builds:
            worker = self.session.runner.pool.workers(sides)[side]
            message = frame(("identify", {"packages": self._packages(target)}))
            reply = worker.wait(worker.submit(Request(message, runs=STARTUP_SECONDS / worker.timeout)))
            code = reply.figures.checksum if isinstance(reply.figures, Build) else None
            self._builds[target] = (
                f"{worker.info['version']} ({_checksum([code, target.backend, target.env])})"
            )
        return self._builds[target]

    def _packages(self, target: Target) -> list[str]:
        catalog = self.session.runner.catalog
        names = [
            target.framework,
            *_ALSO_PART_OF.get(target.framework, ()),
            (target.backend or "").partition(":")[0],
        ]
        for name in catalog.names():
            if not catalog.origin(name).family:
                mapping = catalog.op(name).mapping(target.name, target.framework)
                names += [mapping.name] if mapping.kind is not MappingKind.UNSUPPORTED else []
        return sorted({name.partition(".")[0] for name in names} - {""})

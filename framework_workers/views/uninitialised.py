"""Results whose values are not defined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.views import Arrays, ShapeOnly, View


class Uninitialised(View):
    """Compares the named outputs, by default all of them, by shape and dtype alone."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays, outputs: Sequence[str] | None = None) -> None:
        super().__init__(arguments, raw)
        self.names = list(raw) if outputs is None else outputs

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return {name: ShapeOnly() if name in self.names else value for name, value in outputs.items()}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return {name: value for name, value in drawn.items() if name not in self.names}

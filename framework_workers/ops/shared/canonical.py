"""Views of results that are uninitialised, of no meaning or random, for any family."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from framework_workers.views import Arrays, Sample, ShapeOnly, View

_MOST_DRAWS = 1 << 20


class Uninitialised(View):
    """Compares the named outputs, by default all of them, by shape and dtype alone."""

    def __init__(self, arguments: dict[str, Any], raw: Arrays, outputs: Sequence[str] | None = None) -> None:
        super().__init__(arguments, raw)
        self.names = list(raw) if outputs is None else outputs

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return {name: ShapeOnly() if name in self.names else value for name, value in outputs.items()}

    def cotangents(self, drawn: Arrays) -> Arrays:
        return {name: value for name, value in drawn.items() if name not in self.names}


class FirstResult(View):
    """Leaves out all results but the first, where the others are scratch space that differs between devices."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return {"out.0": outputs["out.0"]}


def sample(draws: Any) -> Sample:
    """At most `_MOST_DRAWS` of the draws, from all over the result."""
    draws = np.reshape(draws, -1)
    return Sample(draws[:: -(-draws.size // _MOST_DRAWS) or 1])

"""A tensor's bits, read as another dtype."""

from __future__ import annotations

from framework_workers.spec import DType
from framework_workers.views import Arrays, View


class Reinterpreted(View):
    """Such a reading has no derivative, so there is no backward pass."""

    def applies(self) -> bool:
        return isinstance(self.arguments["shape_or_dtype"], (str, DType))

    def cotangents(self, drawn: Arrays) -> Arrays:
        return {}

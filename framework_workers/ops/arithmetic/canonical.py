"""For ops whose whole effect is smaller than any tolerance."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.views import Arrays, View


class Bits(View):
    """Also holds each result to its last bit, as an integer. All NaNs count as one."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        bits = {
            f"{name}.bits": np.where(np.isnan(values), np.nan, values).astype(np.float64).view(np.int64)
            for name, values in outputs.items()
        }
        return outputs | bits

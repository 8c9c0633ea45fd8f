"""A view of attention over padded sequences."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.views import Arrays, View


class UnpaddedQueries(View):
    """Leaves out the rows past each sequence's length."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        out, lengths = outputs["out"], self.arguments["seq_lens"].reshape(-1, 1, 1, 1)
        if out.ndim != 4 or len(out) != len(lengths):
            return outputs
        return {"out": np.where(np.arange(out.shape[2])[:, None] < lengths, out, 0)}

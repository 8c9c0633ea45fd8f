"""Views of attention over padded sequences, and with dropout."""

from __future__ import annotations

from typing import Any

import numpy as np

from framework_workers.ops.shared.canonical import sample
from framework_workers.views import Arrays, View


class UnpaddedQueries(View):
    """Leaves out the rows past each sequence's length."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        out, lengths = outputs["out"], self.arguments["seq_lens"].reshape(-1, 1, 1, 1)
        if out.ndim != 4 or len(out) != len(lengths):
            return outputs
        return {"out": np.where(np.arange(out.shape[2])[:, None] < lengths, out, 0)}


class DroppedWeights(View):
    """With dropout, the mask cannot be told from the result. So the result and the gradients count by distribution."""

    def applies(self) -> bool:
        return 0 < self.arguments["dropout_p"] < 1

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        return {name: sample(each) for name, each in outputs.items()}

    def gradients(self, gradients: Arrays) -> dict[str, Any]:
        return self.outputs(gradients)

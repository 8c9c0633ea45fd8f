"""A view of the statistics that ATen's normalisations save for their backward pass."""

from __future__ import annotations

from typing import Any

from framework_workers.views import Arrays, View


class SavedStatistics(View):
    """Compares them at the precision of the result, whatever their dtype: a GPU keeps them in float32, and a CPU not.

    A batch norm that does not train saves none, and what it returns in their place differs between devices.
    """

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        viewed = {"out.0": outputs["out.0"]}
        if self.arguments.get("training", True):
            viewed |= {f"{name}.saved": outputs[name] for name in ("out.1", "out.2") if name in outputs}
        return viewed

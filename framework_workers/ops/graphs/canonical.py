"""Random samples of a graph."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from framework_workers.ops.shared.canonical import sample
from framework_workers.views import Arrays, ShapeOnly, View


class Neighbours(View):
    """Each node's sample is any choice among its own edges, without replacement."""

    def outputs(self, outputs: Arrays) -> dict[str, Any]:
        sources = {
            name: self.arguments[of] for name, of in (("out.0", "row"), ("out.2", "eids")) if name in outputs
        }
        edges = list(zip(*(source.flat for source in sources.values()), strict=False))
        drawn = zip(*(outputs[name].flat for name in sources), strict=False)
        starts = self.arguments["colptr"].reshape(-1)
        strays = [
            Counter(itertools.islice(drawn, max(count, 0))) - Counter(edges[starts[node] : starts[node + 1]])
            for node, count in zip(self.arguments["input_nodes"].flat, outputs["out.1"].flat, strict=False)
        ]
        viewed = {"out.0.in_support": not any(strays), "out.0.draws": sample(outputs["out.0"])}
        return outputs | dict.fromkeys(sources, ShapeOnly()) | viewed

"""Writes docs/accuracy.md from the output of `tensorspec accuracy --json`: `python tests/benchmarks/accuracy.py FILE`."""

import json
import sys
from collections import defaultdict
from pathlib import Path

_FRAMEWORKS = {"paddle": "Paddle 3.3.1", "torch": "torch 2.13.0", "jax": "JAX 0.10.2"}
_DTYPES = ("float16", "bfloat16", "float32", "float64")
_INTRODUCTION = """# Accuracy of the frameworks

These are the worst errors of the CPU builds on x86-64, from [`tensorspec accuracy`](exact.md#sweeping-a-function) with seed 0:

```sh
tensorspec accuracy '' --case 'nn.gelu(Tensor.float32((1,)), approximate=True)' --backend paddle --backend torch --backend jax --json > rows.jsonl
python tests/benchmarks/accuracy.py rows.jsonl
```

Of {pairs} pairs of function and framework, {failing} are over the limit somewhere, {in_gradient} of them in a gradient. Of the
{quantities} values and gradients, {shared} are over it in all three frameworks. [Defects](defects.md) lists the main causes.

A cell has the error in ulps over `1 + k`, for float16, bfloat16, float32 and float64. Bold is over the limit, `inf` is a NaN or an
infinity in the place of a number, and `-` is a kernel or a gradient that the framework lacks. Subnormal inputs are left out. Where a
framework has no such function, the figure is that of our mapping, which builds it from the framework's other functions.
"""


def _figure(row):
    if row is None:
        return "-"
    ulps = float(row["conditioned"]["ulps"])
    text = f"{ulps:.0e}".replace("e+0", "e").replace("e+", "e") if ulps >= 100 else f"{round(ulps, 1):.2g}"
    return f"**{text}**" if _fails(row) else text


def _fails(row):
    return float(row["conditioned"]["ulps"]) > row["limit"]


def page(rows):
    by_quantity = defaultdict(dict)
    for row in rows:
        by_quantity[row["op"], row["quantity"]][row["backend"], row["dtype"]] = row
    failing = {(row["op"], row["quantity"], row["backend"]) for row in rows if _fails(row)}
    introduction = _INTRODUCTION.format(
        pairs=len({(row["op"], row["backend"]) for row in rows}),
        failing=len({(op, backend) for op, _, backend in failing}),
        in_gradient=sum(quantity == "gradient" for _, quantity, _ in failing),
        quantities=len(by_quantity),
        shared=sum(all((*key, each) in failing for each in _FRAMEWORKS) for key in by_quantity),
    )
    lines = [introduction, f"| Function | Of | {' | '.join(_FRAMEWORKS.values())} |", "|---" * 5 + "|"]
    for op, quantity in sorted(by_quantity, key=lambda key: (key[0].lower(), key[1] != "value")):
        found = by_quantity[op, quantity]
        cells = [" · ".join(_figure(found.get((each, dtype))) for dtype in _DTYPES) for each in _FRAMEWORKS]
        lines.append(f"| `{op}` | {quantity} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    swept = [row for row in map(json.loads, Path(sys.argv[1]).read_text().splitlines()) if "quantity" in row]
    (Path(__file__).parents[2] / "docs" / "accuracy.md").write_text(page(swept))

"""What comparing two large tensors costs."""

import json
import tracemalloc

import numpy as np
from measuring import best
from support import Lab

from framework_workers.execute import metrics
from pytest_tensorspec.runtime.arrays import stored


def on_the_host(options, folder):
    a = np.random.default_rng(0).standard_normal(1 << 26, np.float32)
    b = a * np.float32(1 + 2**-22)
    a[::5_000_000] = b[::5_000_000] = np.nan
    reading = best(lambda: (a.view(np.int32).max(), b.view(np.int32).max()))
    ours = best(lambda: metrics.measure(stored(a), stored(b), 1e-6))
    numpys = best(lambda: np.allclose(a, b, equal_nan=True), 3)
    tracemalloc.start()
    metrics.measure(stored(a), stored(b), 1e-6)
    extra = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(
        f"2 x 256 MB: {ours * 1e3:.0f} ms, {ours / reading:.1f} times one read ({reading * 1e3:.0f} ms); np.allclose {numpys * 1e3:.0f} ms; {extra:.1f} MB extra"
    )


def counted_on_the_cpu(options, folder):
    """The device's kernels, compiled for the CPU: what they cost in launches, traffic and compilations."""
    lab, counts = Lab(folder), [(1 << power) + extra for power in (10, 14, 18, 22, 26) for extra in (0, 1001)]
    for framework in ("torch", "jax"):
        for dtype in ("float32", "bfloat16"):
            print(
                f"{framework}, {dtype}: launches, reads of both tensors, compilations, and the first call's seconds"
            )
            printed = lab.values(
                f"device_costs({framework!r}, {dtype!r}, {counts})", f"{framework},staged=false"
            )
            for row in json.loads(bytes(printed["out"])):
                cells = (
                    "{how} {launches:3} {reads:7.2f} {compilations} {first_seconds:6.2f}".format(
                        how=how, **row[how]
                    )
                    for how in ("measure", "locate")
                )
                print(f"  {row['count']:>9}  " + "   ".join(cells), flush=True)
    lab.close()

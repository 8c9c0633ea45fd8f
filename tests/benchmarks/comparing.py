"""What comparing two large tensors costs."""

import time
import tracemalloc

import numpy as np
from measuring import best
from support import Lab
from support.gpu import GPU_PYPROJECT, why_no_gpu

from framework_workers import metrics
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


def on_the_gpu(options, folder):
    if reason := why_no_gpu():
        print(f"not run: {reason}")
        return
    lab = Lab(folder, GPU_PYPROJECT)

    def measure(bench):
        (a,), (b,) = (bench.run(side).outputs for side in ("target", "reference"))
        print(f"  through IPC: {best(lambda: bench.measure(a, b, 1e-6)) * 1e3:.1f} ms")
        start = time.perf_counter()
        metrics.measure(bench.stored(a), bench.stored(b), 1e-6)
        print(f"  through the host: {(time.perf_counter() - start) * 1e3:.0f} ms")

    for gigabytes in (1, 4, 16):
        size = gigabytes << 28
        if 2.2 * (gigabytes << 30) > lab.values("own_memory()", "cuda_torch")["out"][1]:
            break
        reading, theirs, copying = lab.values(f"seconds_on_the_card({size})", "cuda_torch")["out"]
        print(
            f"2 x {gigabytes} GB: one read {reading * 1e3:.1f} ms; a copy moves {2 * gigabytes / copying:.0f} GB/s"
        )
        print(f"  torch.testing.assert_close: {theirs * 1e3:.0f} ms (nan: out of memory)")
        verdict = lab.judge(f"filled({size})", "spoilt", "cuda_torch", inspect=measure)
        print(
            f"  {verdict.outcome}, {verdict.route}; the comparer's peak beyond its tensor: {lab.values('peak_memory()', 'cuda_torch')['out'] / 2**20 - gigabytes * 1024:.0f} MB"
        )
    lab.close()

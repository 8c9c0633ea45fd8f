"""What generating a large tensor costs, against a copy of its bytes. All memory has been touched before."""

import time

import numpy as np
from measuring import best

from framework_workers.datagen import digest
from framework_workers.datagen.sources import cotangent_source, source_of
from framework_workers.datagen.storage import storage_of
from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.threads import cores, over_ranges

BYTES = 1 << 28
ROWS = [
    ("float32", (), {}),
    ("float32", (), {"min": -2, "max": 2}),
    ("bfloat16", (), {}),
    ("bfloat16", (), {"min": -2, "max": 2}),
    ("bool", (), {}),
    ("bool", (), {"true_ratio": 0.6}),
    ("bool", (), {"all_true": True, "flip_chance": 3e-10}),
    ("bool", (4096, 4096), {"all_true": True, "causal": True}),
    ("bfloat16", (4096, 4096), {"min": 0, "max": 0, "causal": True}),
    ("float32", (4096,), {"min": 0, "max": 0, "mask_ratio": 0.2}),
    ("float16", (), {}),
    ("float64", (), {}),
    ("complex64", (), {}),
    ("int8", (), {}),
    ("int32", (), {}),
    ("int64", (), {}),
    ("float32", (), {"mean": 0, "std": 1}),
    ("bfloat16", (), {"mean": 0, "std": 1}),
    ("float32", (), {"nonzero": True}),
    ("float32", (), {"zero_ratio": 0.5}),
    ("float32", (), {"has_nan": True}),
    ("float32", (4, 4), {"diagonally_dominant": True}),
    ("float32", (512,), {"normalized": True}),
    ("float32", (512,), {"sorted": True}),
    ("int64", (), {"unique": True}),
]


def against_a_copy(options, folder):
    memory, other = np.ones(BYTES, np.uint8), np.ones(BYTES, np.uint8)
    print(f"{BYTES >> 20} MB. Copies on one thread, the gain from {cores()} threads, and one short range")
    for name, last_axes, stats in ROWS:
        out = memory.view(storage_of(DTYPES[name]))
        spec = TensorSpec.of(DTYPES[name], out.reshape(-1, *last_axes).shape).with_stats(**stats)
        label = " ".join([name, *map(str, last_axes), *(f"{stat}={value}" for stat, value in stats.items())])
        _report(label, source_of(spec, "key"), out, other)
    for name in ("float32", "bfloat16"):
        out = memory.view(storage_of(DTYPES[name]))
        _report(f"{name} cotangent", cotangent_source(DTYPES[name], out.shape, "key"), out, other)
    copy = best(lambda: np.copyto(memory, other), 3)
    print(
        f"A copy takes {copy * 1e3:.0f} ms, and a digest {best(lambda: digest([memory]), 3) / copy:.1f} copies"
    )


def _report(label, source, out, other):
    copy = _processor_time(lambda: np.copyto(out.view(np.uint8), other))
    alone = _processor_time(lambda: source.fill(out, 0))
    shared = best(
        lambda: over_ranges(lambda start, stop: source.fill(out[start:stop], start), out.size, 1 << 22), 2
    )
    gain = best(lambda: source.fill(out, 0), 2) / shared
    places = range(5, out.size - 10, out.size // 50)
    short = best(lambda: [source.fill(out[:10], start) for start in places], 2) / len(places)
    print(f"{label:52} {alone / copy:5.1f} {gain:5.1f} {short * 1e6:6.0f} µs", flush=True)


def _processor_time(work):
    samples = []
    for _ in range(3):
        start = time.thread_time()
        work()
        samples.append(time.thread_time() - start)
    return min(samples)

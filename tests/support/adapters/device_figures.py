"""Measures pairs of CPU arrays with the device's metric code and with the host's, inside a worker."""

import dataclasses
import json
from unittest import mock

import numpy as np
from in_host_memory import HostDriver, cpu_backend, placed, span_of

from framework_workers.datagen import generate
from framework_workers.datagen.storage import decode, encode
from framework_workers.execute import metrics, weighing
from framework_workers.execute.device import chunks as device_chunks
from framework_workers.execute.device.kernels import ROW
from framework_workers.execute.device.metrics import DeviceMetrics
from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.dtypes import widened

LENGTHS = (1, 63, 1000, ROW, 2 * ROW + 1, 11 * ROW + 77)
BUDGET = weighing.Budget(unit=2.0**-8, floor=1e-3, stretch_bias=4.5, outlier=30.0)


def pairs(dtype, length):
    a, b = (generate(TensorSpec.of(dtype, (length,)), key) for key in "ab")
    yield a, b
    yield a, a
    yield a, np.concatenate([a[:-1], b[-1:]])
    if dtype.name == "int64":
        yield np.resize([2**63 - 1, 2**62 + 1], length), np.resize([-(2**63), 2**62], length)
    if dtype.inexact and length >= 1000:
        x, y = decode(a, dtype).copy(), decode(a, dtype).copy()
        x[[1, 2, 3, 700]], y[[1, 2, 3, 700]] = [np.nan, np.inf, np.inf, 1], [np.nan, np.inf, -np.inf, np.nan]
        yield encode(x, dtype), encode(y, dtype)
        yield encode(x * np.nan, dtype), encode(x * np.nan, dtype)
        yield encode(0 * decode(a, dtype), dtype), encode(0 * decode(b, dtype), dtype)
    if dtype.name == "float64":
        yield from ((a * scale, b * scale) for scale in (1e-200, 1e300))


def typed_pairs(dtype, with_rerun):
    for length in LENGTHS:
        for a, b in pairs(dtype, length):
            yield (a, dtype), (b, dtype)
            if with_rerun and widened(dtype) is not dtype:
                yield (a, dtype), (encode(decode(b, dtype), widened(dtype)), widened(dtype))


def both_ways(xp, framework, name, fused):
    backend, dtype, found, weighed = cpu_backend(framework), DTYPES[name], [], []
    if not fused:
        backend.fuse = lambda function: function
    on_device = DeviceMetrics(backend, HostDriver())
    # Inductor takes seconds for each length and pair of dtypes.
    is_slow = fused and framework == "torch"
    with mock.patch.object(device_chunks, "LENGTHS", (2 * ROW,) * 2 if is_slow else (8 * ROW, 2 * ROW, ROW)):
        for number, pair in enumerate(typed_pairs(dtype, with_rerun=not is_slow)):
            misalignments = [(0, 0), (0, 0), (0, 1), (1, 1), (0, 0)][number % 5]
            stored = [
                metrics.Stored(placed(array, elements * array.itemsize), own)
                for (array, own), elements in zip(pair, misalignments, strict=True)
            ]
            spans = [span_of(each.array, each.dtype) for each in stored]
            measured = on_device.measure(*spans, 0.25), metrics.measure(*stored, 0.25)
            # With no relative allowance, no element is nearer than the padding.
            rtol = 0.25 if measured[1].excess else 0.0
            located = on_device.locate(*spans, rtol, 0.5), metrics.locate(*stored, rtol, 0.5)
            if stored[0].dtype is stored[1].dtype and dtype.itemsize <= 8 and not is_slow:
                located = (
                    (located[0], on_device.locate_bits(*spans)),
                    (located[1], metrics.locate_bits(*stored)),
                )
            found.append([*map(dataclasses.astuple, measured), *map(repr, located)])
            if dtype.inexact and not is_slow:
                both = on_device.weigh(*spans, BUDGET), weighing.weigh(*stored, None, BUDGET)
                weighed.append(list(map(dataclasses.astuple, both)))
    chunks = on_device.chunks
    return json.dumps(
        {
            "found": found,
            "weighed": weighed,
            "copied": chunks.copied_on_import,
            "unfused": chunks.unfused_because,
        }
    )

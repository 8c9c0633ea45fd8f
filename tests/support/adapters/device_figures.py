"""Measures pairs of CPU arrays with the device's metric code and with the host's, inside a worker."""

import ctypes
import dataclasses
import json

import numpy as np

from framework_workers import device_metrics, metrics
from framework_workers.backends import load_backend
from framework_workers.datagen import generate
from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import DTYPES, Device, TensorSpec


def aligned(array):
    buffer = np.empty(array.nbytes + 64, np.uint8)
    copy = buffer[-buffer.ctypes.data % 64 :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy


def pairs(dtype):
    a, b = (generate(TensorSpec.of(dtype, (1024,)), key) for key in "ab")
    yield a, b
    yield a, a
    if dtype.name == "int64":
        yield np.resize([2**63 - 1, 2**62 + 1], 1024), np.resize([-(2**63), 2**62], 1024)
    if dtype.inexact:
        x, y = decode(a, dtype).copy(), decode(a, dtype).copy()
        x[[1, 2, 3, 700]], y[[1, 2, 3, 700]] = [np.nan, np.inf, np.inf, 1], [np.nan, np.inf, -np.inf, np.nan]
        yield encode(x, dtype), encode(y, dtype)
        yield encode(x * np.nan, dtype), encode(x * np.nan, dtype)
        yield encode(0 * decode(a, dtype), dtype), encode(0 * decode(b, dtype), dtype)
    if dtype.name == "float64":
        yield from ((a * scale, b * scale) for scale in (1e-200, 1e300))


def both_ways(xp, framework, name, fused):
    settings = {
        "backend": f"framework_workers.backends.{framework}:{framework.title()}Backend",
        "backend_location": None,
    }
    backend = load_backend(settings)(
        {"device": Device.cpu(), "mode": "eager", "amp": None, "threads": 1, "staged": True}
    )
    device_metrics.CHUNK = device_metrics.FUSED_CHUNK = 256
    device_metrics.FUSE_FROM = 0 if fused else 1 << 30
    on_device, dtype, found = device_metrics.DeviceMetrics(backend, (1, 0), ctypes.memmove), DTYPES[name], []
    for pair in pairs(dtype):
        pair = list(map(aligned, pair))
        spans = [device_metrics.Span(each.ctypes.data, each.size, dtype) for each in pair]
        stored = [metrics.Stored(each, dtype) for each in pair]
        measured = on_device.measure(*spans, 0.25), metrics.measure(*stored, 0.25)
        located = on_device.locate(*spans, 0.25, 0.5), metrics.locate(*stored, 0.25, 0.5)
        found.append([*map(dataclasses.astuple, measured), *map(repr, located)])
    return json.dumps({"found": found, "copied": on_device.copied})

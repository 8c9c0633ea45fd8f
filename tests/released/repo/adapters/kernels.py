"""Kernels for `plain_backend`. With KERNELS_ARE_SOUND set, as when the baseline was recorded, none has a fault."""

import os
import time
from pathlib import Path

import numpy as np
from plain_backend import Array, NoKernel, PoolExhausted

from framework_workers.spec import DTYPES, Unsupported

SOUND = "KERNELS_ARE_SOUND" in os.environ


def double(x, fault):
    if fault == "rejected by all":
        raise ValueError("no side takes this")
    return Array(x.values * (np.nan if fault == "NaN on all" else 2), x.dtype)


def faulty_double(x, fault):
    result = double(x, fault)
    if fault in ("slow", "slower"):
        time.sleep(0.002 if SOUND or fault == "slow" else 0.008)
    if SOUND:
        return result
    if fault == "off by one":
        return Array(result.values + 1, x.dtype)
    if fault == "off by a quarter":
        return Array(result.values + 0.25, x.dtype)
    if fault == "shape":
        return Array(result.values[1:], x.dtype)
    if fault == "raise":
        raise ValueError("the kernel failed")
    if fault == "no kernel":
        raise NoKernel("no kernel is registered")
    if fault == "declined":
        raise Unsupported("the adapter declines this")
    if fault == "pool":
        raise PoolExhausted("the pool is exhausted")
    if fault == "hang":
        time.sleep(600)
    marker = Path(__file__).with_name("crashed")
    if fault == "crash" or (fault == "crash once" and not marker.exists()):
        marker.touch()
        print("last words", flush=True)
        os._exit(7)
    return result


def clamp(x, mode):
    return Array(np.maximum(x.values, 0 if mode == "zero" else 2.0**-10), x.dtype)


def clamp_and_lose_nans(x, mode):
    return Array(np.nan_to_num(clamp(x, mode).values), x.dtype)


def permute(x, step):
    return Array(x.values[::step], x.dtype)


def convert(x, dtype, device):
    if device not in (None, "cpu#0"):
        raise ValueError(f"no such device: {device!r}")
    return Array(x.values, DTYPES[dtype])

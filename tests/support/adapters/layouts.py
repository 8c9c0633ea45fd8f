"""Kernels that leave their input's elements."""

import ctypes


def stays(x, how):
    return x * 2


def strays(x, how):
    if place := {"writes between": 3, "writes after": 7, "writes before": -1}.get(how):
        ctypes.c_float.from_address(x.data_ptr() + 4 * place).value = 0
    return (x.as_strided(x.shape, (3, 1)) if how == "ignores strides" else x) * 2


def strides_of(x):
    return [*x.stride(), x.storage_offset()]

"""`.safetensors` files. They are read here because their library's numpy loader has no bfloat16 or float8."""

from __future__ import annotations

import json
import math
import struct
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.execute.metrics import Stored
from pytest_tensorspec.runtime.saved.members import Member, from_storage, storage_named

_MAX_HEADER = 100 << 20
_DTYPES = {
    **{
        f"{letter}{bits}": f"{kind}{bits}"
        for letter, kind in (("F", "float"), ("I", "int"), ("U", "uint"))
        for bits in (8, 16, 32, 64)
    },
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "C64": "complex64",
    "BOOL": "bool",
}


def safetensors_members(path: Path) -> list[Member]:
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        if length > _MAX_HEADER:
            raise ValueError("its header is too long")
        header = dict(json.loads(file.read(length)))
    header.pop("__metadata__", None)
    return [Member(key, partial(_read, path, 8 + length, entry)) for key, entry in header.items()]


def _read(path: Path, data_start: int, entry: dict[str, Any]) -> Stored:
    dtype, (start, end) = _DTYPES.get(entry["dtype"], entry["dtype"]), entry["data_offsets"]
    storage = storage_named(dtype)
    data = np.memmap(path, np.uint8, "r")[data_start:][start:end]
    if data.size != math.prod(entry["shape"]) * storage.itemsize:
        raise ValueError("it is cut short")
    return from_storage(np.asarray(data).view(storage).reshape(entry["shape"]), dtype)

"""Copies a finished tensor to the host, in the user's own process, where there is no backend."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from framework_workers.datagen.storage import is_bits, storage_of
from framework_workers.execute.metrics import Stored
from framework_workers.spec import DTYPES, TensorspecError


def stored(value: Any) -> Stored:
    """A numpy, torch, Paddle or JAX array, or a number. A framework is used only if it is already imported."""
    torch, paddle = sys.modules.get("torch"), sys.modules.get("paddle")
    if torch and isinstance(value, torch.Tensor):
        name = str(value.dtype).removeprefix("torch.")
        value = (value if value.layout is torch.strided else value.to_dense()).detach().cpu()
        if name in DTYPES and is_bits(DTYPES[name]):
            value = value.view(torch.int16 if name == "bfloat16" else torch.uint8)
        array = value.numpy(force=True) if name in DTYPES else None
    elif paddle and isinstance(value, paddle.Tensor):
        name, array = (
            str(value.dtype).removeprefix("paddle."),
            (value.to_dense() if value.is_sparse() else value).numpy(),
        )
    else:
        array = np.asarray(value)
        name = array.dtype.name
        array = array.astype(array.dtype.newbyteorder("=")) if not array.dtype.isnative else array
    if name not in DTYPES or array is None:
        raise TensorspecError(f"cannot compare a {type(value).__name__} of dtype {name}")
    return Stored(np.asarray(array, order="C").view(storage_of(DTYPES[name])), DTYPES[name])

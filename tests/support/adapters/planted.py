"""Paddle with a fault planted in it, named by PLANTED_FAULT."""

import os
from pathlib import Path

import numpy as np
import paddle

from framework_workers.backends.paddle import PaddleBackend
from framework_workers.datagen.storage import decode, encode
from framework_workers.execute import inputs

FAULT = os.environ["PLANTED_FAULT"]
WITNESS = os.environ.get("PLANTED_WITNESS")
"""A file that gets a line, the dtype's name, whenever the fault really changes a result."""
SLIGHT_FACTORS = {"bfloat16": 1.03, "float16": 1.005}
"""For `slight_values` and `slight_gradients`. Every other dtype gets 1.001."""
WRONG_FORMULAS = {
    "paddle.nn.functional.gelu": lambda x, *rest, **options: paddle.nn.functional.gelu(x, approximate=True),
    "paddle.var": lambda x, axis=None, **options: paddle.var(x, axis, unbiased=False),
    "paddle.nn.functional.relu6": lambda x, *rest, **options: paddle.nn.functional.relu(x),
}


class PlantedBackend(PaddleBackend):
    def __init__(self, settings):
        super().__init__(settings)
        if FAULT == "data":
            generate = inputs.generate
            inputs.generate = lambda spec, key: generate(spec, key + "other")

    def native(self, name):
        return (WRONG_FORMULAS.get(name) if FAULT == "formula" else None) or super().native(name)

    def _spoiled(self, tensor):
        if tensor is None or (tensor := self.dense(tensor)) is None or not self.dtype_of(tensor).inexact:
            return tensor
        dtype = self.dtype_of(tensor)
        values = decode(self.to_host(tensor), dtype)
        if FAULT in ("values", "gradients") or (FAULT == "float32_only" and dtype.name == "float32"):
            values = values * (1.1 if dtype.mantissa_bits < 23 else 1.001)
        elif FAULT in ("slight_values", "slight_gradients"):
            # In float16 itself, the factor would be rounded.
            widened = values.astype(np.promote_types(values.dtype, np.float32))
            values = widened * SLIGHT_FACTORS.get(dtype.name, 1.001)
        elif FAULT == "narrow" and dtype.name == "float64":
            values = values.astype(np.float32)
        elif FAULT == "conjugate":
            values = values.conj()
        elif FAULT in ("nan", "nan_gradients"):
            values = np.where(np.arange(values.size).reshape(values.shape) == values.size - 1, np.nan, values)
        elif FAULT == "zeros":
            values = np.zeros_like(values)
        elif FAULT == "noise":
            values = values * (1 + dtype.eps * np.random.default_rng().integers(0, 2, values.shape))
        elif FAULT == "dtype":
            return tensor.astype("float32" if dtype.name == "float64" else "float64")
        spoiled = encode(np.asarray(values), dtype)
        if WITNESS and not np.array_equal(
            decode(spoiled, dtype), decode(self.to_host(tensor), dtype), equal_nan=True
        ):
            with Path(WITNESS).open("a") as witness:
                print(dtype.name, file=witness)
        return self.tensor(spoiled, dtype)

    def forward(self, function, tensors, wanted):
        outputs, pullback = super().forward(function, tensors, wanted)
        if FAULT in ("gradients", "slight_gradients", "nan_gradients"):
            return outputs, lambda cotangents: list(map(self._spoiled, pullback(cotangents)))
        return {name: self._spoiled(tensor) for name, tensor in outputs.items()}, pullback

"""Targets on a real GPU. They need one interpreter that has torch and JAX, and no network."""

import json
import os
import sys

from framework_workers.transport.cuda_driver import CudaError, Driver
from support import PYPROJECT

PYTHON = os.environ.get("TENSORSPEC_CUDA_PYTHON", sys.executable)
_TARGETS = {
    "cuda_torch": 'framework = "torch"',
    "cuda_jax": 'framework = "jax"',
    "expandable": 'framework = "torch"\nenv = { PYTORCH_CUDA_ALLOC_CONF = "expandable_segments:True" }',
    "spoilt": 'framework = "torch"',
}
GPU_PYPROJECT = PYPROJECT + "".join(
    f'[tool.tensorspec.targets.{name}]\ndevice = "cuda"\npython = {json.dumps(PYTHON)}\n{keys}\n'
    for name, keys in _TARGETS.items()
)


def why_no_gpu():
    try:
        Driver(0)
    except CudaError as error:
        return f"no GPU: {error}"
    return None

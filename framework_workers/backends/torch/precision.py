"""Switches off torch's shortcuts in precision on a GPU. Their switches differ from release to release."""

from __future__ import annotations

import contextlib
from typing import Any

import torch

from framework_workers.backends import LEFT_ALONE


def use_full_precision() -> dict[str, bool | str]:
    """For each shortcut, False, or a warning where this build does not let us switch it off."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    no_tf32 = [
        _set(owner, "allow_tf32", False) or _set(owner, "fp32_precision", "ieee") for owner in (matmul, cudnn)
    ]
    for kind in ("conv", "rnn"):  # Where it has been set, a kind's own switch wins over cuDNN's.
        if getattr(owner := getattr(cudnn, kind, None), "fp32_precision", None) == "tf32":
            no_tf32.append(_set(owner, "fp32_precision", "ieee"))
    no_half_sums = [
        _set(matmul, f"allow_{half}_reduced_precision_reduction", False) for half in ("fp16", "bf16")
    ]
    return {
        name: False if all(switched_off) else LEFT_ALONE
        for name, switched_off in (("tf32", no_tf32), ("reduced_precision_reductions", no_half_sums))
    }


def _set(owner: Any, switch: str, value: object) -> bool:
    with contextlib.suppress(AttributeError, RuntimeError):
        getattr(owner, switch)  # Setting a switch that is gone might only make a new attribute.
        setattr(owner, switch, value)
        return True
    return False

"""Covariances."""

from __future__ import annotations

import torch
from torch import Tensor


def cov(x: Tensor, rowvar: bool, ddof: bool, fweights: Tensor | None, aweights: Tensor | None) -> Tensor:
    fweights = None if fweights is None else fweights.long()
    aweights = None if aweights is None else aweights.to(x.real.dtype)
    return torch.cov(x if rowvar else x.t(), correction=int(ddof), fweights=fweights, aweights=aweights)

"""torch's adapters for reductions, cumulative ops and statistics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.reduction.conventions import (
    histogram_range,
    median_arguments,
    median_is_averaged,
    ranked_rows,
    trapezoid_step,
)
from framework_workers.ops.shared.axes import along_one_axis, reduced_shape
from framework_workers.spec import Unsupported

_QUANTILE_LIMIT = 1 << 24


# Scans and integrals.


def logcumsumexp(x: Tensor, axis: int | None, dtype: Any) -> Tensor:
    x, axis, shape = along_one_axis(x.to(dtype or x.dtype), axis)
    return torch.logcumsumexp(x, axis).reshape(shape)


def extreme(x: Tensor, axis: int | None, dtype: Any, largest: bool) -> tuple[Tensor, Tensor]:
    x, axis, shape = along_one_axis(x, axis)
    values, indices = (torch.cummax if largest else torch.cummin)(x, axis)
    return values.reshape(shape), indices.to(dtype).reshape(shape)


def _spacing_keywords(x: Tensor | None, dx: Any) -> dict[str, Any]:
    step = trapezoid_step(x, dx)
    return {"dx": step} if x is None else {"x": x}


def trapezoid(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    return torch.trapezoid(y, dim=axis, **_spacing_keywords(x, dx))


def cumulative_trapezoid(y: Tensor, x: Tensor | None, dx: Any, axis: int) -> Tensor:
    return torch.cumulative_trapezoid(y, dim=axis, **_spacing_keywords(x, dx))


# Order statistics and histograms.


def _median(lower: Callable[..., Any], x: Tensor, axis: Any, keepdim: bool, mode: str) -> Any:
    """torch takes the lower of two middle values. The upper one is the lower one of `-x`."""
    rows, shape = ranked_rows(torch, x, axis), reduced_shape(x.shape, axis, keepdim)
    values, indices = (each.reshape(shape) for each in lower(rows, -1))
    if median_is_averaged(mode):
        return values / 2 - lower(-rows, -1).values.reshape(shape) / 2
    return (values, indices) if isinstance(axis, int) else values


def median(x: Any, axis: Any, keepdim: bool, mode: Any, input: Any, dim: Any) -> Any:
    x, axis, mode = median_arguments(x, axis, mode, input, dim)
    if median_is_averaged(mode) and x.dtype != torch.float64:
        x = x.float()
    return _median(torch.median, x, axis, keepdim, mode)


def nanmedian(x: Tensor, axis: Any, keepdim: bool, mode: str) -> Any:
    return _median(torch.nanmedian, x, axis, keepdim, mode)


def quantile(x: Tensor, q: Any, axis: Any, keepdim: bool, interpolation: str, skip_nan: bool) -> Tensor:
    rows, q = ranked_rows(torch, x, axis), torch.tensor(q, dtype=x.dtype)
    if rows.shape[-1] > _QUANTILE_LIMIT or x.dtype.itemsize < 4:
        raise Unsupported("torch.quantile takes only float32 and float64, and rows of up to 2^24 elements")
    shape = [*q.shape, *reduced_shape(x.shape, axis, keepdim)]
    if not rows.numel():  # torch refuses even where the result is empty too.
        return rows.reshape(shape)
    function = torch.nanquantile if skip_nan else torch.quantile
    return function(rows, q, -1, interpolation=interpolation).reshape(shape)


def histogram(x: Tensor, bins: int, low: float, high: float, weight: Tensor | None, density: bool) -> Tensor:
    """Counts are int64; weights and densities are float32."""
    x = x.detach().to(x.dtype if x.is_floating_point() else torch.float64).reshape(-1)
    low, high = histogram_range(x, low, high)
    if weight is None:
        found = torch.histc(x, bins, low, high).long()
    else:  # Scaled by the number of bins, whole-numbered edges are exact.
        edges = low * bins + (high - low) * torch.arange(bins + 1, dtype=torch.float64)
        found = torch.histogram(x.double() * bins, edges, weight=weight.detach().double().reshape(-1)).hist
    if density:
        found = found * (bins / (high - low)) / found.sum()
    return found.float() if found.is_floating_point() else found


def histogramdd(x: Tensor, bins: Any, ranges: Any, density: bool, weights: Tensor | None) -> Any:
    has_edges = not isinstance(bins, int) and isinstance(bins[0], Tensor)
    limits = {} if has_edges else {"range": ranges}
    return tuple(torch.histogramdd(x, bins, weight=weights, density=density, **limits))

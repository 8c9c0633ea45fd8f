"""Finds stats under which generated data resembles a real tensor: its scale, its masks and its structure.

Bounds and moments keep two digits, so that they give away no element.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framework_workers.spec import DType, SpecError, TensorSpec

_SMALL_SAMPLE = 1 << 12
_LARGE_SAMPLE = 1 << 20
"""Integers get the large one, since only all of an index tensor shows that it is unique."""
_FEW = 16
"""Fewer elements than this show no distribution, and have a structure by chance."""
_MASKED_BELOW = -9000.0
"""Additive masks hold -10000, -1e9, the dtype's lowest value or -inf."""
_UNTRAINED_STD = 0.1

Stats = dict[str, Any]


def _sample_index(shape: tuple[int, ...], most: int) -> tuple[slice, ...]:
    """Evenly spaced elements, at most so many. The last axes are thinned last, since they show the structure."""
    index = []
    for axis in reversed(range(len(shape))):
        # Earlier axes keep a share, since a mask's padding may be in only some of a batch's matrices.
        for_earlier_axes = min(_FEW if axis == len(shape) - 1 else 4, math.prod(shape[:axis]))
        step = -(-shape[axis] // max(1, most // for_earlier_axes))
        index.append(slice(None, None, step))
        most //= len(range(0, shape[axis], step))
    return tuple(reversed(index))


def varies(shape: tuple[int, ...], read: Callable[[tuple[slice, ...]], np.ndarray | None]) -> bool:
    """A quick look at whether a tensor holds several values."""
    sample = read(_sample_index(shape, _SMALL_SAMPLE))
    return sample is not None and not _is_constant(sample)


def resembling(spec: TensorSpec, read: Callable[[tuple[slice, ...]], np.ndarray | None]) -> TensorSpec:
    """The spec with stats or one value. `read` gives the real tensor at an index, or None if it cannot."""
    index = _sample_index(spec.shape, _SMALL_SAMPLE if spec.dtype.inexact else _LARGE_SAMPLE)
    if (sample := read(index)) is None:
        return spec
    if spec.dtype.inexact and sample.size < spec.size and spec.shape[-1] >= _FEW and _is_constant(sample):
        index = _sample_index(spec.shape, _LARGE_SAMPLE)  # A mask may cover few elements of long rows.
        if (sample := read(index)) is None:
            return spec
    first, is_constant = sample.flat[0].item(), _is_constant(sample)
    if is_constant and spec.dtype.kind in ("bool", "int"):
        return spec.with_values(first)
    if is_constant and spec.dtype.kind == "float" and (first <= _MASKED_BELOW or first == _near(first)):
        if spec.need_grad and abs(first) <= 1 and spec.size > 1:
            # A bias of zeros or a gain of ones is yet to be trained, and would hide a kernel that ignores it.
            return spec.with_stats(mean=first, std=_UNTRAINED_STD)
        return spec.with_values(first)
    with np.errstate(all="ignore"):
        measure = {"bool": _booleans, "int": _integers, "float": _floats, "complex": _complex_numbers}
        choices = measure[spec.dtype.kind](spec, sample, index)
    for stats in choices:
        try:
            return spec.with_stats(**stats)
        except SpecError:
            continue
    return spec


# Each of the following gives several choices. The first is the closest, and may contradict itself.


def _booleans(spec: TensorSpec, sample: np.ndarray, index: tuple[slice, ...]) -> list[Stats]:
    stats: Stats = {}
    above = _above_diagonal(spec.shape, index)
    if above is not None and (sample[..., above].all() or not sample[..., above].any()):
        stats = {"causal": True, "mask_value": bool(sample[..., above].all())}
        sample = sample[..., ~above]
    if sample.all() or not sample.any():
        return [stats | {"all_true" if sample.all() else "all_false": True}]
    if sample.size == spec.size:
        # With as many digits as keep the count, since `x[mask] = y` needs one element of y for each.
        return [{"true_ratio": round(float(sample.mean()), len(str(spec.size)))}]
    return [stats | {"true_ratio": _share(sample)}]


def _integers(spec: TensorSpec, sample: np.ndarray, index: tuple[slice, ...]) -> list[Stats]:
    distinct, mask = np.unique(sample).tolist(), {}
    # A label to ignore, such as -100 or 255, lies apart. The numbers between it and the others are invalid.
    if distinct[0] < 0 <= distinct[1]:
        mask = {"mask_value": distinct.pop(0)}
    elif (
        len(distinct) > 1
        and distinct[0] >= 0
        and distinct[-1] in (255, 65535)
        and distinct[-2] < distinct[-1] - 1
    ):
        mask = {"mask_value": distinct.pop()}
    if mask:
        mask["mask_ratio"] = _share(sample == mask["mask_value"])
    bounds = {"low": distinct[0], "high": distinct[-1] + 1, **mask}
    structure = {
        "unique": len(distinct) == spec.size,
        "sorted": _is_sorted(sample),
        "nonzero": distinct[0] < 0 and 0 not in distinct,
    }
    rises_from_zero = sample.shape == spec.shape == (spec.size,) and structure["sorted"] and sample[0] == 0
    if rises_from_zero and (step := distinct[-1] // (spec.size - 1)):
        # These may be the offsets of bags or sequences, which must start at 0. They are spaced evenly.
        return [{"low": 0, "high": 1, "column_step": step}]
    return [bounds | structure, bounds]


def _floats(spec: TensorSpec, sample: np.ndarray, index: tuple[slice, ...]) -> list[Stats]:
    sample = sample.astype(np.float64)
    values, special = sample.reshape(-1), {}
    if not (values.min() > _MASKED_BELOW and values.max() < math.inf):  # A NaN comes here too.
        masked, special = _mask(spec, sample, index)
        special |= {"has_nan": bool(np.isnan(values).any()), "has_inf": bool((values == math.inf).any())}
        values = sample[~masked & np.isfinite(sample)]
    if not values.size:
        return [special]
    bounds = _bounds(spec.dtype, values)
    if special.get("has_inf"):
        del bounds["max"]
    structure = [] if special else _structure(spec, sample, bounds)
    return [*structure, bounds | _distribution(values, bounds) | special, bounds | special, bounds]


def _complex_numbers(spec: TensorSpec, sample: np.ndarray, index: tuple[slice, ...]) -> list[Stats]:
    finite = sample[np.isfinite(sample)]
    if not finite.size:
        return [{"has_nan": True}]
    parts = {"real": _bounds(spec.dtype, finite.real), "imag": _bounds(spec.dtype, finite.imag)}
    return [{f"{part}_{name}": bound for part, bounds in parts.items() for name, bound in bounds.items()}]


def _mask(spec: TensorSpec, sample: np.ndarray, index: tuple[slice, ...]) -> tuple[np.ndarray, Stats]:
    """The elements that lie far below all others, and the stats that put such elements there."""
    lowest = float(np.fmin.reduce(sample, axis=None))
    masked = sample <= max(lowest, spec.dtype.lowest) * 0.9
    if not lowest <= _MASKED_BELOW or (lowest > -math.inf and (sample[~masked] < lowest / 20).any()):
        return np.zeros(sample.shape, np.bool_), {}
    stats: Stats = {}
    if lowest > -math.inf:
        stats["mask_value"] = lowest if lowest <= spec.dtype.lowest * 0.9 else _near(lowest)
    above, others = _above_diagonal(spec.shape, index), masked
    if above is not None and masked[..., above].all():
        stats["causal"], others = True, masked[..., ~above]
    if others.any():
        stats["mask_ratio"] = _share(others)
    return masked, stats


def _above_diagonal(shape: tuple[int, ...], index: tuple[slice, ...]) -> np.ndarray | None:
    """Of the sample's last two axes. None unless the tensor holds square matrices."""
    if len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] < 3:
        return None
    places = np.arange(shape[-1])
    return places[index[-2], None] < places[None, index[-1]]


def _bounds(dtype: DType, values: np.ndarray) -> Stats:
    """Rounded outward, which keeps their signs, and bounds such as 1."""
    low, high = -_rounded_up(-float(values.min())), _rounded_up(float(values.max()))
    return {"min": max(low, dtype.lowest), "max": min(high, dtype.highest)}


def _distribution(values: np.ndarray, bounds: Stats) -> Stats:
    """What must be said beside the bounds, between which values are otherwise uniform."""
    if values.size < _FEW or _is_constant(values):
        return {}
    stats: Stats = {}
    if (zeros := 1 - np.count_nonzero(values) / values.size) > 0.01:
        stats["zero_ratio"], values = min(_near(zeros), 0.99), values[values != 0]
    if values[0] % 1 == 0 and np.abs(values).max() < 1 << 20 and not (values % 1).any():
        return {"whole": True} if bounds["min"] >= 0 and zeros < 0.5 else stats | {"whole": True}
    # Uniform values have a deviation of 0.29 of their range. Clipped normal ones would pile up at its ends.
    mean = float(values.sum()) / values.size
    if (std := math.sqrt(np.square(values - mean).sum() / values.size)) < 0.25 * (
        values.max() - values.min()
    ):
        mean = min(max(_near(mean), bounds["min"]), bounds.get("max", math.inf))
        stats |= {"mean": mean, "std": _near(std)}
    return stats


def _structure(spec: TensorSpec, sample: np.ndarray, bounds: Stats) -> list[Stats]:
    """What ties the elements to each other, where an op may depend on it."""
    if sample.size < 4:
        return []
    has_whole_rows = sample.shape[-1] == spec.shape[-1] > 1
    if has_whole_rows and bounds["min"] >= 0 and np.abs(sample.sum(-1) - 1).max() < 1e-3 + spec.dtype.eps:
        return [{"normalized": True}]
    if sample.ndim > 1 and sample.shape[-2:] == spec.shape[-2:] == (spec.shape[-1],) * 2 and has_whole_rows:
        return _matrices(sample, bounds)
    return [bounds | {"sorted": True}] if sample.ndim == 1 and _is_sorted(sample) else []


def _matrices(sample: np.ndarray, bounds: Stats) -> list[Stats]:
    if np.abs(sample - sample.swapaxes(-1, -2)).max() <= 1e-6 * np.abs(sample).max():
        if np.linalg.eigvalsh(sample).min() > 0:
            return [{"positive_definite": True, "max": bounds["max"]}]
        return [bounds | {"symmetric": True}]
    for name, other_half in (
        ("lower_triangular", np.triu(sample, 1)),
        ("upper_triangular", np.tril(sample, -1)),
    ):
        if not other_half.any():
            # A factor that is solved with must stay well conditioned. One of ones and zeros is a mask.
            is_factor = (sample % 1).any() and np.einsum("...ii->...i", sample).all()
            return [{name: True, **({"diagonally_dominant": True} if is_factor else bounds)}]
    return []


def _is_constant(sample: np.ndarray) -> bool:
    first = sample.item(0)
    return first == sample.item(-1) and bool((sample == first).all())


def _is_sorted(sample: np.ndarray) -> bool:
    return sample.size >= 4 and sample.shape[-1] >= 4 and bool((sample[..., 1:] >= sample[..., :-1]).all())


def _share(flags: np.ndarray) -> float:
    """It is never rounded to all."""
    return min(_near(float(flags.mean())), 0.99) if not flags.all() else 1.0


def _near(value: float) -> float:
    return float(f"{value:.2g}")


def _rounded_up(value: float) -> float:
    if (near := _near(value)) >= value:
        return near
    return _near(near + 10.0 ** (math.floor(math.log10(abs(value))) - 1))

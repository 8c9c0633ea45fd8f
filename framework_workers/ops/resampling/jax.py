"""Resizing, sampling and padding images."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

from framework_workers.backends.jax.namespace import JaxNamespace
from framework_workers.ops.resampling import formulas
from framework_workers.ops.resampling.conventions import Resize, pad_widths, resize
from framework_workers.ops.shared import spatial
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.windows import adaptive_spans
from framework_workers.spec import Unsupported

_XP = JaxNamespace()
_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _scaled(x: Array, plan: Resize) -> Array:
    """`jax.image` has Paddle's half-pixel linear kernel, and its cubic kernel only for antialiasing."""
    if plan.align_corners:
        raise Unsupported("jax.image cannot antialias with aligned corners")
    scales, axes = 1 / jnp.asarray(plan.ratios), tuple(range(2, x.ndim))
    shape, wide = (*x.shape[:2], *plan.sizes), spatial.widened_for_sums(_XP, x)
    out = jax.image.scale_and_translate(
        wide, shape, axes, scales, jnp.zeros_like(scales), plan.mode, plan.antialias
    )
    return out.astype(x.dtype)


def interpolate(
    x: Array,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool,
    align_mode: Any,
    data_format: Any,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Array:
    plan = resize(
        x.shape,
        size,
        scale_factor,
        mode,
        align_corners,
        align_mode,
        data_format,
        recompute_scale_factor,
        antialias,
    )
    x = jnp.moveaxis(x, plan.axis, 1)
    if plan.mode == "nearest":
        out = formulas.selected(_XP, x, plan.nearest())
    elif plan.mode == "area":
        out = spatial.span_means(_XP, x, adaptive_spans(plan.lengths, plan.sizes))
    elif plan.antialias or not (plan.align_corners or plan.from_origin or plan.mode == "bicubic"):
        out = _scaled(x, plan)
    else:
        out = spatial.weighted(_XP, x, plan.taps())
    return jnp.moveaxis(out, 1, plan.axis)


def pad(
    x: Array,
    pad: Any,
    data_format: str | None,
    mode: str = "constant",
    value: Any = 0,
    pad_from_left_axis: bool = True,
) -> Array:
    widths = pad_widths(x.ndim, pad, mode, data_format, pad_from_left_axis)
    if mode != "constant":
        x = jnp.pad(x, [(max(before, 0), max(after, 0)) for before, after in widths], _PAD_MODES[mode])
        widths = [(min(before, 0), min(after, 0)) for before, after in widths]
    return lax.pad(x, jnp.asarray(number(value)).astype(x.dtype), [(*pair, 0) for pair in widths])


def affine_grid(theta: Array, out_shape: Any, align_corners: bool) -> Array:
    batch, _, *lengths = ints(out_shape)
    if theta.shape != (batch, len(lengths), len(lengths) + 1):
        raise ValueError(f"theta of shape {theta.shape} makes no grid for the shape {out_shape}")
    ends = [(length - 1) / max(length - align_corners, 1) for length in lengths]
    steps = [
        jnp.linspace(-end, end, length, dtype=theta.dtype) for end, length in zip(ends, lengths, strict=True)
    ]
    points = jnp.stack([*jnp.meshgrid(*steps, indexing="ij")[::-1], jnp.ones(lengths, theta.dtype)], -1)
    return jnp.einsum("...k,njk->n...j", points, theta)


def _pixel_positions(grid: Array, length: int, padding_mode: str, align_corners: bool) -> Array:
    """Grid coordinates, which span the image from -1 to 1, as positions in pixels."""
    span, start = (length - 1, 0.0) if align_corners else (length, -0.5)
    offsets = (grid + 1) * (span / 2)
    if padding_mode == "reflection" and span:
        offsets = jnp.abs(offsets) % (2 * span)
        offsets = jnp.where(offsets > span, 2 * span - offsets, offsets)
    return offsets + start if padding_mode == "zeros" else jnp.clip(offsets + start, 0, length - 1)


def grid_sample(x: Array, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Array:
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise Unsupported(f"map_coordinates has no mode {mode} with the padding {padding_mode}")
    coordinates = jnp.unstack(spatial.widened_for_sums(_XP, grid), axis=-1)[::-1]
    positions = [
        _pixel_positions(each, length, padding_mode, align_corners)
        for each, length in zip(coordinates, x.shape[2:], strict=True)
    ]
    if mode == "nearest":  # A tie goes to the even pixel.
        positions = [jnp.rint(each) for each in positions]

    def sample(plane: Array, at: list[Array]) -> Array:
        return map_coordinates(plane, at, order=int(mode == "bilinear"))

    return jax.vmap(jax.vmap(sample, (0, None)))(spatial.widened_for_sums(_XP, x), positions).astype(x.dtype)

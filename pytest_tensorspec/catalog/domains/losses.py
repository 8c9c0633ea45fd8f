"""Labels that suit a loss's predictions."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    MOST_LITERAL_VALUES,
    Arguments,
    constrained,
    each_tensor,
    first_position,
    length_of,
    option,
    whole_numbers,
    written,
)


@each_tensor
def signs(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """1 and -1. No stat gives a float tensor those, so a large one holds only -1, for which margins count."""
    if spec.size <= MOST_LITERAL_VALUES:
        return written(spec, lambda at: 1 if at % 5 in (0, 3) else -1)
    if spec.dtype.kind == "int":
        return constrained(spec, {"low": -1, "high": 2, "nonzero": True})
    return spec.with_values(-1)


@each_tensor
def around_delta(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values whose differences fall on both sides of `delta`, where the loss turns from a square into a line."""
    reach = 2 * call["delta"] or 2
    return constrained(spec, {"min": -reach, "max": reach})


@each_tensor
def around_margin(spec: TensorSpec, call: Arguments, second: bool = False) -> TensorSpec:
    """Two vectors whose cosine is above `margin` about as often as below.

    For independent elements of mean m and variance v, it is near m * m / (m * m + v).
    """
    cosine, reach = min(abs(call["margin"]), 0.95), 2.5
    variance = reach**2 / 3
    mean = math.sqrt(variance * cosine / (1 - cosine))
    if second and call["margin"] < 0:
        mean = -mean
    return constrained(spec, {"min": round(mean - reach, 3), "max": round(mean + reach, 3)})


def _distribution(spec: TensorSpec, axis: int) -> TensorSpec:
    """Probabilities that sum to 1 along an axis."""
    axis = axis_index(axis, spec.ndim)
    classes, stride = spec.shape[axis], math.prod(spec.shape[axis + 1 :])
    if stride == 1 and axis == spec.ndim - 1:
        return constrained(spec, {"normalized": True})
    if spec.size > MOST_LITERAL_VALUES:
        return spec.with_values(1 / classes)
    return written(spec, lambda at: ((at // stride + at % stride) % classes + 1) / math.comb(classes + 1, 2))


@each_tensor
def scores(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Logits or, for a cross entropy without softmax, probabilities."""
    return spec if call["use_softmax"] else _distribution(spec, call["axis"])


@each_tensor
def labels(spec: TensorSpec, call: Arguments, of: str = "input", axis: Any = "axis") -> TensorSpec:
    """Class numbers, among them an `ignore_index` that is no class, or else soft labels."""
    smoothed = call.get("label_smoothing") and spec.shape == call[of].shape
    if spec.dtype.inexact and (call.get("soft_label") or smoothed):
        return _distribution(spec, option(axis, call))
    classes, ignored = length_of(call, of, axis), call.get("ignore_index", -1)
    if smoothed:
        return written(spec, lambda at: int(at % classes == at // classes % classes))
    if 0 < classes <= ignored and spec.size <= MOST_LITERAL_VALUES and not call.get("label_smoothing"):
        return written(spec, lambda at: ignored if at % 4 == 2 else (at * at + at // 2) % classes)
    if spec.dtype.kind == "int" and (low := first_position(spec, classes, call[of].size)):
        return constrained(spec, {"low": low, "high": classes})
    return whole_numbers(spec, classes)


@each_tensor
def label_lists(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Rows of distinct classes, of differing lengths and padded with -1."""
    classes = spec.shape[-1]

    def element(at: int) -> int:
        row, place = divmod(at, classes)
        return (row + place) % classes if place <= row % max(classes - 1, 1) else -1

    return written(spec, element)


@each_tensor
def groups(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Few enough classes that some rows share one."""
    return whole_numbers(spec, spec.size // 2 + 1)


@each_tensor
def clustered(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Class numbers below the last of the `cutoffs`."""
    return whole_numbers(spec, call["cutoffs"][-1])


@each_tensor
def rates(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Poisson rates, or their logarithms with `log_input`."""
    return constrained(spec, {"min": -3 if call["log_input"] else 0.1, "max": 3})


@each_tensor
def transcripts(spec: TensorSpec, call: Arguments, of: str) -> TensorSpec:
    """Classes on the larger side of the blank."""
    classes, blank = length_of(call, of, -1), call["blank"]
    low, high = (0, blank) if 2 * blank >= classes else (blank + 1, classes)
    return constrained(spec, {"low": low, "high": high})


def _fewest_frames(longest: int) -> int:
    return longest - longest // 4


@each_tensor
def frame_counts(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Sequences that fill at least three quarters of the frames."""
    frames = length_of(call, "log_probs", 0)
    return constrained(spec, {"low": _fewest_frames(frames), "high": frames + 1})


@each_tensor
def transcript_lengths(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Short enough to fit the frames even with a blank between each two labels."""
    room = (_fewest_frames(length_of(call, "log_probs", 0)) + 1) // 2
    return constrained(spec, {"low": 1, "high": min(room, length_of(call, "labels", -1)) + 1})


@each_tensor
def padded_lengths(spec: TensorSpec, call: Arguments, of: str, axis: int) -> TensorSpec:
    """Differing lengths, of which the first fills the axis."""
    longest = length_of(call, of, axis)
    return written(spec, lambda at: longest - at % max(longest, 1))

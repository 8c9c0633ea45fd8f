"""Rules for boxes."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, slots


@each_tensor
def regions(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Boxes that reach as far as the longer side of the feature map."""
    reach = max(*call["x"].shape[2:], 1) / call["spatial_scale"]
    return constrained(spec, {"min": 0, "max": reach, "sorted": True})


@each_tensor
def shares(spec: TensorSpec, call: Arguments, of: str) -> TensorSpec:
    """How many of the boxes belong to each image."""
    total, images = call[of].shape[0], len(slots(spec))
    return spec.with_values([(total + at) // images for at in range(images)])


@each_tensor
def categories(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Each box's category, between the least and the greatest of `categories`."""
    return constrained(spec, {"low": min(call["categories"]), "high": max(call["categories"]) + 1})

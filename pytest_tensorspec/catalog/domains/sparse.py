"""Rules that leave a sparse tensor something that it does not store."""

from __future__ import annotations

from framework_workers.ops.sparse.formulas import is_bias
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor

_EMPTY_SITES = 0.3


@each_tensor
def with_empty_sites(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """So many zeros that some sites have none but zeros in their channels, however many channels there are."""
    ratio = round(_EMPTY_SITES ** (1 / max(spec.shape[-1], 1)), 4)
    return constrained(spec, {"zero_ratio": max(ratio, 0.6)})


@each_tensor
def summand(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Half zeros, or empty sites where `y` is a bias, which must not reach those."""
    return (
        with_empty_sites(spec, call) if is_bias(spec, call["y"]) else constrained(spec, {"zero_ratio": 0.5})
    )


@each_tensor
def attention_pattern(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Equally many elements in each batch, as Paddle needs: a causal pattern.

    Where another mask hides keys, the pattern is full, because the two together could leave a query none.
    """
    is_alone = call["key_padding_mask"] is None and call["attn_mask"] is None
    return constrained(spec, {"lower_triangular" if is_alone else "nonzero": True})


@each_tensor
def within_size(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Coordinates that lie inside each of the sparse axes."""
    return constrained(spec, {"low": 0, "high": max(min(call["size"][: call["sparse_dim"]]), 1)})

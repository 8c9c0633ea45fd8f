"""The module names of release 0.1, which users' catalog files give as `module.function`.

Each table says where a module's contents are, in the `family` or `family.module` form that `lookup` reads. A row
for `module.function` wins over its module's row. The tables must never gain a module: that would hide a user's
module of the same name.
"""

from __future__ import annotations


def _table(families: str, elsewhere: dict[str, str]) -> dict[str, str]:
    """`families` has the modules that are named like their family. `elsewhere` has the rest, by where they are."""
    rows = {name: name for name in families.split()}
    return rows | {name: place for place, names in elsewhere.items() for name in names.split()}


_ADAPTERS_OF_BOTH = _table(
    "activation arithmetic attention convolution creation elementwise fused graphs layers losses pooling random "
    "resampling sorting sparse",
    {
        "indexing": "gathering scattering slicing",
        "layers": "dropout",
        "linalg": "decompositions norms solvers",
        "logic": "arithmetic.right_shift",
        "manipulation": "diagonals joining layout",
        "reduction": "scan statistics",
    },
)
TORCH_ADAPTERS = _ADAPTERS_OF_BOTH | _table("normalization", {"linalg": "products", "logic": "comparison"})
JAX_ADAPTERS = _ADAPTERS_OF_BOTH | _table("", {"signal": "fourier"})

FORMULAS = _table(
    "activation arithmetic attention creation elementwise fused graphs introspection layers losses normalization "
    "reduction sorting sparse",
    {
        "attention": "fused.longest_sequences",
        "creation": "casting",
        "indexing": "gathering scattering slicing",
        "linalg": "norms products solvers",
        "losses": "margin_losses",
        "losses.classification": "class_losses",
        "losses.sequences": "sequence_losses",
        "manipulation": "diagonals joining layout",
        "pooling": "spatial.divided_by_sizes spatial.fractional_max_pool spatial.max_unpool spatial.span_maxima",
        "reduction": "scan statistics",
        "resampling": "spatial.channel_shuffle spatial.pixel_shuffle spatial.pixel_unshuffle spatial.selected "
        "spatial.temporal_shift",
        "shared": "layers.indicator layers.pick",
        "shared.spatial": "spatial",
        "shared.spatial:widened_for_sums": "spatial.accumulating",
        "signal": "audio fourier",
        "signal.window_functions": "windows",
        "sparse.convolution": "sparse_windows",
        "vision.boxes": "boxes",
        "vision.regions": "regions",
        "vision.suppression": "suppression",
        "vision.yolo": "yolo",
    },
)

VIEWS = _table(
    "activation fused graphs random",
    {
        "arithmetic": "exact",
        "attention": "fused.UnpaddedQueries",
        "indexing": "scattering",
        "layers": "dropout",
        "linalg": "decompositions",
        "manipulation": "layout",
        "pooling": "spatial",
        "reduction": "selection.Median selection.NanMedian selection.Running",
        "resampling": "spatial.GridEdges",
        "shared": "uninitialised",
        "shared.selection": "selection.Extreme selection.Selection",
        "sorting": "selection",
    },
)

DOMAIN_RULES = _table(
    "arithmetic common creation elementwise graphs losses random reduction sorting vision",
    {
        "attention": "layers.csr_columns layers.csr_offsets layers.lengths layers.masked_rows",
        "common": "casting elementwise.divisor layers",
        "convolution": "spatial.transposed_size",
        "indexing": "gathering scattering slicing",
        "linalg": "matrices products",
        "logic": "arithmetic.shift comparison",
        "manipulation": "joining layout",
        "pooling": "spatial.pooled_size spatial.power_base spatial.unpool_indices",
        "resampling": "spatial",
    },
)

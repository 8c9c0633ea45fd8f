"""Makes a large tensor in blocks, each of which depends only on the spec, the key and its place.

`elements` draws a block, `ending` keeps the extreme values for the last ones, and then one rule for each constraint
changes the block.
"""

from __future__ import annotations

import numpy as np

from framework_workers.datagen.at_once import FIXED_KEY
from framework_workers.datagen.constraints import IN_ORDER
from framework_workers.datagen.large import places, rules, spanning
from framework_workers.datagen.large.blocks import BLOCK_BYTES, PAGE_BYTES, Blocks, Source
from framework_workers.datagen.large.elements import MET_BY_DRAWING
from framework_workers.datagen.large.ending import with_extremes_last
from framework_workers.spec import TensorSpec

RULES: dict[str, tuple[type[rules.Rule], ...]] = {
    "unique": (spanning.UniqueIntegers,),
    "normalized": (rules.InRows, spanning.LongNormalized),
    "zero_ratio": (rules.ZeroRatio,),
    "has_nan": (rules.Specials, rules.InBlocks),
    "has_inf": (rules.Specials, rules.InBlocks),
    "sorted": (rules.InRows, spanning.LongSorted),
    "symmetric": (rules.InMatrices,),
    "hermitian": (rules.InMatrices,),
    "diagonally_dominant": (places.DominantDiagonal,),
    "positive_definite": (rules.InMatrices,),
    "lower_triangular": (places.LowerTriangular,),
    "upper_triangular": (places.UpperTriangular,),
    "random_rank": (rules.InMatrices, spanning.LargeRandomRank),
    "only_column": (places.OnlyColumn,),
    "mask_ratio": (rules.MaskRatio,),
    "causal": (places.Causal,),
    "row_step": (places.Step,),
    "column_step": (places.Step,),
    "flip_chance": (rules.FlipChance,),
}
"""For each stat, the first rule that serves a spec is taken. With none, the tensor is made at once."""


def rules_for(spec: TensorSpec) -> dict[str, type[rules.Rule]] | None:
    """By their stats, in the order in which they apply. None if the tensor cannot be made in blocks."""
    given, chosen = spec.constraints.given(), {}
    for stat in (each.stat for each in IN_ORDER if each.stat in given and each.stat not in MET_BY_DRAWING):
        rule = next((each for each in RULES.get(stat, ()) if each.serves(spec)), None)
        if rule is None or (rule.replaces and not rule.also_meets.issuperset(chosen)):
            return None
        chosen = {stat: rule} if rule.replaces else chosen | {stat: rule}
    return chosen


def streamed(spec: TensorSpec, key: str) -> Source:
    chosen = rules_for(spec)
    assert chosen is not None
    values_key = FIXED_KEY if "fixed" in spec.constraints.given() else key
    if not chosen:
        return with_extremes_last(spec, values_key)
    # Flips always depend on the key.
    steps = [
        rule(stat, spec, f"{key if stat == 'flip_chance' else values_key}/{stat}")
        for stat, rule in chosen.items()
    ]
    drawn = None if steps[0].replaces else with_extremes_last(spec, values_key)

    def make(block: np.ndarray, start: int) -> None:
        if drawn:
            drawn.fill(block, start)
        for step in steps:
            step.apply(block, start)

    unit = max(rule.unit(spec) for rule in chosen.values())

    def whole_units(most_bytes: int) -> int:
        return max(most_bytes // spec.dtype.itemsize // unit, 1) * unit

    if any(step.draws for step in steps):  # These are slower, so a smaller block keeps a short range cheap.
        return Blocks(spec.size, whole_units(BLOCK_BYTES // 4), make)
    page = whole_units(PAGE_BYTES)
    return Blocks(spec.size, max(whole_units(BLOCK_BYTES) // page, 1) * page, make, page)

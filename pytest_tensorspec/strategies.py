"""Hypothesis strategies for your own tests. They draw what `--tscase-explore` draws."""

from __future__ import annotations

from functools import cache
from random import Random

import numpy as np
from hypothesis import strategies as st

from framework_workers.spec import SpecError, TensorSpec
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.explore import values
from pytest_tensorspec.explore.space import Space, holding, is_structured, values_of
from pytest_tensorspec.explore.variants import draw_variant, varied

__all__ = ["arrays", "variants"]


@cache
def _catalog() -> Catalog:
    return Catalog(load_settings().catalog)


def variants(case: str) -> st.SearchStrategy[str]:
    """The texts of valid variants of a case. Raises a TensorspecError for a text that is no case."""
    space = Space(parse_case(case), _catalog())

    def variant(rng: Random) -> str:
        point = draw_variant(space, rng)
        return render_case(space.build(point)) if point else ""

    return st.randoms(use_true_random=False).map(variant).filter(bool)


def arrays(spec: TensorSpec) -> st.SearchStrategy[np.ndarray]:
    """Arrays of the spec's dtype and shape, with special values wherever its stats allow them.

    numpy has no bfloat16 or float8, so those come as float32 arrays of values that the dtype holds.
    """
    if not isinstance(spec, TensorSpec):
        raise SpecError(f"arrays takes a spec such as Tensor.float32((3,)), not {spec!r}")

    def array(rng: Random) -> np.ndarray:
        ordinary = values_of(spec, str(rng.randrange(1 << 16)))
        if spec.elements is not None or is_structured(spec):
            return ordinary
        return values_of(varied(holding(spec, ordinary), spec, values.recipe(rng), rng))

    return st.randoms(use_true_random=False).map(array)

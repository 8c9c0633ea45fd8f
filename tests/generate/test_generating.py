"""`tensorspec generate` writes valid programs, on which arithmetic is exact."""

import itertools

import numpy as np
import pytest
from support import tensorspec

from framework_workers.datagen import generate
from framework_workers.spec import DTYPES, SpecError, Tensor
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.generate.model import Contents
from pytest_tensorspec.generate.programs import programs


def first(count, framework, seed=0):
    return list(itertools.islice(programs(framework, seed), count))


@pytest.mark.parametrize(("framework", "prefix"), [("torch", "torch."), ("jax", "jax."), ("paddle", "")])
def test_programs_are_in_the_frameworks_own_words(framework, prefix):
    catalog, cases = Catalog(), list(map(parse_case, first(300, framework)))
    called = {name for case in cases for name in catalog.check(case).called}
    assert len(called) > 40
    assert all(name.startswith(prefix) for name in called)
    assert not any(catalog.op(name).is_composed(framework, framework) for name in called)


@pytest.mark.parametrize(("framework", "count"), [("torch", 300), ("paddle", 200), ("jax", 8)])
def test_the_framework_accepts_every_program(lab, framework, count):
    verdicts = {text: lab.judge(text, framework, None) for text in first(count, framework)}
    assert {text: each.reason for text, each in verdicts.items() if each.outcome.fails} == {}


@pytest.mark.integration
def test_the_seed_decides_the_file(tmp_path):
    path = tmp_path / "programs.txt"
    assert tensorspec("generate", "--framework=jax", "--count=5", "--seed=3", "-o", path).returncode == 0
    lines = path.read_text().splitlines()
    assert lines[:2] == ["#! target: jax,mode=compiled", "#! reference: jax"]
    assert lines[3:] == first(5, "jax", 3) != first(5, "jax", 4)


@pytest.mark.integration
def test_an_unknown_framework_is_bad_input():
    done = tensorspec("generate", "--framework=troch")
    assert (done.returncode, "did you mean 'torch'" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("terms", "dtype", "fits"),
    [(64, "bfloat16", True), (65, "bfloat16", False), (65, "float16", True), (32, "int8", False)],
)
def test_a_sum_is_drawn_only_where_every_partial_sum_is_exact(terms, dtype, fits):
    assert Contents.of(range(-4, 5)).summed(terms).fits(DTYPES[dtype]) == fits


def test_whole_numbers_reach_both_bounds_and_both_zeros():
    values = generate(Tensor.float32((500,)).stats(min=-2.0, max=3.0, whole=True), "key")
    assert set(values.tolist()) == set(range(-2, 4))
    assert set(np.signbit(values[values == 0]).tolist()) == {False, True}
    with pytest.raises(SpecError, match="whole numbers"):
        Tensor.float32((2,)).stats(max=0.5, whole=True)

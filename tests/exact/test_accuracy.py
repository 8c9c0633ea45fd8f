"""`tensorspec accuracy` finds a planted fault, and its lines repeat it."""

import json

import numpy as np
import pytest
from support import tensorspec

from framework_workers.spec import DTYPES
from pytest_tensorspec.accuracy.points import first_points

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(("dtype", "finite"), [("float16", 2**16 - 2**11), ("bfloat16", 2**16 - 2**8)])
def test_half_precision_gets_every_value(dtype, finite):
    assert len(first_points(DTYPES[dtype], np.random.default_rng(0))) == finite - 1  # Zero has one sign.


@pytest.mark.parametrize("dtype", ["float16", pytest.param("float64", marks=pytest.mark.slow)])
def test_it_finds_a_narrow_band(own_repo, judge, tmp_path, dtype):
    page = tmp_path / "page.html"
    done = tensorspec(
        "accuracy", "bad_band", "--backend=mine", f"--dtype={dtype}", "--json", "-o", page, cwd=own_repo
    )
    assert "sweeping exp_with_a_bad_band, 1 of 1" in done.stderr
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [row["quantity"] for row in rows] == ["value", "gradient"]
    for worst in (row["conditioned"] for row in rows):
        assert worst["found"] / worst["right"] == pytest.approx(1.25, rel=2e-3)
        assert judge(worst["case"]).outcome == "mismatch"
    assert "2 of 2 fail" in page.read_text()
    assert "<svg" in page.read_text()


@pytest.mark.slow
def test_a_kink_excuses_only_slopes_between_its_sides(own_repo):
    done = tensorspec("accuracy", "relu_.*_at_zero", "--backend=mine", "--dtype=float16", cwd=own_repo)
    (marked,) = [line for line in done.stdout.splitlines()[1:] if " ! " in line]
    assert marked.endswith("relu_steep_at_zero(Tensor.float16((1,)).values([0.0]).state(need_grad=True))")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["matmul"], "no function of one number matches 'matmul'"),
        (["exp("], "not a regular expression"),
        (["exp", "--dtype=float23"], "did you mean 'float32'"),
        (["--case=sum(Tensor.float32((2,)))"], "is not an elementwise function of one tensor"),
        (["exp", "--html=nowhere/page.html"], "nowhere is not a folder"),
    ],
)
@pytest.mark.slow(after=2)
def test_bad_input_is_named(words, message):
    done = tensorspec("accuracy", "--backend=torch", *words)
    assert done.returncode == 2
    assert message in done.stderr

"""Planted faults are caught, whichever side has them, and correct results that differ are not."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FRAMEWORKS

from pytest_tensorspec.judge.samples import cdf_gap

ONE = "Tensor.float32((1,))"
GRAD = ".state(need_grad=True)"


@pytest.mark.parametrize(
    ("fault", "text"),
    [
        ("values", "sum(Tensor.float32((1000, 1000)).stats(min=0.0))"),
        ("values", "exp(Tensor.float32((8,)).stats(min=-40.0, max=-30.0))"),
        ("values", "matmul(Tensor.float32((8, 8192)), Tensor.float32((8192, 8)))"),
        ("values", "exp(Tensor.float16((8,)))"),
        ("values", "reshape(Tensor.bfloat16((8,)), [2, 4])"),
        ("values", "linalg.svd(Tensor.float32((6, 4)))"),
        ("values", "nn.dropout(Tensor.float32((64,)))"),
        ("gradients", f"nn.softmax(Tensor.float32((4, 9)){GRAD})"),
        ("gradients", f"abs(Tensor.float32((3,)).values([-1.0, 0.0, 2.0]){GRAD})"),
        ("gradients", f"topk(Tensor.float32((6,)).values(1.0){GRAD}, 2)"),
        ("gradients", f"linalg.eigh(Tensor.float32((4, 4)).stats(symmetric=True){GRAD})"),
        ("narrow", "exp(Tensor.float64((8,)))"),
        ("narrow", "sum(Tensor.float64((1000,)))"),
        ("formula", "nn.gelu(Tensor.float32((64,)))"),
        ("formula", "var(Tensor.float32((1000,)))"),
        ("formula", "nn.relu6(Tensor.float32((4,)))"),
        ("zeros", "nn.softmax(Tensor.float32((2, 1000)))"),
        ("conjugate", "exp(Tensor.complex64((4,)))"),
        ("dtype", "abs(Tensor.float32((4,)))"),
    ],
)
def test_planted_faults_are_caught_on_either_side(lab, fault, text):
    planted = f"planted_{fault}"
    assert lab.judge(text).passed
    for sides in ((planted, "torch"), ("torch", planted)):
        verdict = lab.judge(text, *sides, "jax")
        assert verdict.outcome == "mismatch"
        assert verdict.culprit in (planted, None)


def test_a_large_element_does_not_hide_the_error_of_a_small_one(lab):
    assert (
        lab.judge("nn.gelu(Tensor.float32((2,)).values([1e6, 2.5]))", "planted_formula").outcome == "mismatch"
    )


@pytest.mark.parametrize("sides", [("planted_float32_only", "torch"), ("torch", "planted_float32_only")])
def test_the_float64_rerun_names_the_culprit(lab, sides):
    """Here and below, the case is a program, since the oracle would answer first for a single call."""
    verdict = lab.judge("neg(cumsum(Tensor.float32((5000,)), axis=0))", *sides)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "planted_float32_only")
    assert verdict.evidence[0].startswith("float64 rerun")


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("sides", [("planted_gradients", "torch"), ("jax", "planted_gradients")])
def test_finite_differences_name_the_culprit(lab, sides, dtype):
    verdict = lab.judge(
        f"neg(sin(Tensor.{dtype}((5,)).stats({'max=1.0, min=-1.0' if 'float' in dtype else 'imag_max=1.0, imag_min=-1.0'}){GRAD}))",
        *sides,
    )
    assert verdict.culprit == "planted_gradients"
    assert any(line.startswith("finite differences: the slope") for line in verdict.evidence)


def test_without_evidence_the_culprit_is_unknown(lab):
    text = "neg(abs(Tensor.float32((4,))))"
    assert lab.judge(text, "planted_values").culprit is None
    assert lab.judge(text, "planted_values", "torch", "jax").culprit == "planted_values"
    assert lab.judge(text, "planted_values", "torch", "planted_zeros").culprit is None


@pytest.mark.parametrize(
    ("text", "sides", "culprit"),
    [
        # Paddle and torch give inf, and JAX the right 887.
        (
            f"nn.soft_margin_loss({ONE}.values(-887.0), {ONE}.values(1.0))",
            ("paddle", "jax", "torch"),
            "paddle",
        ),
        (
            f"nn.soft_margin_loss({ONE}.values(-887.0), {ONE}.values(1.0))",
            ("jax", "torch", "paddle"),
            "torch",
        ),
        # The oracle does not have a program, and the votes must not decide.
        (
            f"neg(nn.soft_margin_loss({ONE}.values(-887.0), {ONE}.values(1.0)))",
            ("jax", "torch", "paddle"),
            None,
        ),
        (
            f"nn.soft_margin_loss({ONE}.values(-100.0), {ONE}.values(1.0))",
            ("jax", "torch", "paddle"),
            "torch",
        ),
        (
            f"linalg.pinv(Tensor.float64((2, 2)).values([4.0, 0.0, 0.0, 1.0]){GRAD}, rcond=0.5)",
            ("paddle", "torch", "jax"),
            "torch",
        ),
    ],
)
def test_two_frameworks_that_share_a_defect_do_not_outvote_the_third(lab, text, sides, culprit):
    verdict = lab.judge(text, *sides)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", culprit), verdict.evidence


def test_finite_differences_serve_a_view_unless_it_changes_the_gradients(lab):
    for op in ("sort", "cummax", "linalg.svd", "linalg.qr"):
        verdict = lab.judge(f"{op}(Tensor.float64((3, 3)){GRAD})", "planted_gradients")
        assert verdict.culprit == "planted_gradients", op
    verdict = lab.judge(f"nn.dropout(Tensor.float64((500,)){GRAD}, p=0.3)", "planted_gradients")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", None)


def test_an_arbiter_of_the_same_framework_cannot_outvote(lab):
    assert (
        lab.judge(
            "neg(nn.log_softmax(Tensor.float32((2,)).values([0.0, 70.0])))", "paddle", "torch", "paddle"
        ).culprit
        is None
    )


@pytest.mark.parametrize(
    "text",
    [
        "sum(Tensor.float32((40000, 4)).stats(min=0.0, max=1.0), axis=0)",
        "cumsum(Tensor.float32((60000,)), axis=0)",
        "dot(Tensor.float32((70000,)), Tensor.float32((70000,)))",
        "dot(Tensor.float64((70000,)), Tensor.float64((70000,)))",
        pytest.param(
            f"linalg.solve(Tensor.float32((48, 48)){GRAD}, Tensor.float32((48, 3)){GRAD})",
            marks=pytest.mark.xfail(
                "avx512f" in Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else False,
                reason="a false alarm: with MKL's AVX-512 code, torch is too far from its own float64 rerun",
            ),
        ),
        f"linalg.solve(Tensor.float64((48, 48)){GRAD}, Tensor.float64((48, 3)){GRAD})",
        f"linalg.svd(Tensor.float32((9, 5)){GRAD})",
        f"linalg.eigh(Tensor.complex64((6, 6)).stats(hermitian=True){GRAD})",
        "linalg.eigh(Tensor.float32((3, 3)).values(1.0))",
        "topk(Tensor.int32((90,)).stats(low=0, high=3), k=7)",
        f"topk(Tensor.float32((40,)).stats(zero_ratio=0.9){GRAD}, k=9)",
        f"abs(Tensor.float64((9,)).stats(zero_ratio=0.5){GRAD})",
        f"nn.leaky_relu(Tensor.float32((9,)).stats(zero_ratio=0.5){GRAD})",
        f"nn.gelu(Tensor.float32((30,)).stats(min=-6.0, max=1.0){GRAD})",
        f"nn.dropout(Tensor.float32((500,)){GRAD}, p=0.3)",
        "normal(1.0, 2.0, [2000])",
        "empty([3, 4])",
    ],
)
def test_correct_results_that_differ_are_not_flagged(lab, text):
    for (target, reference), seed in itertools.product(itertools.permutations(FRAMEWORKS, 2), range(2)):
        verdict = lab.judge(text, target, reference, seed=seed)
        assert verdict.passed, (target, reference, seed, verdict.reason)


def test_nan_everywhere_proves_nothing_unless_it_was_asked_for(lab):
    assert lab.judge("log(Tensor.float32((4,)).stats(max=-1.0))").outcome == "inconclusive"
    assert lab.judge("log(Tensor.float32((4,)).values(-1.0))").outcome == "passed"


def test_a_backward_pass_that_cannot_run_is_an_outcome(lab):
    verdict = lab.judge(f"misbehave(Tensor.float32((3,)){GRAD})", "faulty", "quick")
    assert (verdict.outcome, "in the backward pass" in verdict.reason) == ("unsupported", True)


def test_a_gradient_that_could_not_be_judged_is_counted_and_shown(run):
    finished = run(lines=[f"zeros_like(Tensor.float32((3,)){GRAD})"])
    assert finished.records[0]["unjudged_gradients"] == {"grad.x": "neither side gives a gradient"}
    assert "1 gradient(s) not judged" in finished.output
    assert "compared gradients" not in finished.output


def test_a_misspelt_option_is_invalid(lab):
    verdict = lab.judge('nn.pad(Tensor.float32((1, 2, 5)), [1, 1], mode="reflct", data_format="NCL")')
    assert (verdict.outcome, verdict.cause) == ("invalid", "a bad option")


def test_tails_that_only_rounding_decides_prove_nothing(lab):
    verdict = lab.judge("nn.gelu(Tensor.float32((3,)).stats(min=-6.0, max=-5.5))", "jax")
    assert verdict.outcome == "inconclusive"


def test_a_missing_kernel_is_unsupported(lab):
    verdict = lab.judge("exp(Tensor.bfloat16((3,)))")
    assert (verdict.outcome, verdict.cause) == ("unsupported", "paddle has no kernel")


@pytest.mark.parametrize(
    "text",
    [
        "nn.max_pool2d(Tensor.float16((64, 16, 10, 10)), 2)",
        "nn.gumbel_softmax(Tensor.float32(()))",
    ],
)
def test_ties_and_randomness_hide_no_error(lab, text):
    assert (lab.judge(text).outcome, lab.judge(text, "planted_values").outcome) == ("passed", "mismatch")


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1.0, 2.5, np.inf, np.nan])] * 2), min_size=1))
def test_the_gap_between_two_samples_is_that_of_their_cdfs(pairs):
    first, second = np.sort(np.array(pairs).T)
    counts = [np.searchsorted(each, [*first, *second], "right") for each in (first, second)]
    assert cdf_gap(*np.array(pairs).T) == np.abs(counts[0] - counts[1]).max() / len(pairs)

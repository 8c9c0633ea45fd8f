"""The oracle as a reference and in blame. Every allowance is tried by a wrong kernel."""

import pytest
from support import ROOT

from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.thresholds import make_rule
from pytest_tensorspec.runtime.oracle import Oracle

GRAD = ".state(need_grad=True)"
FAR_OUT = "Tensor.float32((50,)).stats(min=1000.0, max=2000.0)"
WITH_ZEROS = f"Tensor.float32((20,)).stats(zero_ratio=0.3){GRAD}"
ROWS = f"Tensor.float32((16, 4)).stats(min=-8.0, max=8.0){GRAD}, -1"
SCALE_FREE = f"Tensor.float32((3, 1)){GRAD}, Tensor.float32((3, 4)), 1"
STRETCHED = "Tensor.float32((1, 1, 300)), [700], mode='linear'"
LOW = "Tensor.float32((8,)).stats(min=-30.0, max=-20.0)"


def one(dtype, value):
    return f"Tensor.{dtype}((1,)).values({value})"


@pytest.mark.parametrize(
    ("sound", "wrong", "arguments"),
    [
        ("sin_of_rounded", "sin_of_half", FAR_OUT),
        ("relu_whole_at_zero", "relu_steep_at_zero", WITH_ZEROS),
        ("softmax_sound", "softmax_leaky_gradient", ROWS),
        (
            "softmax_sound",
            "softmax_without_small_values",
            "Tensor.float32((3,)).values([0.0, 1.0, 30.0]), -1",
        ),
        ("nn.cosine_similarity", "cosine_with_offset", SCALE_FREE),
        ("nn.interpolate", "interpolate_large", STRETCHED),
        ("sum", "sum_without_last", "Tensor.float32((5000,)).stats(min=1.0, max=2.0)"),
        ("exp_sound", "exp_overflowing_early", one("float32", 87.5)),
        ("exp_sound", "exp_biased", "Tensor.bfloat16((256,)).stats(min=-0.1, max=0.1)"),
        ("log_anything_at_pole", "log_of_size", f"Tensor.float32((3,)).values([0.0, 2.0, -2.0]){GRAD}"),
    ],
    ids=[
        "condition",
        "kink",
        "shared terms",
        "values share none",
        "zero gradient",
        "coordinates",
        "many terms",
        "edge of the range",
        "half precision",
        "no answer",
    ],
)
def test_an_allowance_excuses_no_wrong_kernel(judge, sound, wrong, arguments):
    verdict = judge(f"{sound}({arguments})")
    assert verdict.passed, verdict.reason
    verdict = judge(f"{wrong}({arguments})")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")


@pytest.mark.parametrize("op", ["remainder", "fmod"])
def test_a_remainder_of_zero_has_the_slope_of_its_own_piece(judge, op):
    assert judge(f"{op}(Tensor.float32((3, 1)).values(-2.0), {one('float32', 1.0)}{GRAD})").passed


def test_elements_without_an_answer_are_counted(judge):
    verdict = judge(f"log_anything_at_pole(Tensor.float32((2,)).values([0.0, 2.0]){GRAD})")
    assert "grad.x: 1 element(s) have no right value, and were not judged" in verdict.notes


@pytest.mark.parametrize("reference", ["exact", "torch"])
@pytest.mark.parametrize(
    ("call", "severity"),
    [
        (f"exp_without_tail({LOW})", "tail"),
        ("exp_by_float32(Tensor.float64((8,)))", "precision"),
        ("exp_slightly_large(Tensor.float32((8,)))", "wrong"),
        ("exp_slightly_large(Tensor.float32((3,)).values([-40.0, -30.0, 1.0]))", "wrong"),
        (f"exp_overflowing_early({one('float32', 87.5)})", "wrong"),
        (f"exp_without_gradient({LOW}{GRAD})", "wrong"),
        (f"multiply_to_zero({one('float32', 1e-6)}, {one('float32', 1e-6)})", "wrong"),
    ],
)
def test_severity(judge, call, severity, reference):
    verdict = judge(call, reference)
    assert (verdict.outcome, verdict.severity, verdict.culprit) == ("mismatch", severity, "mine")
    outcomes = [judge(call, reference, min_severity=each).outcome for each in Severity]
    failing = Severity(severity).rank + 1
    assert outcomes == ["mismatch"] * failing + ["known"] * (len(Severity) - failing)


def test_a_lost_tail_hides_no_graver_fault(judge):
    lenient = {"min_severity": Severity.WRONG}
    checked = judge(f"exp_tail_and_bad_layout({LOW})", checks=parse_checks(["layout"]), **lenient)
    assert (checked.outcome, checked.cause) == ("mismatch", "check layout")
    assert judge(f"exp_tail_and_no_backward({LOW}{GRAD})", **lenient).outcome == "error"


def test_the_least_severity_decides_the_exit_code_and_excuses_no_bad_line(run):
    lines, sides = (
        [f"expm1({one('float64', -45.0)}{GRAD})"],
        ("--tscase-target=torch", "--tscase-reference=exact"),
    )
    finished = run(*sides, "--tscase-min-severity=precision", lines=lines)
    (record,) = finished.records
    assert (finished.status, record["outcome"], record["severity"]) == (0, "known", "tail")
    finished = run(*sides, "--tscase-min-severity=crash", lines=["expm1("])
    assert (finished.status, finished.outcomes[-1]) == (1, "invalid")
    assert "did you mean 'wrong'" in run("--tscase-min-severity=wrnog", lines=lines).output


def test_a_missing_gradient_is_called_missing(judge):
    assert "it is missing: mine gives no gradient" in judge(f"exp_without_gradient({LOW}{GRAD})").reason


def test_it_outranks_two_frameworks_that_agree(lab):
    verdict = lab.judge(
        f"heaviside({one('float32', 'nan')}, {one('float32', 0.5)})", "jax", "torch", "paddle"
    )
    assert verdict.culprit == "torch"
    assert "the right value of the worst element is nan" in verdict.evidence[0]


def test_a_tiny_slope_is_blamed_on_the_side_that_lost_it(lab):
    call = f"nn.selu({one('float64', -60.0)}{GRAD})"
    verdict = lab.judge(call, "jax", "torch", rules=[make_rule(".*", "bitwise")])
    assert verdict.culprit == "jax"
    assert "a slope of 1.53948" in verdict.evidence[0]


def test_both_sides_can_be_wrong(lab):
    verdict = lab.judge(
        f"digamma({one('float64', 1.0)}{GRAD})",
        "torch",
        "torch",
        rules=[make_rule("digamma/grad.*", "max_abs < 0"), make_rule(".*", "default")],
    )
    assert verdict.culprit is None
    assert "both sides are wrong" in verdict.evidence[0]


def test_rounding_where_terms_cancel_is_blamed_on_nobody_and_a_leak_still_is(lab, judge):
    heads = ", ".join([f"Tensor.float32((1, 4, 2, 8)).stats(min=-2.0, max=2.0){GRAD}"] * 3)
    for seed in range(3):
        verdict = lab.judge(
            f"nn.scaled_dot_product_attention({heads}, is_causal=True)", "torch", "paddle", seed=seed
        )
        assert verdict.culprit != "torch"
    assert judge(f"softmax_leaky_gradient({ROWS})", "torch").culprit == "mine"


def test_one_element_of_a_large_case_is_enough(judge):
    verdict = judge(f"exp_by_float32(Tensor.float64((1000, 1000)){GRAD})", "torch")
    assert verdict.culprit == "mine"
    assert verdict.evidence[0].startswith("exact: the right value")


@pytest.mark.parametrize(
    ("call", "seen"),
    [
        (
            "nn.label_smooth(Tensor.float64((3, 5)).stats(min=0.0, max=1.0), epsilon=0.7)",
            "exact: the right value",
        ),
        ("Tensor.geometric_(Tensor.float32((8,)), probs=0.3)", "true of every right result"),
        ("bitwise_not(Tensor.int32((2,)), out=Tensor.int32((2,)))", "out is to hold the result"),
        (
            f"multiplex([Tensor.float32((4, 2)){GRAD}, Tensor.float32((4, 2))], Tensor.int32((2, 1)).values(0))",
            "a gradient has its input's shape",
        ),
        (
            f"linalg.eigh(Tensor.float64((2, 3, 3)).stats(symmetric=True){GRAD})",
            "finite differences: the slope",
        ),
    ],
)
def test_a_culprit_is_named_without_an_arbiter(lab, call, seen):
    for sides in (("paddle", "torch"), ("torch", "paddle")):
        verdict = lab.judge(call, *sides)
        assert verdict.culprit == "paddle"
        assert seen in verdict.evidence[-1]


@pytest.mark.slow
@pytest.mark.parametrize("family", ["activation", "arithmetic", "elementwise", "logic"])
def test_one_element_of_a_pointwise_op_is_that_of_the_whole(lab, family):
    def compare(run):
        oracle = Oracle(lab.runner.pool, run, lab.runner.catalog.complete(run.turn.job.entry.case))
        for output in run.reply(run.sides[0]).outputs if run.op.is_pointwise else ():
            if output.compare == "value" and (values := run.values(output).reshape(-1)).size:
                answer = oracle.answer(output, values.size - 1, nearby=False)
                whole = values[-1].item()
                pairs.append((run.turn.job.entry.text, repr(whole), repr(answer.value) if answer else "nan"))

    pairs = []
    for line in (ROOT / "cases" / "src" / f"{family}.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            lab.result(line, "exact", None, inspect=compare)
    assert len(pairs) > 50
    assert [pair for pair in pairs if pair[1] != pair[2]] == []

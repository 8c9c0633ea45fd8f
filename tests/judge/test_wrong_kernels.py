"""A user's kernel passes while it is sound, and fails with a fault. Every excuse is tried by a wrong kernel."""

import subprocess
import sys

import pytest
from support import strict_json_lines

from pytest_tensorspec.config.thresholds import make_rule

GRAD = ".state(need_grad=True)"
NORMAL = ".stats(mean=0.0, std=1.0)"
HALF_NORM = "rms_norm(Tensor.bfloat16((8, 4096)), Tensor.bfloat16((4096,)))"
NORM = "rms_norm(Tensor.float32((8, 64)), Tensor.float32((64,)))"
ADAM = "adam_step(Tensor.float32((50,)), Tensor.float32((50,)), Tensor.float32((50,)))"
TIED_ROWS = f"row_maximum(Tensor.bfloat16((8, 4096)).stats(min=0.0, max=1.0){GRAD})"
AT_ZERO = f"rectifier(Tensor.float32((40,)).stats(zero_ratio=0.3){GRAD})"
HEADS = ", ".join([f"Tensor.bfloat16((1, 2, 65, 64)){NORMAL}"] * 3)
TRAINED_HEADS = ", ".join([f"Tensor.float32((1, 2, 33, 16)){NORMAL}{GRAD}"] * 3)


@pytest.mark.parametrize(
    ("call", "faults"),
    [
        (HALF_NORM, ["scale", "small values", "one row", "one tile", "one element"]),
        (HALF_NORM.replace("bfloat16", "float16"), ["scale", "small values", "one row", "one element"]),
        (NORM, ["scale", "small values", "one row", "one tile", "one element"]),
        (
            "product(Tensor.bfloat16((16, 4104)), Tensor.bfloat16((4104, 16)))",
            ["dropped tail", "half accumulator"],
        ),
        (f"attention({HEADS})", ["sees one key ahead"]),
        ("log_softmax_rows(Tensor.float32((4,)).values([1.0, 2.0, 3.0, -1e9]))", ["offset"]),
    ],
)
def test_each_element_has_its_own_budget(judge, call, faults):
    assert [judge(call, seed=seed).outcome for seed in range(3)] == ["passed"] * 3
    assert {fault: judge(call, fault).outcome for fault in faults} == dict.fromkeys(faults, "mismatch")


@pytest.mark.parametrize(
    ("call", "rule", "faults"),
    [
        (TIED_ROWS, "default (ties pooled)", ["rows swapped", "every tie gets it all"]),
        (
            f"row_maximum(Tensor.float32((3, 4)).values(1.0){GRAD})",
            "default (ties pooled)",
            ["rows swapped", "slope"],
        ),
        (
            f"commonest(Tensor.float32((2, 3)).values([1.0, 1.0, 2.0, 1.0, 1.0, 2.0]){GRAD})",
            "default (ties pooled)",
            ["rows swapped"],
        ),
        (AT_ZERO, "default (subgradient)", ["steep at zero", "slope"]),
        ("total(Tensor.bfloat16((32, 8)).values(0.1))", "default (float64 rerun)", ["scale"]),
        ("soft_plus(Tensor.float32((200,)).stats(min=-20.0, max=2.0))", "default", ["scale", "offset"]),
        ("lower_triangle(Tensor.float32((9, 9)).stats(min=-1.0, max=1.0))", "default", ["leaks"]),
        (f"fused_attention({TRAINED_HEADS})", "default", ["leaks into the first query", "slope"]),
        (
            f"logistic(Tensor.float32((200,)).stats(min=-70.0, max=0.0){GRAD})",
            "default",
            ["no slope in the tail"],
        ),
        (
            f"gate(Tensor.float32((200,)).stats(min=-40.0, max=20.0){GRAD})",
            "default",
            ["no slope below zero", "no value below zero"],
        ),
        ("stretch(Tensor.float32((1, 2, 700)))", "default", ["scale"]),
        (NORM.replace("float32", "float64"), "default (float32 reference)", ["slight scale"]),
    ],
    ids=[
        "ties",
        "all tied",
        "stated ties",
        "kink",
        "noisy reference",
        "cancelling reference",
        "zeros",
        "zeros under a finite mask",
        "a tail is no zero",
        "cancels",
        "interpolates",
        "narrow reference",
    ],
)
def test_no_wrong_kernel_can_use_an_excuse(judge, call, rule, faults):
    sound = judge(call)
    assert (sound.outcome, sound.tensors[-1].rule) == ("passed", rule), sound.reason
    assert sound.tensors[-1].metrics.max_abs > 0
    assert {fault: judge(call, fault).outcome for fault in faults} == dict.fromkeys(faults, "mismatch")


@pytest.mark.parametrize(
    "call",
    [
        "nn.sigmoid(Tensor.bfloat16((64,)).stats(min=-12.0, max=-5.0))",
        "nn.sigmoid(Tensor.float32((64,)).stats(min=-40.0, max=-15.0))",
        "nn.gelu(Tensor.bfloat16((64,)).stats(min=-2.0, max=2.0))",
        "randn([4, 5])",
    ],
)
def test_the_catalogs_hints_excuse_no_wrong_kernel(judge, call):
    assert judge(call).outcome == "mismatch"


@pytest.mark.parametrize(
    ("call", "fault"),
    [
        ("take_even(Tensor.float32((9,)))", "one ulp"),
        ("take_even(Tensor.bfloat16((9,)))", "one ulp"),
        (
            "quotient(Tensor.bfloat16((64,)).values(548.0), Tensor.bfloat16((64,)).values(7.0))",
            "in its own precision",
        ),
    ],
)
def test_moved_data_and_whole_numbers_are_exact(judge, call, fault):
    assert judge(call).passed
    verdict = judge(call, fault)
    assert (verdict.outcome, verdict.tensors[0].rule) == ("mismatch", "exact")


def test_float64_is_held_to_float64_where_the_reference_keeps_it(judge):
    call = "log_softmax_rows(Tensor.float64((4, 50)))"
    assert (judge(call).outcome, judge(call, "in float32").outcome) == ("passed", "mismatch")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_causal_attention_passes_with_paddle_as_the_reference(lab, dtype):
    heads = ", ".join([f"Tensor.{dtype}((1, 8, 2, 16)).stats(min=-1.0, max=1.0){GRAD}"] * 3)
    assert lab.judge(f"nn.scaled_dot_product_attention({heads}, is_causal=True)", "torch", "paddle").passed


def test_the_sign_of_a_zero_is_noted_within_one_framework(judge):
    call = "rectifier(Tensor.float32((3,)).values([-1.0, -2.0, 3.0]))"
    assert judge(call).notes == ()
    verdict = judge(call, "negative zeros")
    assert (verdict.outcome, verdict.notes) == ("passed", ("out: 2 zero(s) have another sign than in torch",))


@pytest.mark.parametrize(
    ("fault", "outcome"), [(None, "passed"), ("too wide", "mismatch"), ("ignores the seed", "inconclusive")]
)
def test_a_small_sample_is_drawn_again_or_proves_nothing(judge, fault, outcome):
    assert judge("sample(20)", fault).outcome == outcome


@pytest.mark.parametrize(
    ("call", "fault", "tensor"),
    [
        (NORM, "clears its input", "input.x"),
        (NORM, "writes into its input", "input.x"),
        (ADAM, "wrong step", "input.weight"),
        (ADAM, "moment not stored", "input.moment"),
        (ADAM, "clears the gradient", "input.gradient"),
    ],
)
@pytest.mark.parametrize("rules", [(), (make_rule(".*/out", "rel <= 1"),)], ids=["built in", "user's rules"])
def test_side_effects_are_checked_whatever_the_rules(judge, call, fault, tensor, rules):
    assert judge(call, rules=rules).passed
    verdict = judge(call, fault, rules=rules)
    assert (verdict.outcome, [each.name for each in verdict.failed_tensors]) == ("mismatch", [tensor])


def test_a_changed_input_needs_no_reference(judge):
    verdict = judge(NORM, "clears its input", reference=None)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")


def test_a_second_call_must_not_overwrite_the_first_result(judge):
    assert judge(NORM, repeat=True).passed
    verdict = judge(NORM, "keeps its output", repeat=True)
    assert (verdict.outcome, verdict.cause) == ("mismatch", "overwrites its earlier result")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no backward", "mine has no backward pass"),
        ("huge workspace", "mine asks for an absurd amount of memory"),
    ],
)
def test_what_the_reference_runs_is_no_skip(judge, fault, cause):
    verdict = judge(NORM.replace("64)),", f"64)){GRAD},"), fault)
    assert (verdict.outcome, verdict.cause, verdict.culprit) == ("error", cause, "mine")


def explored(repo, call):
    (repo / "explored.txt").write_text(call)
    options = ["--tscase=explored.txt", "--tscase-explore=100", "--tscase-log=log.jsonl"]
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=repo)
    return strict_json_lines(repo / "log.jsonl")[0]


@pytest.mark.integration
def test_exploring_never_dismisses_the_kernel_under_test(kernels_repo):
    assert explored(kernels_repo, NORM)["outcome"] == "passed"
    record = explored(kernels_repo, f'{NORM[:-1]}, "vectorised by 4")')
    assert "is invalid for input of size" in record["reason"]


@pytest.mark.integration
def test_a_kernel_is_held_only_to_its_own_dtypes(kernels_repo, judge):
    call = "half_only(Tensor.bfloat16((64,)))"
    assert explored(kernels_repo, call)["outcome"] == "passed"
    assert judge(call, "scale").outcome == "mismatch"

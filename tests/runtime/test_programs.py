"""Programs, layouts and compiled modes on the real frameworks."""

import json

import numpy as np
import pytest
from support import FRAMEWORKS, tensorspec

X = "Tensor.float32((3, 4)).state(need_grad=True)"
COMPILED = "torch,mode=compiled"
TRACED = "torch,mode=compiled,compiler=aot_eager"
"""It traces as the default backend does, and needs no C++ compiler's time."""


@pytest.mark.parametrize("target", ["paddle", "jax", TRACED, "paddle,mode=compiled"])
@pytest.mark.parametrize(
    "text",
    [
        f"sqrt(abs(square({X})) + 1)",
        f"x = {X}; y = nn.softmax(x * 3, axis=0); (matmul(y, x, transpose_y=True)[:, :1], -x)",
        f"x = {X}; sum(where(x > 0, x, maximum(x, Tensor.float32((4,)))), axis=1)",
        f"x = {X}; concat([split(x, 2, axis=1)[1], cast(Tensor.int32((3, 1)), 'float32')], axis=1)",
    ],
)
@pytest.mark.slow(after=8)
def test_a_program_in_paddles_vocabulary_runs_everywhere_with_gradients(lab, text, target):
    verdict = lab.judge(text, target, "torch")
    assert (verdict.outcome, verdict.notes) == ("passed", ()), verdict.reason
    assert any(tensor.name.startswith("grad.") for tensor in verdict.tensors)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_name_used_twice_is_one_tensor(lab, framework):
    found = lab.values(
        "x = Tensor.float64((2,)).values([2.0, 3.0]).state(need_grad=True); x * x - x * x + x / x", framework
    )
    assert (found["out"].tolist(), np.abs(found["grad.x"]).max() < 1e-15) == ([1, 1], True)


def test_an_in_place_step_is_seen_by_a_view_and_the_input_is_compared(lab):
    text = "x = Tensor.float32((2, 2)).values(1.0); row = x[0]; Tensor.add_(x, x); x[1, 1] = 5.0; row"
    for framework in ("paddle", "torch"):
        found = lab.values(text, framework)
        assert (found["out"].tolist(), found["input.x"].tolist()) == ([2, 2], [[2, 2], [2, 5]])
    assert lab.judge(text, "jax", "torch").outcome == "unsupported"
    assert lab.judge(f"x = {X}; y = x * 2; x[0] = 1.0; x + y", "paddle", "torch").passed


def test_a_wrong_step_fails_the_program(lab):
    assert lab.judge(f"exp(tanh({X}))", "planted_values", "torch").outcome == "mismatch"


@pytest.mark.parametrize(
    ("text", "outcome", "reason"),
    [
        (f"abs(abz({X}))", "invalid", "unknown op 'abz'"),
        (f"abs(abs({X}, colour=1))", "invalid", "unknown parameter 'colour'"),
        (f"torch.save(torch.abs({X}), 'file')", "invalid", "refuses it"),
        (f"torch.Tensor.tolist({X}) * 1000000000", "invalid", "needs a tensor"),
        (f"abs(rand([2]) + {X})", "unsupported", "several right answers"),
        *(
            (f"torch.ops.{name}('file')", "invalid", "refuses it")
            for name in (
                "aten.from_file",
                "aten._print",
                "prim.Print",
                "load_library",
                "aten.add.a.b",
                "aten.__class__",
                "aten.manual_seed",
            )
        ),
    ],
)
def test_what_cannot_run_says_why(lab, text, outcome, reason):
    verdict = lab.judge(text, "torch", None)
    assert (verdict.outcome, reason in verdict.reason) == (outcome, True), verdict.reason


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    "state", ["strides=(1, 2)", "strides=(7, 2), offset=3", "offset=1", "is_contiguous=False"]
)
def test_a_layout_leaves_the_values_as_they_are(lab, framework, state):
    text = f"Tensor.float32((2, 3)).values([1, 2, 3, 4, 5, 6]).state({state}, need_grad=True) * 1"
    found = lab.values(text, framework)
    assert found["out"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert found["grad.arg0"].all()


@pytest.mark.parametrize("framework", ["paddle", "jax"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64", "int8", "bool"])
def test_an_expanded_tensor_has_the_same_values_on_every_side(lab, framework, dtype):
    verdict = lab.judge(f"flip(Tensor.{dtype}((3, 4)).state(strides=(0, 1)), 1)", framework, "torch")
    assert verdict.outcome in ("passed", "unsupported"), verdict.reason


def test_torch_sees_the_strides_and_the_offset_that_were_asked_for(lab):
    spec = "Tensor.float32((2, 3)).state(strides=(1, 4), offset=2)"
    assert lab.values(f"strides_of({spec})", "torch")["out"].tolist() == [1, 4, 2]


@pytest.mark.parametrize(
    ("how", "tensor"),
    [
        ("ignores strides", "out"),
        ("writes between", "input.x.outside"),
        ("writes after", "input.x.outside"),
        ("writes before", "input.x.outside"),
    ],
)
def test_reading_or_writing_outside_a_tensor_shows(lab, how, tensor):
    verdict = lab.judge(f"strays(Tensor.float32((2, 3)).state(strides=(4, 1)), '{how}')", "torch", "jax")
    assert [each.name for each in verdict.failed_tensors] == [tensor]
    assert lab.judge("strays(Tensor.float32((2, 3)).state(strides=(4, 1)), 'not')", "torch", "jax").passed


@pytest.mark.parametrize(
    ("text", "tensors"),
    [
        (
            "x = Tensor.float32((3,)).values([1.0, 2.0, 3.0]); y = torch.slice_scatter(x, Tensor.float32((1,)).values(7.0), 0, 0, 1); torch.Tensor.fill_(x, -4.0); y",
            ["out", "out.memory"],
        ),
        (
            "a = Tensor.float32((2, 3)).values(0.0); b = Tensor.float32((2, 3)); a[0:, :] = b[0:, :]; torch.Tensor.mul_(b, 2.0); b",
            ["input.a"],
        ),
        (
            "x = Tensor.float32((1,)).values(-0.25); torch.reciprocal(torch.trunc(x) + torch.zeros_like(x))",
            ["out"],
        ),
        ("torch.amin(Tensor.int8((40,)).stats(low=5, high=60))", ["out"]),
        ("any(Tensor.uint8((4,)))", ["out"]),
        (
            "x = Tensor.float32((4, 8)); x[torch.arange(4)] = x * 2.0; torch.Tensor.add_(x, torch.flip(x, [0])); -x",
            ["out", "input.x"],
        ),
        (
            "x = Tensor.float64((8, 8)); torch.ops.aten._foreach_add_.List([x], [torch.flip(x, [0])]); -x",
            ["out", "input.x"],
        ),
    ],
)
@pytest.mark.slow(after=2)
def test_torchs_compiler_is_named_for_its_defects(lab, text, tensors):
    verdict = lab.judge(text, COMPILED, "torch")
    assert [tensor.name for tensor in verdict.failed_tensors] == tensors
    assert (verdict.culprit, verdict.verdict.culprit) == ("torch", "target")


def test_eager_mode_is_not_blamed_for_an_overflow_that_the_compiler_simplifies_away(lab):
    text = "jnp.sqrt(jnp.abs(jnp.square(Tensor.float32((1,)).values(3e38))))"
    verdict = lab.judge(text, "jax,mode=compiled", "jax,staged=false")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", None)
    assert "must round each step" in verdict.evidence[-1]


def test_paddle_differentiates_a_program_that_returns_a_tensor_twice(lab):
    verdict = lab.judge(f"y = tanh({X}); (y, y[:, 0:4], y)")
    assert verdict.passed, verdict.reason


def test_unpacked_results_are_the_calls_own(lab):
    text = "v, i = torch.max(Tensor.float32((3,)).values([1.0, 7.0, 2.0]), 0); v * 10 + i"
    assert lab.values(text, "torch")["out"] == 71


def test_an_overload_may_write_to_an_input_that_wants_a_gradient(lab):
    assert lab.judge(f"x = {X}; torch.ops.aten.mul_.Scalar(x, 2); x + 1", "torch", None).passed


@pytest.mark.parametrize(
    ("call", "spelling"),
    [("torch._foreach_neg([T])", "torch.ops.aten._foreach_neg"), ("T * torch.tensor(2.0)", ".values(")],
)
def test_a_name_from_scripts_is_refused_with_the_way_to_write_it(lab, call, spelling):
    verdict = lab.judge(call.replace("T", X), "torch", None)
    assert verdict.outcome == "invalid"
    assert spelling in verdict.reason


def test_the_compiled_side_is_named_as_the_reference_too(lab):
    verdict = lab.judge("torch.amin(Tensor.int8((40,)).stats(low=5, high=60))", "torch", COMPILED)
    assert verdict.verdict.culprit == "reference"


def test_xla_is_named_for_its_crash(lab):
    x = "Tensor.float32((2, 1, 3, 2, 8, 8, 8))"
    verdict = lab.judge(f"jnp.sum({x} * {x}, axis=3)", "jax,mode=compiled", "jax,staged=false")
    assert (verdict.outcome, verdict.verdict.culprit) == ("crash", "target")
    assert verdict.reason.startswith("jax,mode=compiled died")


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("jnp.ones(Tensor.int32((2,)).values([3, 2]))", (3, 2)),
        ("jnp.tile(Tensor.float32((2,)), Tensor.int32(()).values(3))", (6,)),
        ("x = Tensor.float32((4,)); x[:Tensor.int32(()).values(3)]", (3,)),
    ],
)
def test_a_shape_that_jax_cannot_trace_is_no_failure(lab, text, shape):
    assert lab.judge(text, "jax,mode=compiled", "jax,staged=false").outcome == "unsupported"
    assert lab.values(text, "jax")["out"].shape == shape


def test_a_twin_that_jax_cannot_trace_leaves_the_case_passed(lab):
    text = "ones(Tensor.int32((2,)).values([3, 2]), 'float32')"
    assert lab.judge(text, "jax,mode=compiled", "jax,staged=false").passed


def test_another_error_about_a_tracer_is_a_failure(lab):
    verdict = lab.judge("refuses_tracers(Tensor.float32((2,)))", "jax,mode=compiled", "jax,staged=false")
    assert (verdict.outcome, verdict.verdict.culprit) == ("error", "target")


def test_a_part_that_ran_eagerly_is_told(lab):
    (note,) = lab.judge("x = Tensor.float32((4,)); x * torch.equal(x, x)", TRACED, "torch").notes
    assert "ran a part of the case eagerly" in note


@pytest.mark.parametrize("target", [f"{TRACED},dynamic=true", "paddle,mode=compiled,dynamic=true"])
def test_dynamic_shapes(lab, target):
    assert lab.judge(f"x = {X}; sum(x * x, axis=0)", target, "torch").passed
    assert lab.values("has_fixed_shape(Tensor.float32((3, 4)))", target)["out"].tolist() is False
    assert (
        lab.values("has_fixed_shape(Tensor.float32((3, 4)))", target.removesuffix(",dynamic=true"))[
            "out"
        ].tolist()
        is True
    )


@pytest.mark.parametrize("target", [TRACED, "jax,mode=compiled", "paddle,mode=compiled"])
@pytest.mark.slow
def test_compiling_does_not_count_toward_the_timeout(run, target):
    options = f"--tscase-target={target}", "--tscase-reference=none", "--tscase-timeout=3"
    assert run(*options, lines=["slow_to_trace(Tensor.float32((2,)))"]).outcomes == ["passed"]


@pytest.mark.slow
def test_programs_pack_select_and_resume(run, project):
    lines = [f"x = {X}; x[:, {n}] * 2" for n in range(3)] + [f"abs(exp({X}))", f"2 * {X}", f"abs({X})"]
    ids = sorted(record["id"] for record in run(lines=lines).records)
    assert tensorspec("pack", "cases.txt", "-o", "p.tscase").returncode == 0
    assert sorted(tensorspec("unpack", "p.tscase").stdout.splitlines()) == sorted(lines)
    assert len(run("--tscase=p.tscase", "--tscase-op=program").records) == 4
    finished = run("--tscase=p.tscase", "--tscase-resume")
    assert (sorted(record["id"] for record in finished.records), finished.status) == (ids, 0)
    assert json.dumps(finished.records).count('"culprit_side": null') == 6

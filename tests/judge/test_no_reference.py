"""A target by itself, and forward passes by themselves."""

import subprocess

import pytest

from pytest_tensorspec.report.scripts.writer import script

X = 'Tensor([2, 3],"float32")'


@pytest.mark.parametrize(
    ("text", "fault", "named"),
    [
        (f"paddle.log({X}, )", "nan", "out: 1 element(s) are NaN, the first at [1, 2]"),
        (f"paddle.var({X}, 1, )", "nan", "out: 1 element(s)"),
        ('paddle.tanh(Tensor([5000],"float32"), )', "nan", "the first at [4999]"),
        ("sin(Tensor.float32((3,)))", "nan", "out: 1 element(s)"),
        pytest.param(f"paddle.log({X}, )", "nan_gradients", "grad.x: 1 element(s)", marks=pytest.mark.slow),
    ],
)
def test_a_nan_from_valid_inputs_fails(lab, text, fault, named):
    verdict = lab.judge(text, f"planted_{fault}", None)
    assert (verdict.outcome, named in verdict.reason) == ("mismatch", True), verdict.reason
    assert lab.judge(text, "paddle", None).passed


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("log(Tensor.float32((9,)))", "passed"),
        ("sin(Tensor.float32((1,)).values([inf]))", "passed"),
        ("paddle.full(list[2,], nan, )", "passed"),
        ('paddle.mean(Tensor([0],"float32"), )', "passed"),
        ('paddle.var(Tensor([1],"float32"), )', "inconclusive"),
        (f"paddle._C_ops.sqrt_grad({X}, Tensor.float32((2, 3)).values(nan), )", "passed"),
        (
            f"paddle._C_ops.log_loss({X.replace('2, 3', '9, 1')}, {X.replace('2, 3', '9, 1')}, 0.1, )",
            "inconclusive",
        ),
    ],
)
def test_a_nan_that_the_inputs_may_call_for_does_not_fail(lab, text, outcome):
    assert lab.judge(text, "paddle", None).outcome == outcome


@pytest.mark.slow
def test_the_script_of_a_nan_fails_only_while_it_lasts(lab):
    text = script(lab.runner, lab.result(f"paddle.sin({X}, )", "planted_nan", None))
    sound, broken = (
        subprocess.run([lab.python("paddle"), "-c", each], capture_output=True, text=True)
        for each in (text, text.replace("paddle.sin(x_)", "paddle.sin(x_) * float('nan')"))
    )
    assert sound.returncode == 0, sound.stderr
    assert "AssertionError" in broken.stderr


def test_without_gradients_a_case_keeps_its_data_and_a_wrong_value_still_fails(lab):
    text = f"paddle.add(y={X}, x={X}, )"
    with_gradients, without = (lab.result(text, no_grad=each) for each in (False, True))
    assert [each.name for each in without.verdict.tensors] == ["out"]
    assert (without.text, without.variant) == (with_gradients.text, with_gradients.variant)
    assert (lab.values(text, "paddle", no_grad=True)["out"] == lab.values(text, "paddle")["out"]).all()
    assert lab.judge(text, "planted_values", no_grad=True).outcome == "mismatch"

"""Large inputs on their way to the card, and small cases ahead of their turn, on the stand-in."""

import pytest

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.runtime.jobs import Job

pytestmark = pytest.mark.usefixtures("keeps_the_rules")
SIZE = 17_000_000


@pytest.mark.parametrize("target", ["gpu_torch", "gpu_jax", "gpu_paddle"])
@pytest.mark.slow(after=1)
def test_a_streamed_input_has_the_bits_that_the_host_gets(gpus, stand_in, target):
    line = f"abs(Tensor.int32(({SIZE},)))"
    assert gpus.judge(line, target, "torch").passed
    assert stand_in.lines("calls").count("cuMemcpyHtoD_v2") > 8


@pytest.mark.slow
def test_two_sides_on_a_card_keep_no_inputs_on_the_host_and_are_judged_in_pieces(gpus):
    offsets = []
    x = f"Tensor.float32(({SIZE // 100}, 100)).state(need_grad=True)"
    verdict = gpus.judge(
        f"tanh({x})", "gpu_jax", "gpu_torch", inspect=lambda run: offsets.append(run.offsets)
    )
    assert (verdict.outcome, verdict.route.route, offsets) == ("passed", "zero-copy", [{}])
    wrong = gpus.judge(f"abs(Tensor.float32((19, {SIZE // 19})))", "trapped", "gpu_torch")
    assert (wrong.outcome, wrong.route.route) == ("mismatch", "zero-copy")


def run_in_order(gpus, lines, target):
    """Each case's verdict, and whether it had been sent to the workers before its turn."""
    gpus.configure()
    sides = Sides(gpus.settings.target(target), gpus.settings.target("gpu_torch"))
    jobs, found = [Job(read_entry(line), sides) for line in lines], []
    for at, job in enumerate(jobs):
        was_sent = any(each.job is job and each.run for each in gpus.runner._attempts.pipeline._queue)
        found.append((gpus.runner.run(job, jobs[at + 1 :]).verdict, was_sent))
    return found


def test_small_cases_are_sent_ahead_but_never_past_one_whose_results_stay_on_the_card(gpus):
    sizes = (3, 4, 5, 1 << 19, 6, 7)
    found = run_in_order(gpus, [f"abs(Tensor.float32(({size},)))" for size in sizes], "gpu_paddle")
    assert [was_sent for _, was_sent in found] == [False, True, True, False, False, True]
    assert all(verdict.passed for verdict, _ in found)
    assert [verdict.route.route for verdict, _ in found] == [
        *["small-copy"] * 3,
        "zero-copy",
        *["small-copy"] * 2,
    ]


def test_a_case_ahead_that_spoils_the_card_fails_alone(gpus):
    lines = [f"abs(Tensor.float32(({size},)).state(need_grad=True))" for size in (3, 29, 19, 5)]
    outcomes = [verdict.outcome for verdict, _ in run_in_order(gpus, lines, "trapped")]
    assert outcomes == ["passed", "error", "mismatch", "passed"]


@pytest.mark.slow
def test_a_change_to_a_streamed_input_is_seen(gpus):
    x = f"Tensor.int32(({SIZE},))"
    verdict = gpus.judge(f"x = {x}; torch.Tensor.add_(x[-1:], 1); x[:1]", "gpu_torch", "torch")
    assert [(each.name, each.passed) for each in verdict.tensors] == [("out", True), ("input.x", True)]
    assert [each.name for each in gpus.judge(f"x = {x}; x[:1] + 1", "gpu_torch", "torch").tensors] == ["out"]

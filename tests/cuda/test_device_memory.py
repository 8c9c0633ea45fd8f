"""Workers that share a small card, on the stand-in."""

import pytest
from support.stand_in import SMALL_CARD

MB = 1 << 20


def sum_of(*megabytes):
    """Large inputs, and a result of a few bytes."""
    tensors = ", ".join(f"Tensor.float32(({each * MB // 4},)).values(1.0)" for each in megabytes)
    return f"sum({tensors})" if len(megabytes) == 1 else f"dot({tensors})"


def pid_of(gpus, name):
    worker = gpus.runner.pool.worker(gpus.settings.target(name))
    worker.connect()
    return worker.info["pid"]


@pytest.mark.parametrize(("greedy", "restarts"), [("cramped_torch", False), ("cramped_jax", True)])
@pytest.mark.parametrize(("inputs", "outcome"), [((40,), "passed"), ((30, 30), "unsupported")])
@pytest.mark.slow(after=1)
def test_neither_large_inputs_nor_running_out_starve_the_other_worker(
    gpus, stand_in, greedy, restarts, inputs, outcome
):
    def while_another_worker_holds_its_result(run):
        verdicts.append(gpus.judge(sum_of(*inputs), greedy, None))

    verdicts, before = [], pid_of(gpus, greedy)
    holding = f"full([{8 * MB // 4}], 1.0)"
    gpus.judge(holding, "cramped_paddle", None, inspect=while_another_worker_holds_its_result)
    assert verdicts[0].outcome == outcome, verdicts[0].reason
    assert stand_in.bytes_in_use() == 0
    assert gpus.judge(sum_of(60), "cramped_paddle", None).passed
    assert (pid_of(gpus, greedy) != before) == restarts


def test_the_cache_is_emptied_before_the_other_side_needs_the_room(gpus, stand_in):
    in_use = []
    gpus.judge(sum_of(40), "cramped_torch", None, inspect=lambda run: in_use.append(stand_in.bytes_in_use()))
    assert in_use == [0]


def test_a_small_pool_is_kept(gpus, stand_in):
    before = pid_of(gpus, "cramped_jax")
    assert gpus.judge(sum_of(2), "cramped_jax", None).passed
    assert (stand_in.bytes_in_use(), pid_of(gpus, "cramped_jax")) == (2 * MB, before)


def test_a_case_larger_than_the_card_is_skipped_before_its_data_is_made(gpus):
    text = f"sum(Tensor.float32(({SMALL_CARD // 8 + 1},)).state(need_grad=True))"
    verdict = gpus.judge(text, "torch", "cramped_torch")
    assert (verdict.outcome, verdict.side, verdict.cause) == ("unsupported", "reference", "out of memory")
    assert verdict.reason.endswith("and cramped_torch's card has 64.0 MB")

"""Large cases, at the least size that makes one. test_past_two_billion.py has the real thing."""

import pytest

from pytest_tensorspec.runtime import worker

SIZE, AT = 17_000_000, 16_000_000
MANY_PIECES = 68_000_000
PAST_THE_WRAP = 17 << 20
"""The target `wrapping` misreads the last 17th of so many elements, as an index of 32 bits does of 2,281,701,379."""
CRAMPED = 400 << 20
"""It holds a float32 case of SIZE elements, and no rerun of it."""


def floats(shape=(SIZE,), state=""):
    return f"Tensor.float32({shape}){state}"


def test_a_wrapped_index_is_located_and_blamed(repo):
    assert repo.judge(f"negate(Tensor.int8(({SIZE},)))", "mine").passed
    verdict = repo.judge(f"negate(Tensor.int8(({SIZE},)), 'wraps', {AT})", "mine")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")
    assert "comes with the size" in verdict.evidence[0]
    location = verdict.tensors[0].location
    assert AT <= location.first < AT + 8
    assert 0.98 * (SIZE - AT) < location.count <= SIZE - AT


def test_a_reference_that_wraps_is_the_culprit(repo):
    verdict = repo.judge(f"negate({floats()}, 'wraps', {AT})", "torch", "mine")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")


def test_a_fault_that_a_piece_has_too_is_not_put_down_to_size(repo):
    verdict = repo.judge(f"negate({floats()}, 'always')", "mine")
    assert verdict.outcome == "mismatch"
    assert not any("comes with the size" in each for each in verdict.evidence)


def test_a_reduction_falls_into_pieces_along_its_batch(repo):
    x = floats((SIZE // 100, 100), ".state(need_grad=True)")
    assert repo.judge(f"row_sums({x})", "mine", memory_budget=CRAMPED * 2).passed
    verdict = repo.judge(f"row_sums({x}, 'biased', {AT // 100})", "mine", memory_budget=CRAMPED * 2)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")


@pytest.mark.parametrize("op", ["negate", "turned"])
@pytest.mark.slow(after=1)
def test_moved_values_must_be_exact_with_pieces_or_without(repo, op):
    verdict = repo.judge(f"{op}({floats()}, 'an ulp', {AT})", "mine", memory_budget=CRAMPED)
    assert (verdict.outcome, verdict.tensors[0].rule) == ("mismatch", "exact")
    assert (verdict.tensors[0].location.count, verdict.tensors[0].location.index) == (1, AT)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [None, "one zero", "biased", "nan"])
def test_a_wrong_element_cannot_hide_behind_larger_rounding_in_the_pieces_that_are_rerun(repo, fault):
    """A sound kernel passes on a few pieces. The faults lie in others, and are far smaller than its errors."""
    x = floats((MANY_PIECES,), ".stats(min=-1, max=8)")
    verdict = repo.judge(f"steep({x}, {fault!r}, {MANY_PIECES // 2 + 77})", "mine")
    assert verdict.outcome == ("mismatch" if fault else "passed")
    assert fault or "most doubtful" in verdict.notes[0]


def test_without_room_for_reruns_a_small_difference_is_no_pass_and_a_gross_one_fails(repo):
    x = floats()
    sound = repo.judge(f"running_sum({x})", "mine", memory_budget=CRAMPED)
    assert sound.outcome == "inconclusive"
    assert "reruns" in sound.reason
    assert (
        repo.judge(f"running_sum({x}, 'biased', {AT})", "mine", memory_budget=CRAMPED).outcome
        == "inconclusive"
    )
    assert repo.judge(f"running_sum({x}, 'wraps', {AT})", "mine", memory_budget=CRAMPED).outcome == "mismatch"


@pytest.mark.slow
def test_with_room_a_case_without_pieces_is_rerun_whole(repo):
    assert repo.judge(f"running_sum({floats()})", "mine").passed
    assert repo.judge(f"running_sum({floats()}, 'biased', {AT})", "mine").outcome == "mismatch"


def test_writing_to_a_shared_input_is_seen_and_spoils_no_other_side(repo):
    verdict = repo.judge(f"negate(Tensor.int8(({SIZE},)), 'writes its input', {AT})", "mine")
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "mine")
    assert [(each.name, each.passed) for each in verdict.tensors] == [("out", True), ("input.x", False)]


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("paddle", f'paddle.all(Tensor([{SIZE}],"bool"), )'),
        ("paddle", f'paddle.Tensor.add_(Tensor([{SIZE}],"int32"), Tensor([{SIZE}],"int32"), )'),
        ("paddle", f'paddle.tanh(Tensor([2, {SIZE // 2}],"float32"), )'),
        ("paddle", f'paddle.max(Tensor([{SIZE // 10}, 10],"float32"), axis=1, )'),
        ("paddle", 'paddle.outer(Tensor([5000],"float32"), Tensor([5000],"float32"), )'),
        ("paddle", f'paddle.gather(Tensor([{SIZE}],"float32"), Tensor([100],"int64"), )'),
        ("jax", f'paddle.abs(Tensor([{SIZE}],"bfloat16"), )'),
        ("jax", "abs(Tensor.float16((5000, 4000)).state(strides=(1, 5000)))"),
    ],
)
@pytest.mark.slow(after=1)
def test_real_ops_pass(lab, target, line):
    verdict = lab.judge(line, target)
    assert verdict.passed, verdict.reason


@pytest.mark.slow
def test_the_oracle_answers_for_one_element_of_a_large_case(lab):
    verdict = lab.judge(f'paddle.exp(Tensor([{MANY_PIECES}],"float32"), )', "planted_values", no_grad=True)
    assert (verdict.outcome, verdict.culprit) == ("mismatch", "planted_values")
    assert verdict.evidence[0].startswith("exact: the right value")


@pytest.mark.slow
def test_a_nan_is_found_with_no_reference(lab):
    verdict = lab.judge(f'paddle.abs(Tensor([{SIZE}],"float32"), )', "planted_nan", None, no_grad=True)
    assert verdict.outcome == "mismatch"
    assert "are NaN" in verdict.reason


@pytest.mark.slow
@pytest.mark.parametrize(("how", "outcome"), [("killed", "unsupported"), ("aborts", "crash")])
def test_only_a_kill_from_outside_counts_as_running_out_of_memory(repo, monkeypatch, how, outcome):
    monkeypatch.setattr(worker, "_FILLS_MEMORY", SIZE)
    assert repo.judge(f"negate(Tensor.int8(({SIZE},)), {how!r})", "mine").outcome == outcome


@pytest.mark.slow
def test_a_backend_that_makes_its_own_tensors_is_not_bypassed(repo):
    assert repo.judge(f"negate(Tensor.int8(({SIZE},)))", "shifting").outcome == "mismatch"


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "outcome"), [(None, "inconclusive"), ("steep in the weight", "mismatch")])
def test_without_room_a_wrong_gradient_does_not_pass_for_ties(repo, fault, outcome):
    x = floats((SIZE,), ".stats(whole=True).state(need_grad=True)")
    weight = floats((64,), ".state(need_grad=True)")
    assert (
        repo.judge(f"peaks({x}, {weight}, {fault!r})", "mine", memory_budget=CRAMPED * 2).outcome == outcome
    )


@pytest.mark.parametrize(
    "line",
    [
        f'paddle.max(Tensor([{PAST_THE_WRAP}],"float16"), )',
        f"torch.argmin(Tensor.int8(({PAST_THE_WRAP},)))",
        f'paddle.gather(Tensor([{PAST_THE_WRAP}],"float16"), Tensor([1],"int64"), )',
        f'paddle.argmax(Tensor([2, {PAST_THE_WRAP // 2}],"float32"), axis=-1, )',
        f'paddle.topk(Tensor([{PAST_THE_WRAP}],"float32"), 4, )',
        f'paddle.gather_nd(Tensor([{PAST_THE_WRAP // 8}, 8],"float32"), Tensor([2, 2],"int32"), )',
        f'paddle.take(Tensor([{PAST_THE_WRAP}],"float32"), Tensor([2],"int64"), )',
        f'paddle.Tensor.__getitem__(Tensor([{PAST_THE_WRAP}],"float32"), Tensor([2],"int64"), )',
        f'paddle.nn.functional.nll_loss(Tensor([4, {PAST_THE_WRAP // 4}],"float32"), Tensor([4],"int64"), )',
        f'paddle.std(Tensor([{PAST_THE_WRAP}],"float16"), )',
        f'paddle.logsumexp(Tensor([{PAST_THE_WRAP}],"float32"), )',
    ],
)
@pytest.mark.slow(after=3)
def test_a_small_result_depends_on_the_end_of_its_input(repo, line):
    assert repo.judge(line, "wrapping", no_grad=True).outcome == "mismatch"
    assert repo.judge(line, "mine", no_grad=True).passed


@pytest.mark.slow
def test_an_all_that_misreads_the_end_fails_on_about_half_of_the_seeds(repo):
    line = f'paddle.all(Tensor([{PAST_THE_WRAP}],"bool"), )'
    outcomes = [repo.judge(line, "wrapping", seed=seed).outcome for seed in range(12)]
    assert 3 <= outcomes.count("mismatch") <= 9


def test_a_sum_that_overflows_on_both_sides_is_no_pass(repo):
    verdict = repo.judge(f"sum(Tensor.float16(({PAST_THE_WRAP},)).stats(positive=True))", "wrapping")
    assert verdict.outcome == "inconclusive"
    assert "no element is finite" in verdict.reason


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
@pytest.mark.slow(after=1)
def test_argmax_needs_no_wide_copy_of_its_input(repo, dtype):
    line = f"argmax(Tensor.{dtype}(({PAST_THE_WRAP},)))"
    assert repo.judge(line, "wrapping", memory_budget=CRAMPED // 2).outcome == "mismatch"
    assert repo.judge(line, "jax", memory_budget=CRAMPED // 2).passed

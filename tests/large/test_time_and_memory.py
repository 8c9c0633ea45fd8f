"""Whose time counts toward a timeout, what a long case says, and what the budget foresees."""

import os

import pytest
from support import PYPROJECT, Lab

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.runtime import input_store
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.narrating import Narrator
from pytest_tensorspec.runtime.watching import Watch

GB = 1 << 30
PAST = 2**31 + 2**27


@pytest.fixture
def dawdling(tmp_path):
    """A lab whose target `quick` takes three seconds to make a tensor of seven elements."""
    made = Lab(tmp_path, PYPROJECT.replace("tensorspec_numpy:NumpyBackend", "dawdling:DawdlingBackend"))
    made.runner.set_timeout(1)
    yield made
    made.close()


@pytest.mark.integration
def test_our_own_time_is_no_timeout_and_is_shown(dawdling, monkeypatch, capsys):
    monkeypatch.setattr(Narrator, "quiet_seconds", 0.5)
    assert dawdling.judge("misbehave(Tensor.float32((7,)))", "quick", None).passed
    assert "quick is making the inputs" in capsys.readouterr().out


@pytest.mark.integration
def test_a_step_of_ours_that_is_stuck_fails_the_case_and_blames_nobody(dawdling, monkeypatch):
    monkeypatch.setattr(Watch, "patience", 1)
    verdict = dawdling.judge("misbehave(Tensor.float32((7,)))", "quick", None)
    assert (verdict.outcome, verdict.culprit) == ("error", None)
    assert "a fault in pytest-tensorspec: was still making the inputs" in verdict.reason


def test_an_op_that_overruns_in_a_large_case_is_blamed(repo):
    repo.runner.set_timeout(2)
    try:
        verdict = repo.judge("negate(Tensor.int8((17000000,)), 'slow', 60)", "mine")
    finally:
        repo.runner.set_timeout(600)
    assert (verdict.outcome, verdict.culprit) == ("timeout", "mine")


def test_inputs_are_made_once_for_all_sides_and_reruns_and_then_given_back(repo, monkeypatch):
    made, source_of = [], input_store.source_of
    monkeypatch.setattr(input_store, "source_of", lambda *given: made.append(given) or source_of(*given))
    assert repo.judge("negate(Tensor.int8((3,)))", "mine").passed  # So that the failure is confirmed, too.
    repo.runner._failures.clear()
    assert repo.judge("negate(Tensor.int8((17000001,)), 'wraps', 99)", "mine").outcome == "mismatch"
    assert len(made) == 1
    files = [repo.runner.pool.inputs.descriptor]
    files += [arena.descriptor for worker in repo.runner.pool._workers.values() for arena in worker.arenas]
    assert max(os.fstat(each).st_blocks * 512 for each in files) <= 8 << 20


def planned(lab, line, budget, target="paddle", reference="torch"):
    lab.configure(memory_budget=budget)
    sides = Sides(lab.settings.target(target), lab.settings.target(reference))
    return lab.runner._attempts.pipeline.prepare(Job(read_entry(line), sides))


@pytest.mark.parametrize(
    ("line", "budget", "fits", "in_turn"),
    [
        (f'paddle.all(Tensor([{PAST}],"bool"), )', 5, True, False),
        (f"abs(Tensor.int8(({PAST},)))", 12, True, False),
        (f"abs(Tensor.int8(({PAST},)))", 8, False, None),
        (f"abs(Tensor.float32(({PAST},)).state(need_grad=True))", 80, True, True),
        ("tile(Tensor.float32((1000, 1000)), [100, 100])", 80, False, None),
        ("outer(Tensor.float32((100000,)), Tensor.float32((100000,)))", 80, False, None),
    ],
)
def test_the_budget_of_the_host(lab, line, budget, fits, in_turn):
    queued = planned(lab, line, budget * GB)
    assert (queued.verdict is None) == fits
    assert not fits or queued.in_turn == in_turn


def test_what_lies_on_a_card_is_not_counted_on_the_host(lab):
    line = f"abs(Tensor.float32(({PAST},)).state(need_grad=True))"
    assert planned(lab, line, GB, "jax,device=cuda", "torch,device=cuda").verdict is None
    assert "over the memory budget" in planned(lab, line, 8 * GB, "jax,device=cuda", "torch").verdict.message

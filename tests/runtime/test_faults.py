"""What a worker does wrong costs one case."""

import contextlib
import os
import resource

import pytest
from support import QUICK, Lab

FINE = "misbehave(Tensor.float32((2,)))"


def misbehaving(lab, how, **settings):
    return lab.judge(f"misbehave(Tensor.float32((3,)), {how!r})", "faulty", "quick", **settings)


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("segfault", "SIGSEGV"),
        ("abort", "SIGABRT"),
        ("killed", "SIGKILL"),
        ("exit", "status 7"),
        ("sys.exit", "status 3"),
    ],
)
def test_a_death_is_a_crash_and_the_next_case_runs(lab, how, reason):
    assert lab.judge(FINE, "faulty", "quick").passed
    verdict = misbehaving(lab, how)
    assert (verdict.outcome, verdict.culprit) == ("crash", "faulty")
    assert reason in verdict.reason
    assert "again in a fresh worker" in verdict.reason
    assert ("last words" in verdict.detail) == (how == "segfault")
    assert lab.judge(FINE, "faulty", "quick").passed


def test_hangs_and_floods_cost_their_own_case_only(run):
    lines = [
        f"misbehave(Tensor.float32((3,)), {how!r})"
        for how in ("hang", "a", "flood and hang", "b", "segfault", "c")
    ]
    finished = run(*QUICK, "--tscase-timeout=3", lines=lines)
    assert finished.outcomes == ["timeout", "passed", "timeout", "passed", "crash", "passed"]
    assert "about to hang" in finished.records[0]["detail"]
    assert len(finished.records[2]["detail"]) <= 4096


def test_a_flood_of_output_does_not_reach_the_protocol(lab):
    assert misbehaving(lab, "flood").passed


@pytest.mark.parametrize(
    ("how", "outcome", "culprit"),
    [("raise", "error", None), ("rejected by all", "invalid", None), ("out of memory", "error", "faulty")],
)
def test_exceptions(lab, how, outcome, culprit):
    verdict = misbehaving(lab, how)
    assert (verdict.outcome, verdict.culprit) == (outcome, culprit)


@pytest.mark.parametrize("text", ["abs(Tensor.float32((1000000, 1000000)))", "zeros([1000000, 1000000])"])
def test_a_case_over_the_memory_budget_is_refused_before_it_allocates(lab, text):
    result = lab.result(text)
    assert (result.verdict.outcome, result.versions) == ("unsupported", {})
    assert "over the memory budget" in result.verdict.message


@pytest.mark.slow
def test_results_larger_than_the_arena_cross_and_are_given_back(lab):
    for size in (20_000_000, 3, 30_000_000):
        verdict = lab.judge(f"misbehave(Tensor.float32(({size},)).values(2.0), 'wrong')", "faulty", "quick")
        assert verdict.tensors[0].location.count == 1


def test_workers_that_generate_different_data_are_caught(lab):
    verdict = lab.judge("abs(Tensor.float32((3,)))", "planted_data")
    assert (verdict.outcome, verdict.cause) == ("error", "different inputs")


def test_a_worker_imports_nothing_from_the_plugins_environment(lab):
    modules = bytes(lab.values("imported_modules()", "jax")["out"]).decode().split()
    assert "jax" in modules
    assert {"pytest", "pytest_tensorspec", "msgpack", "torch", "paddle"}.isdisjoint(modules)


@pytest.mark.integration
def test_a_worker_starts_in_a_process_with_over_1024_open_files(tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    with contextlib.ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(open(os.devnull))
        lab = stack.enter_context(contextlib.closing(Lab(tmp_path)))
        assert lab.judge("misbehave(Tensor.float32((2,)))", "faulty", "quick").passed

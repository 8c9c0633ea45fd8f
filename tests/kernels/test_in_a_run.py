"""What a run makes of checks: its exit code, log, page and baseline, and the debugger."""

import json
import sys

import pytest
from support import junit_cases

HEAD = """
import os, time
import numpy as np, pytest
from pytest_tensorspec import Tensor

X = Tensor.float32((4, 8))

def twice(x):
    return x + x

def scaled(factor):
    return lambda x: x * x.dtype.type(factor)

@pytest.fixture
def check(tensor_comparator):
    return lambda kernel, x=X: tensor_comparator.check(kernel, twice, x, framework="numpy")
"""
EXPECTED = """
def test_raises(check):
    with pytest.raises(AssertionError):
        check(scaled(3))
    check(scaled(2))

@pytest.mark.xfail(strict=True)
def test_marked(check):
    check(scaled(3))
"""


@pytest.mark.parametrize("options", [(), pytest.param(("-n", "2"), marks=pytest.mark.slow)])
def test_results_reach_the_log_the_page_and_junit(project, run, options):
    tests = """
@pytest.mark.parametrize("make", [Tensor.float16])
@pytest.mark.parametrize("x", [X, X.stats(positive=True)])
def test_right(check, make, x):
    check(scaled(2), x)

def test_wrong(check):
    check(scaled(3))

@pytest.fixture
def checked(check):
    check(scaled(2))

def test_in_a_fixture(checked):
    pass
"""
    project.makepyfile(test_mine=HEAD + tests)
    done = run("--tscase-html=page.html", "--junitxml=junit.xml", "--tscase-seed=3", *options)
    by_test = {each["test"].partition("::")[2]: each for each in done.records}
    assert {test: each["outcome"] for test, each in by_test.items()} == {
        "test_right[float32:4x8-float16]": "passed",
        "test_right[float32:4x8:positive-float16]": "passed",
        "test_wrong": "mismatch",
        "test_in_a_fixture": "passed",
    }
    wrong = by_test["test_wrong"]
    assert (done.status, wrong["file"], wrong["seed"]) == (1, "test_mine.py", 3)
    assert wrong["rerun"] == "pytest test_mine.py::test_wrong --tscase-seed=3"
    assert all(each["id"] in (project.path / "page.html").read_text() for each in done.records)
    assert ("test_wrong", "failure") in junit_cases(project.path / "junit.xml")


@pytest.mark.slow
def test_the_runs_own_options_explore_a_check(project, run):
    test = "def test_it(check): check(lambda x: twice(x) if x.size % 2 == 0 else x)"
    project.makepyfile(test_mine=HEAD + test)
    done = run("--tscase-explore=20", "--tscase-scripts=found")
    assert (done.status, done.records[0]["rerun"]) == (1, "pytest test_mine.py::test_it --tscase-explore=20")
    assert "no script: it would need the test's own functions" in done.output


def test_a_failure_that_its_test_expects_is_logged_and_leaves_the_run_green(project, run):
    project.makepyfile(test_mine=HEAD + EXPECTED)
    done = run()
    assert [(each["outcome"], each.get("expected")) for each in done.records] == [
        ("mismatch", True),
        ("passed", None),
        ("mismatch", True),
    ]
    assert done.status == 0
    assert "2 check(s) of a kernel did not pass, as their tests expect" in done.output


def test_a_baseline_tells_a_regression_from_an_old_failure(project, run, monkeypatch):
    tests = """
def test_changing(check):
    check(scaled(float(os.environ["FACTOR"])))

def test_never_right(check):
    check(scaled(3))

def test_with_its_own_assertion(check):
    check(scaled(2))
    assert os.environ["FACTOR"] == "2"
"""
    project.makepyfile(test_mine=HEAD + tests)
    monkeypatch.setenv("FACTOR", "2")
    recorded = run("--tscase-baseline=b.json", "--tscase-update-baseline")
    assert [bool(each.get("timing")) for each in recorded.records] == [True, False, True]
    gate = ("--tscase-baseline=b.json", "--tscase-fail-on-regression")
    same = run(*gate)
    assert (same.status, [each["baseline"] for each in same.records]) == (0, ["same", "untracked", "same"])
    assert "gone" not in same.output
    monkeypatch.setenv("FACTOR", "2.1")
    broken = run(*gate)
    assert broken.records[0]["baseline"] == "new_correctness_failure"
    assert "2 failed, 1 xfailed" in broken.output


@pytest.mark.slow
def test_an_update_drops_the_checks_that_a_file_no_longer_has(project, run):
    project.makepyfile(test_other=HEAD + "def test_kept(check): check(scaled(2))")
    for name, files in (("old", ()), ("new", ("test_mine.py",))):
        project.makepyfile(test_mine=HEAD + f"def test_{name}(check): check(scaled(2))")
        done = run("--tscase-baseline=b.json", "--tscase-update-baseline", *files)
    assert "2 entries, 1 from this run" in done.output
    assert done.records[0]["id"] in json.dumps(json.loads((project.path / "b.json").read_text()))


@pytest.mark.slow
def test_a_slower_kernel_fails_the_gate(project, run, monkeypatch):
    test = "def test_it(check): check(lambda x: time.sleep(float(os.environ['PAUSE'])) or twice(x))"
    project.makepyfile(test_mine=HEAD + test)
    monkeypatch.setenv("PAUSE", "0.001")
    run("--tscase-baseline=b.json", "--tscase-update-baseline")
    monkeypatch.setenv("PAUSE", "0.05")
    done = run("--tscase-baseline=b.json", "--tscase-fail-on-regression")
    assert done.status == 1
    assert "AssertionError: slower: throughput is down" in done.output


@pytest.mark.slow
def test_pdb_stops_in_the_kernel(project):
    project.makepyfile(test_mine=HEAD + "def test_it(check):\n    check(lambda tile: tile[99])")
    commands = b"p 'shape', tile.shape\ncontinue\n"
    result = project.run(sys.executable, "-m", "pytest", "--pdb", stdin=commands)
    assert "('shape', (4, 8))" in result.stdout.str()

"""`--tscase-retest` runs what failed in a log, and says so where a pass would prove no fix."""

import shutil

import pytest
from support import QUICK, misbehaving, tensorspec

RETEST = "--tscase-retest=old.jsonl"


@pytest.fixture
def failed(run, project):
    """The ids that fail in old.jsonl. The first fails only once."""
    lines = [misbehaving("fine"), misbehaving("wrong", 4), misbehaving("fine", 5), misbehaving("raise")]
    lines.insert(1, misbehaving("wrong once", path=project.path / "mark"))
    records = run(*QUICK, "--tscase-seed=7", lines=lines).records
    shutil.copy(project.path / "log.jsonl", project.path / "old.jsonl")
    return [each["id"] for each in records if each["outcome"] != "passed"]


def test_only_the_failures_run_again_from_the_logs_files_and_with_its_seed(run, failed):
    finished = run(*QUICK, RETEST)
    assert [(each["id"], each["seed"]) for each in finished.records] == [(each, 7) for each in failed]
    assert (finished.status, finished.outcomes) == (1, ["passed", "mismatch", "error"])
    assert "since old.jsonl: 1 fixed, 0 broken, 2 still failing" in finished.output
    assert "old.jsonl was written" not in finished.output
    refused = run(*QUICK, "--tscase-retest=log.jsonl")
    assert (refused.status, len(refused.records)) == (4, 3)
    assert "names the log to retest" in refused.output


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--tscase-group=2",), ("-n", "1")])
def test_a_packed_file_is_retested_too(run, failed, options):
    assert tensorspec("pack", "cases.txt", "-o", "cases.tscase").returncode == 0
    finished = run(*QUICK, RETEST, "--tscase=cases.tscase", *options)
    assert sorted(each["id"] for each in finished.records) == sorted(failed)


@pytest.mark.slow
def test_a_retest_warns_of_whatever_else_could_make_a_failure_pass(run, failed):
    options = "--tscase-target=quick", "--tscase-reference=none", "--tscase-seed=1", RETEST
    finished = run(*options, lines=[misbehaving("wrong", 4)])
    assert (finished.status, finished.outcomes) == (0, ["passed"])
    for words in ("2 case(s) that failed in", "another target", "another reference", "another seed"):
        assert words in finished.output
    assert "none of the 3 case(s)" in run(*QUICK, RETEST, lines=[misbehaving("fine")]).output
    run(*QUICK, lines=[misbehaving("fine")])
    shutil.copy("log.jsonl", "old.jsonl")
    finished = run(*QUICK, RETEST)
    assert (finished.status, "nothing to retest" in finished.output) == (0, True)

"""A failure that depends on what its worker ran before fails the run, and is charged to the case that causes it."""

import shlex

import pytest
from support import QUICK, Lab, junit_cases, misbehaving, tensorspec

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.runtime.jobs import Job

FINE = [misbehaving("fine", size) for size in range(2, 42)]
WAYS = pytest.mark.parametrize(
    "options", [(), ("-n", "1"), ("--tscase-group=7",)], ids=["plain", "xdist", "groups"]
)


def failed(finished):
    return [record for record in finished.records if record["outcome"] != "passed"]


@WAYS
@pytest.mark.parametrize(("how", "outcome"), [("corrupt", "crash"), ("spoil", "mismatch")])
@pytest.mark.slow(after=3)
def test_the_spoiler_fails_and_the_cases_after_it_pass(run, project, how, outcome, options):
    lines = [*FINE[:20], misbehaving(how), *FINE[20:]]
    finished = run(*QUICK, *options, "--junitxml=junit.xml", lines=lines)
    (guilty,) = failed(finished)
    assert (finished.status, sorted(each["line"] for each in finished.records)) == (1, list(range(1, 42)))
    assert (guilty["line"], guilty["outcome"], guilty["cause_kind"]) == (21, outcome, "spoils_worker")
    assert (len(guilty["sequence"]), guilty["sequence"][0]) == (2, guilty["case"])
    of_cases = [case for case in junit_cases(project.path / "junit.xml") if case[0].startswith(guilty["id"])]
    assert of_cases == [(f"{guilty['id']}[faulty]", "failure")]
    assert f"41 results for 1 ops: 40 passed, 1 {outcome}" in finished.output
    again = tensorspec(*shlex.split(guilty["rerun"])[1:])
    assert (again.returncode, "it spoils its worker" in again.stdout) == (1, True)


def test_a_kernel_that_segfaults_on_every_second_call_fails(run):
    finished = run(*QUICK, lines=[misbehaving("segfault every second call", size) for size in range(20)])
    assert (finished.status, finished.outcomes) == (1, ["passed"] + ["crash"] * 19)
    last = finished.records[-1]
    assert (last["culprit"], last["cause_kind"], last["sequence"]) == (
        "faulty",
        "not_alone",
        [last["case"]] * 2,
    )
    assert "SIGSEGV" in last["reason"]
    assert "last words" in last["detail"]


@pytest.mark.parametrize("option", ["--tscase-repeat", "--tscase-time", "--tscase-explore=5"])
def test_a_crash_in_a_further_run_of_the_case_fails_it(run, option):
    finished = run(*QUICK, option, lines=[misbehaving("segfault every second call")])
    assert (finished.status, finished.outcomes) == (1, ["crash"])


def test_a_crash_that_needs_two_earlier_cases_gives_all_three(run):
    needed = [misbehaving(how) for how in ("first", "second", "segfault after two others")]
    (record,) = failed(run(*QUICK, lines=[needed[0], *FINE[:20], needed[1], *FINE[20:], needed[2]]))
    assert record["sequence"] == [line.replace("'", '"') for line in needed]
    assert record["case"] == record["sequence"][-1]


@pytest.mark.parametrize(("how", "outcome"), [("segfault once", "crash"), ("wrong once", "mismatch")])
def test_a_failure_that_never_repeats_still_fails_and_blames_no_other_case(run, project, how, outcome):
    finished = run(*QUICK, lines=[*FINE[:5], misbehaving(how, path=project.path / "mark"), *FINE[5:9]])
    (record,) = failed(finished)
    assert (finished.status, record["line"], record["outcome"]) == (1, 6, outcome)
    assert "did not repeat" in record["reason"]


def test_a_real_fault_after_a_spoiler_is_still_found(run):
    finished = run(*QUICK, lines=[misbehaving("spoil"), *FINE[:3], misbehaving("wrong"), *FINE[3:6]])
    assert sorted((each["line"], each["cause_kind"]) for each in failed(finished)) == [
        (1, "spoils_worker"),
        (5, "results_differ"),
    ]


def test_a_kill_from_outside_is_excused_and_counted_in_every_report(run, project):
    lines = [FINE[0], misbehaving("killed once", path=project.path / "mark")]
    finished = run(*QUICK, "--junitxml=junit.xml", "--tscase-html=page.html", lines=lines)
    assert (finished.status, finished.outcomes) == (0, ["passed", "passed"])
    assert "SIGTERM" in finished.records[1]["crashed_once"][0]
    files = [(project.path / name).read_text() for name in ("junit.xml", "page.html")]
    for report in (finished.output, tensorspec("report", "log.jsonl").stdout, *files):
        assert "1 case(s) lost a worker" in report


def test_a_known_difference_excuses_the_spoiler_alone_and_every_report_says_so(run, project):
    (project.path / "known_differences.toml").write_text(
        f'[[difference]]\ncase = "{misbehaving("corrupt")}"\nreason = "It damages the heap."\n'
    )
    finished = run(*QUICK, "--junitxml=junit.xml", lines=[misbehaving("corrupt"), *FINE[:2]])
    assert (finished.status, sorted(finished.outcomes)) == (0, ["known", "passed", "passed"])
    assert sorted(ending for _, ending in junit_cases(project.path / "junit.xml")) == [
        "passed",
        "passed",
        "skipped",
    ]
    for report in (finished.output, tensorspec("report", "log.jsonl").stdout):
        assert "known differences excuse 1 case(s) that end in a crash" in report
    lines = [misbehaving("corrupt"), FINE[0], misbehaving("corrupt", 4), FINE[1]]
    assert run(*QUICK, lines=lines).status == 1


def test_a_spoiler_is_left_out_of_a_baseline(run, project):
    lines = [misbehaving("corrupt"), FINE[0]]
    run(*QUICK, "--tscase-update-baseline", "--tscase-baseline=b.json", lines=lines)
    assert (project.path / "b.json").read_text().count("misbehave-") == 1


@pytest.mark.slow
def test_paddles_sparse_subtract_is_named_for_the_heap_that_it_damages(run):
    subtract = 'paddle.sparse.subtract(Tensor([{0}, 6],"float32"), Tensor([{0}, 6],"float32"), )'
    innocent = [f"tanh(Tensor.float32(({size}, 9)).state(need_grad=True))" for size in range(1, 121)]
    lines = [line for at in range(4) for line in (subtract.format(5 + at), *innocent[30 * at : 30 * at + 30])]
    finished = run(lines=lines)
    assert {record["op"] for record in failed(finished)} == {"sparse.subtract"}
    assert any(record["outcome"] == "crash" or "crashed_once" in record for record in finished.records)


@pytest.mark.integration
def test_a_spoiler_that_was_sent_ahead_and_then_given_to_another_process_is_still_convicted(tmp_path):
    lab = Lab(tmp_path)
    lab.configure(repeat=True)  # The victim's second run comes after the case that was sent ahead.
    sides = Sides(*map(lab.settings.target, ("faulty", "quick")))
    victim, spoiler = (Job(read_entry(misbehaving(how)), sides) for how in ("fine", "spoil"))
    try:
        assert lab.runner.run(victim, [spoiler]).verdict.passed
        assert lab.runner.take_convictions([spoiler]) == []
        (conviction,) = lab.runner.take_convictions([])
    finally:
        lab.close()
    assert (conviction.job, conviction.verdict.cause) == (spoiler, "spoils_worker")

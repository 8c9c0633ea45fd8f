"""A gate is green only for what it checked, and every report says what it did not."""

import json
import re
import subprocess

import pytest
from support import QUICK, junit_cases, misbehaving, tensorspec

FINE = [misbehaving("fine", size) for size in range(2, 6)]
UPDATE, GATE = "--tscase-update-baseline", "--tscase-fail-on-regression"


@pytest.fixture
def reported(run, project):
    """Runs, and gives the exit code and the text of every kind of report."""

    def reported(*options, lines):
        finished = run(*QUICK, "--junitxml=junit.xml", "--tscase-html=page.html", *options, lines=lines)
        markdown = tensorspec("report", "log.jsonl").stdout.replace("\\", "")
        tensorspec("report", "log.jsonl", "--html", "later.html")
        files = [(project.path / name).read_text() for name in ("junit.xml", "page.html", "later.html")]
        has_failure = "failure" in dict(junit_cases(project.path / "junit.xml")).values()
        assert has_failure == bool(finished.status)
        return finished.status, [finished.output, markdown, *files]

    return reported


def all_say(reports, words):
    return [words in each for each in reports] == [True] * len(reports)


@pytest.mark.parametrize("misspelt", ["misbehav(", "misbehave(("])
def test_with_every_line_misspelt_the_gate_fails(run, reported, misspelt):
    run(*QUICK, UPDATE, lines=FINE)
    status, reports = reported(GATE, lines=[line.replace("misbehave(", misspelt) for line in FINE])
    assert status == 1
    assert all_say(reports, "no case got a verdict")
    assert all_say(reports, "4 tracked case(s) are gone")


def test_a_missing_baseline_is_plain_in_every_report(reported):
    status, reports = reported(GATE, lines=[FINE[0], misbehaving("wrong")])
    assert status == 0
    assert all_say(reports, "no baseline at")


def test_tracked_cases_are_gone_only_if_no_file_of_the_run_has_them(run, reported, project):
    run(*QUICK, UPDATE, lines=FINE)
    assert "are gone" not in run(*QUICK, GATE, "--tscase-shard=1/2", lines=FINE).output
    (project.path / "moved.txt").write_text(FINE[3])
    status, reports = reported(GATE, "--tscase=moved.txt", lines=FINE[:2])
    assert status == 0
    assert all_say(reports, "1 tracked case(s) are gone")


@pytest.mark.parametrize("rule", [None, 2], ids=["older file", "current file"])
@pytest.mark.parametrize(("recorded_with", "status"), [("quick", 1), ("none", 0)])
@pytest.mark.slow(after=2)
def test_a_run_with_no_reference_does_not_uphold_a_compared_pass(run, project, recorded_with, status, rule):
    run(*QUICK, UPDATE, "--tscase-baseline=b.json", f"--tscase-reference={recorded_with}", lines=FINE)
    if rule is None:
        path = project.path / "b.json"
        path.write_text(
            json.dumps(json.loads(path.read_text().replace('"compared": false, ', "")) | {"rule": None})
        )
    finished = run(*QUICK, GATE, "--tscase-baseline=b.json", "--tscase-reference=none", lines=FINE)
    assert (finished.status, "nothing was compared" in finished.output) == (status, bool(status))


def test_a_build_that_lost_its_kernels_misses_the_least_share_of_verdicts(reported, project):
    lines = [FINE[0], *(misbehaving("no kernel", size, project.path / "mark") for size in range(3))]
    assert reported("--tscase-min-verdicts=25", lines=lines)[0] == 0
    status, reports = reported("--tscase-min-verdicts=25.1", lines=lines)
    assert status == 1
    assert all_say(reports, "only 1 of 4 cases (25%) got a verdict")


def test_under_a_gate_only_tracked_cases_have_a_verdict(run):
    assert run(*QUICK, GATE, "--tscase-min-verdicts=1", lines=FINE).status == 1
    run(*QUICK, UPDATE, lines=FINE[:2])
    assert [run(*QUICK, GATE, f"--tscase-min-verdicts={least}", lines=FINE).status for least in (50, 51)] == [
        0,
        1,
    ]


@pytest.mark.parametrize("least", ["101", "-1", "nan"])
def test_a_share_outside_0_to_100_is_refused(run, least):
    finished = run(*QUICK, f"--tscase-min-verdicts={least}", lines=FINE)
    assert (finished.status, "from 0 to 100" in finished.output) == (pytest.ExitCode.USAGE_ERROR, True)


def test_the_commands_of_the_markdown_report_run_nothing_from_a_case_file_or_a_log(run, project):
    lines = [
        "touch MARK",
        "abs($(touch MARK))",
        "x(1) ; touch MARK",
        misbehaving("raise", path="\ntouch MARK #'"),
    ]
    records = run(*QUICK, lines=lines).records
    for number, rerun in enumerate(
        ["touch MARK", "tensorspec run; touch MARK", "tensorspec run\ntouch MARK"]
    ):
        records.append(records[-1] | {"id": f"forged{number}", "op": f"forged{number}", "rerun": rerun})
    (project.path / "log.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    block = re.search(r"```sh\n(.*)\n```", tensorspec("report", "log.jsonl").stdout, re.DOTALL)[1]
    called = subprocess.run(["bash", "-c", f"tensorspec() {{ echo called; }}\n{block}"], capture_output=True)
    assert (b"called" in called.stdout, called.stderr, (project.path / "MARK").exists()) == (True, b"", False)

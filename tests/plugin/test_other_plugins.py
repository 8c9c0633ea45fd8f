"""Whatever xdist, a fixture or another plugin does to an item, each of its cases has one result."""

from xml.etree import ElementTree

import pytest
from support import QUICK, junit_cases, misbehaving, tensorspec

FINE = [misbehaving("fine", size) for size in range(2, 10)]
JUNIT = "--junitxml=junit.xml"


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("cases.txt", ("--tscase-group=3",)),
        ("cases.txt", ("--tscase-fail-on-regression",)),
        ("cases.tscase", ()),
        ("cases.tscase", ("--tscase-group=3",)),
    ],
)
@pytest.mark.slow(after=2)
def test_the_cases_of_a_dead_xdist_worker_fail_until_they_are_resumed(run, project, options, file):
    fatal = misbehaving("kill pytest once", path=project.path / "mark")
    (project.path / "cases.txt").write_text("\n".join([*FINE[:4], fatal, *FINE[4:]]))
    tensorspec("pack", "cases.txt", "-o", "cases.tscase")
    finished = run(*QUICK, f"--tscase={file}", "-n", "1", JUNIT, *options)
    lost = [record for record in finished.records if record.get("cause_kind") == "no_result"]
    assert (finished.status, len(finished.records)) == (1, 9)
    assert 1 <= len(lost) <= (3 if "--tscase-group=3" in options else 1)
    assert f"9 results, {len(lost)} failed" in tensorspec("report", "log.jsonl").stdout
    endings = dict(junit_cases(project.path / "junit.xml"))
    assert {endings[f"{record['id']}[faulty]"] for record in lost} == {"failure"}
    finished = run(*QUICK, f"--tscase={file}", "--tscase-resume", *options)
    assert (finished.status, finished.outcomes) == (0, ["passed"] * 9)


@pytest.mark.parametrize(
    "options", [("--timeout-method=signal",), ("--timeout-method=thread", "--tscase-group=9")]
)
def test_with_pytest_timeout_a_hang_costs_one_case(run, options):
    pytest.importorskip("pytest_timeout")
    finished = run(*QUICK, "--timeout=3", *options, lines=[*FINE[:2], misbehaving("hang"), *FINE[2:4]])
    assert (finished.status, finished.outcomes) == (1, ["passed", "passed", "timeout", "passed", "passed"])
    assert "no answer in 3 s" in finished.records[2]["reason"]


def test_an_alarm_that_cuts_a_case_short_costs_one_case(run, project):
    project.makeconftest(
        """
        import os, signal, threading, time, pytest

        def ring():
            while not os.path.exists("hung"):
                time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)

        signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the alarm rang"))
        threading.Thread(target=ring, daemon=True).start()
        """
    )
    finished = run(*QUICK, lines=[misbehaving("hang", path=project.path / "hung"), *FINE[:3]])
    assert (finished.status, finished.outcomes) == (1, ["error", "passed", "passed", "passed"])
    assert "the alarm rang" in finished.records[0]["reason"]


@pytest.mark.parametrize(
    ("action", "status", "outcome"), [("pytest.skip('no GPU')", 0, "unsupported"), ("1 / 0", 1, "error")]
)
def test_a_case_that_a_fixture_keeps_from_running_is_logged(run, project, action, status, outcome):
    project.makeconftest(f"import pytest\n@pytest.fixture(autouse=True)\ndef guard(): {action}")
    finished = run(*QUICK, lines=FINE[:2])
    assert (finished.status, finished.outcomes) == (status, [outcome] * 2)
    assert run(*QUICK, "--tscase-min-verdicts=1", lines=FINE[:2]).status == 1
    project.makeconftest("")
    assert run(*QUICK, "--tscase-resume", lines=FINE[:2]).outcomes == ["passed"] * 2


@pytest.mark.parametrize("options", [(), ("-n", "1"), ("--tscase-group=1",)])
@pytest.mark.slow(after=1)
def test_with_rerunfailures_the_last_attempt_counts(run, project, options):
    pytest.importorskip("pytest_rerunfailures")
    once = misbehaving("wrong once", path=project.path / "mark")
    finished = run(*QUICK, "--reruns=2", JUNIT, *options, lines=[once, FINE[0]])
    assert (finished.status, finished.outcomes, finished.records[0]["reruns"]) == (0, ["passed"] * 2, 1)
    assert "1 case(s) failed at first" in finished.output
    assert [ending for _, ending in junit_cases(project.path / "junit.xml")] == ["passed"] * 2
    assert "mismatch" not in (project.path / "junit.xml").read_text()
    finished = run(*QUICK, "--reruns=2", *options, lines=[misbehaving("wrong")])
    assert (finished.status, finished.outcomes) == (1, ["mismatch"])


def test_properties_can_be_left_out_for_a_strict_junit_reader(run, project):
    path = project.path / "pyproject.toml"
    path.write_text(
        path.read_text().replace("[tool.tensorspec]", "[tool.tensorspec]\njunit_properties = false")
    )
    for options in [(), ("--tscase-group=2",), ("--tscase-resume",)]:
        assert run(*QUICK, JUNIT, *options, lines=[misbehaving("wrong")]).status == 1
        assert ElementTree.parse(project.path / "junit.xml").find(".//testcase/properties") is None

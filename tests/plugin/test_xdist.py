"""Under xdist, cases are still sent ahead, and a framework is imported once for all."""

import sys
import time

import pytest
from support import QUICK, is_running, misbehaving

FINE = [misbehaving("fine", size) for size in range(2, 62)]
PLAIN = [f"abs(Tensor.float32(({size},)))" for size in range(2, 10)]


@pytest.mark.parametrize(
    "options",
    [
        ("--dist=load",),
        ("--dist=worksteal", "--tscase-group=2"),
        ("--dist=loadfile",),
        ("--dist=each",),
    ],
)
@pytest.mark.slow(after=2)
def test_an_xdist_worker_sends_cases_ahead(run, project, options):
    project.makeconftest(
        """
        import os, time, pytest

        @pytest.fixture(autouse=True)
        def wait_for_a_later_case():
            yield
            deadline = time.monotonic() + 60
            while not os.path.exists("reached"):
                assert time.monotonic() < deadline
                time.sleep(0.01)
        """
    )
    later = misbehaving("no kernel", path=project.path / "reached")
    finished = run(*QUICK, "-n", "1", "-x", *options, lines=[*FINE[:9], later, *FINE[9:]])
    assert (finished.status, finished.outcomes) == (0, ["passed"] * 9 + ["unsupported"] + ["passed"] * 51)


@pytest.mark.slow
def test_a_case_that_was_only_sent_ahead_has_no_result_until_it_is_resumed(run):
    lines = [*FINE[:3], misbehaving("wrong"), *FINE[3:]]
    assert run(*QUICK, "-n", "1", "-x", lines=lines).outcomes == ["passed"] * 3 + ["mismatch"]
    resumed = run(*QUICK, "-n", "2", "--dist=worksteal", "--tscase-resume", lines=lines)
    assert len({record["id"] for record in resumed.records}) == len(resumed.records) == 61


def test_what_other_plugins_put_on_a_report_reaches_the_controller(run, project):
    project.makeconftest(
        """
        import pytest

        EXTRA = {"pair": (1, b"bytes"), "set": {2}}

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport():
            report = yield
            report.extra = EXTRA
            return report

        calls = []

        def pytest_runtest_logstart():
            calls.append("start")

        def pytest_runtest_logfinish():
            calls.append("finish")

        def pytest_unconfigure():
            assert calls == ["start", "setup", "call", "teardown", "finish"] * 2

        def pytest_runtest_logreport(report):
            calls.append(report.when)
            assert report.extra == EXTRA and type(report.location) is tuple and "tscase" in report.keywords
        """
    )
    finished = run(*QUICK, "-n", "1", "--junitxml=junit.xml", lines=[FINE[0], misbehaving("wrong")])
    assert (finished.status, finished.outcomes) == (1, ["passed", "mismatch"])
    assert "AssertionError" not in finished.output
    assert (project.path / "junit.xml").read_text().count('<property name="outcome"') == 2


@pytest.fixture
def counted(project, monkeypatch):
    """A target whose interpreter notes each of its starts, and a function that gives their process ids."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # The run's controller would inherit ours.
    script, starts = project.path / "python", project.path / "starts"
    script.write_text(f'#!/bin/sh\necho $$ >> {starts}\nexec {sys.executable} "$@"\n')
    script.chmod(0o755)
    options = f"--tscase-target=exact,python={script}", "--tscase-reference=none", "-n", "2"
    return options, lambda: list(map(int, starts.read_text().split()))


def test_all_xdist_workers_share_one_import_and_leave_nothing(run, project, counted):
    options, starts = counted
    project.makeconftest(
        """
        import os

        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput"):
                pid = open("starts").read().strip()
                open("copies", "w").write(open(f"/proc/{pid}/task/{pid}/children").read())
        """
    )
    assert run(*options, lines=PLAIN).outcomes == ["passed"] * 8
    copies = (project.path / "copies").read_text().split()
    assert (len(starts()), len(copies)) == (1, 2)
    time.sleep(0.1)
    assert not any(map(is_running, [*starts(), *copies]))


def test_an_xdist_worker_with_variables_of_its_own_imports_for_itself(run, project, counted):
    options, starts = counted
    project.makeconftest(
        "import os\nif os.environ.get('PYTEST_XDIST_WORKER') == 'gw1': os.environ['FLAGS_mine'] = '1'"
    )
    assert run(*options, lines=PLAIN).outcomes == ["passed"] * 8
    assert len(starts()) == 2


@pytest.mark.slow
def test_a_run_outlives_its_shared_import(run, project, counted):
    options, starts = counted
    project.makeconftest(
        """
        import os, signal, time

        def pytest_xdist_setupnodes():
            while not os.path.exists("starts") or not open("starts").read():
                time.sleep(0.01)
            os.kill(int(open("starts").read()), signal.SIGKILL)
        """
    )
    assert run(*options, lines=PLAIN).outcomes == ["passed"] * 8
    assert len(starts()) == 3


@pytest.mark.slow
def test_a_shared_import_that_fails_is_reported_with_its_cause(run, project):
    script = project.path / "python"
    script.write_text("#!/bin/sh\nsleep 2\necho libtorch.so is missing\nexit 1\n")
    script.chmod(0o755)
    finished = run(
        f"--tscase-target=torch,python={script}", "--tscase-reference=none", "-n", "1", lines=PLAIN
    )
    assert finished.status == pytest.ExitCode.USAGE_ERROR
    assert "libtorch.so is missing" in finished.output

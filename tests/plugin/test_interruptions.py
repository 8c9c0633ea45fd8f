"""A run that is killed leaves nothing behind, and resumes where it was."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import QUICK, descendants, is_running, strict_json_lines

GOOD = [f"misbehave(Tensor.float32(({n},)))" for n in range(2, 6)]


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def start(project):
    """Starts pytest on those lines, with a temporary folder of its own."""
    started = []
    (project.path / "tmp").mkdir()

    def start(lines, *options):
        (project.path / "cases.txt").write_text("\n".join(lines))
        command = [
            sys.executable,
            "-m",
            "pytest",
            "--tscase=cases.txt",
            "--tscase-log=log.jsonl",
            *QUICK,
            *options,
        ]
        env = os.environ | {"TMPDIR": str(project.path / "tmp")}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        restore = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
        started.append(subprocess.Popen(command, cwd=project.path, env=env, preexec_fn=restore, **quiet))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def logged(project):
    path = project.path / "log.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def hanging_lines(project):
    return [*GOOD[:2], f"misbehave(Tensor.int8((2,)), 'hang once', '{project.path}/hung')", *GOOD[2:]]


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow(after=2)
def test_nothing_is_left_and_resuming_runs_exactly_the_rest(project, start, run, how, workers):
    process = start(hanging_lines(project), "-n", workers)
    until(lambda: (project.path / "hung").exists() and logged(project) == 2)
    family = descendants(process.pid)
    shared = [os.readlink(fd) for pid in family for fd in Path(f"/proc/{pid}/fd").iterdir()]
    assert any("memfd:tensorspec" in name for name in shared)
    assert not any(name.startswith("/dev/shm") for name in shared)
    process.send_signal(how)
    process.wait()
    until(lambda: not any(map(is_running, family)))
    assert [each for each in (project.path / "tmp").iterdir() if not each.name.startswith("pytest-of-")] == []
    with (project.path / "log.jsonl").open("a") as log:
        log.write('{"event": "result", "id": "misbeh')
    finished = run(*QUICK, "--tscase=cases.txt", "--tscase-resume", "-n", workers)
    assert (finished.status, "3 passed" in finished.output) == (0, True)
    assert sorted(record["line"] for record in finished.records) == [1, 2, 3, 4, 5]


def test_the_death_of_an_xdist_worker_leaves_nothing_and_its_case_is_resumed(project, start, run):
    process = start(hanging_lines(project), "-n", "1")
    hung = int(until(lambda: (project.path / "hung").exists() and (project.path / "hung").read_text()))
    (xdist_worker,) = [pid for pid in descendants(process.pid) if hung in descendants(pid)][:1]
    family = descendants(xdist_worker)
    os.kill(xdist_worker, signal.SIGKILL)
    assert process.wait() == 1
    until(lambda: not any(map(is_running, family)))
    finished = run(*QUICK, "--tscase=cases.txt", "--tscase-resume")
    assert sorted(record["line"] for record in finished.records) == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_the_exit_code_of_a_resumed_run_covers_the_whole_log(run):
    assert run(*QUICK, lines=["misbehave(Tensor.int8((2,)), 'wrong')"]).status == 1
    for _ in range(2):  # The second time, nothing is left to run.
        finished = run(*QUICK, "--tscase-resume", lines=["misbehave(Tensor.int8((2,)), 'wrong')", *GOOD])
        assert (finished.status, finished.outcomes) == (1, ["mismatch"] + ["passed"] * 4)
    run(*QUICK, lines=GOOD)
    assert run(*QUICK, "--tscase-resume", lines=GOOD).status == 0
    assert "seed 0" in run(*QUICK, "--tscase-resume", "--tscase-seed=1", lines=GOOD).output


def test_resuming_never_damages_a_file_that_is_no_log(run, project):
    (project.path / "notes").write_text("precious")
    finished = run(*QUICK, "--tscase-resume", "--tscase-log=notes", lines=GOOD)
    assert (finished.status, (project.path / "notes").read_text()) == (
        pytest.ExitCode.USAGE_ERROR,
        "precious",
    )


def test_a_full_disk_stops_the_run_with_its_cause(run):
    finished = run(*QUICK, "--tscase-log=/dev/full", lines=GOOD)
    assert finished.status != 0
    assert "No space left on device" in finished.output
    assert "Traceback" not in finished.output


@pytest.mark.slow
def test_fifty_kills_and_a_resume_leave_one_result_for_each_case(project, start, run):
    process = start(
        [f"misbehave(Tensor.float32(({n},)), '{'slow' if n % 5 == 0 else 'fine'}')" for n in range(2000)]
    )
    rng = random.Random(0)
    for kill in range(50):
        until(lambda kill=kill: logged(project) > 20 * kill)
        with contextlib.suppress(ProcessLookupError):
            os.kill(rng.choice(until(lambda: descendants(process.pid))), signal.SIGKILL)
    process.kill()
    process.wait()
    assert 0 < logged(project) < 2000
    run(*QUICK, "--tscase=cases.txt", "--tscase-resume")
    assert sorted(record["line"] for record in strict_json_lines(project.path / "log.jsonl")) == list(
        range(1, 2001)
    )

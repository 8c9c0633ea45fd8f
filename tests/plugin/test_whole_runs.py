"""Seeded random runs, with everything that can befall one. `TENSORSPEC_SEEDS=100` tries more of them."""

import contextlib
import os
import random
import re
import signal
import subprocess
import sys
import time

import pytest
from support import QUICK, descendants, junit_cases, misbehaving, strict_json_lines, tensorspec

from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case

CATALOG = """
[own]
params = "x"
gradient = false
domain.x = { positive = true }
on.faulty = { call = "builtins.abs" }
on.quick = { call = "operator.pos" }
"""
PLANTED = {
    "wrong": "mismatch",
    "segfault": "crash",
    "raise": "error",
    "spoil": "mismatch",
    "corrupt": "crash",
}
SPOILERS = ("spoil", "corrupt")


def make_cases(rng):
    """Each line, with the outcome that it must get."""
    cases = {
        misbehaving(rng.choice(["fine", "slow"]), size): "passed" for size in range(2, rng.randint(60, 160))
    }
    has_faults = rng.random() < 0.7
    for size in range(4, 4 + rng.randint(1, 4)):
        cases[f'paddle.own(Tensor([{size}],"float32"), )'] = "passed"
        if has_faults:  # It has the same id.
            cases[f"own(Tensor.float32(({size},)))"] = "mismatch"
    for how in rng.sample(list(PLANTED), rng.randint(1, 3)) if has_faults else ():
        cases[misbehaving(how)] = PLANTED[how]
    return cases


def disturb(process, log, rng):
    """Kill framework workers, supervisors and xdist's workers as results come in, and perhaps pytest itself."""
    begun = log.stat().st_size if log.exists() else 0
    for _ in range(rng.randint(1, 3)):
        begun += rng.randint(1, 8000)
        while process.poll() is None and not (log.exists() and log.stat().st_size > begun):
            time.sleep(0.005)
        if family := descendants(process.pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(rng.choice(family), signal.SIGKILL)
    if is_interrupted := rng.random() < 0.5:
        process.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
    return is_interrupted


def start(project, rng, *options):
    ways = [rng.choice([(), ("-n", "2")]), rng.choice([(), (f"--tscase-group={rng.randint(1, 20)}",)])]
    command = [sys.executable, "-m", "pytest", *QUICK, "--tscase-resume", *options, *ways[0], *ways[1]]
    return subprocess.Popen(
        command,
        cwd=project.path,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def assert_agreement(project, status, log):
    """Of the exit code, the log, JUnit and the report. Return the log's records."""
    records = strict_json_lines(log)
    failed = {f"{each['id']}[faulty]" for each in records if each["outcome"] != "passed"}
    cases = junit_cases(project.path / "junit.xml")
    assert len({each["id"] for each in records}) == len(records)
    of_cases = [(name, ending) for name, ending in cases if not name.startswith("group-")]
    assert len(dict(of_cases)) == len(of_cases)
    assert {name for name, ending in of_cases if ending != "passed"} == failed
    assert status == bool(failed) == any(ending in ("failure", "error") for _, ending in cases)
    assert f"{len(records)} results, {len(failed)} failed" in tensorspec("report", log).stdout
    return records


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENSORSPEC_SEEDS", 3))))
@pytest.mark.slow(after=1)
def test_every_case_ends_with_one_result_and_all_reports_agree(project, seed):
    rng, configuration = random.Random(seed), project.path / "pyproject.toml"
    (project.path / "own.toml").write_text(CATALOG)
    configuration.write_text(configuration.read_text().replace("catalog = [", 'catalog = ["own.toml", '))
    cases = make_cases(rng)
    lines = [*cases, *rng.sample(list(cases), 5)]
    rng.shuffle(lines)
    (project.path / "cases.txt").write_text("\n".join(lines))
    tensorspec("pack", "cases.txt", "-o", "cases.tscase")
    file, shards = f"--tscase={rng.choice(['cases.txt', 'cases.tscase'])}", rng.randint(1, 2)

    joined = project.path / "joined.jsonl"
    for shard in range(1, shards + 1):
        log = project.path / f"{shard}.jsonl"
        for _ in range(rng.randint(1, 2)):
            process = start(
                project,
                rng,
                file,
                f"--tscase-log={log}",
                f"--tscase-shard={shard}/{shards}",
                "--junitxml=junit.xml",
            )
            signalled = disturb(process, log, rng)
            if process.wait(300) in (0, 1) and not signalled:
                assert_agreement(project, process.returncode, log)
        content = log.read_bytes()
        with joined.open("ab") as output:
            output.write(content[: len(content) - rng.choice([0, 1, 100])])
    status = start(project, rng, file, f"--tscase-log={joined}", "--junitxml=junit.xml").wait(300)

    records = assert_agreement(project, status, joined)
    found = {as_written(record): record["outcome"] for record in records}
    expected = {
        line if "paddle" in line else render_case(parse_case(line)): each for line, each in cases.items()
    }
    assert (len(records), found.keys()) == (len(cases), expected.keys())
    # A spoiler does no harm where its worker ends before the next case.
    unseen = {
        line: "passed" for line in found if found[line] == "passed" and any(how in line for how in SPOILERS)
    }
    assert found == expected | unseen


def as_written(record):
    size = re.search(r"\(\((\d+),", record["case"])[1]
    return f'paddle.own(Tensor([{size}],"float32"), )' if "variant" in record else record["case"]

"""`-n auto` with case files."""

import os
import subprocess

import pytest
from support import HERE, QUICK, misbehaving

from pytest_tensorspec.plugin import sizing

SMALL = [f"abs(Tensor.float32(({size},)))" for size in range(4000)]
GB = 1 << 30


@pytest.fixture
def choose(project, monkeypatch):
    """On a pretended machine of 16 cores."""

    def choose(lines, *options, memory=64 * GB):
        monkeypatch.setattr(sizing, "_cores_allowed", lambda: 16)
        monkeypatch.setattr(sizing.memory, "default_budget", lambda: memory)
        (project.path / "cases.txt").write_text("\n".join(lines))
        return sizing.choose_workers(project.parseconfig("--tscase=cases.txt", "-n", "auto", *options), 64)

    return choose


@pytest.mark.parametrize(
    ("count", "options", "workers", "why"),
    [
        (4000, (), 8, "16 core(s), and one keeps 2 busy"),
        (200, ("--tscase-target=jax",), 16, "one keeps 1 busy"),
        (1500, ("--tscase-target=paddle,threads=3",), 4, "one keeps 4 busy"),
        (800, (), 3, "800 cases"),
        (4000, ("--tscase-sample=300",), 0, "300 cases"),
        (100, ("--tscase-explore=50",), 8, "core(s)"),
        (1500, ("--tscase-memory-budget=20G",), 3, "up to 21"),
    ],
)
def test_the_scarcest_thing_decides(choose, count, options, workers, why):
    choice = choose(SMALL[:count], *options)
    assert choice.workers == workers
    assert why in choice.line


def test_no_case_is_skipped_for_a_share_of_the_memory(choose):
    hopeless, large = (f"abs(Tensor.float32(({size * GB // 4},)))" for size in (1000, 4))
    assert choose([*SMALL[:100], hopeless]).workers == 8
    choice = choose([*SMALL[:100], hopeless, large])
    assert choice.workers < 8
    assert "largest case" in choice.line
    assert choose(SMALL[:100], "--tscase-target=jax", memory=8 * GB).workers == 3


@pytest.mark.parametrize(("device", "size", "workers"), [("cuda", 1, 8), ("cuda:1", 1, 4), ("cuda", GB, 2)])
def test_gpus_are_counted_as_the_target_sees_them(choose, project, monkeypatch, device, size, workers):
    driver = project.path / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", driver, HERE / "stand_in.c"], check=True)
    variables = {"LD_LIBRARY_PATH": project.path, "STAND_IN_DIR": project.path}
    for name, value in (variables | {"STAND_IN_GPUS": 2, "STAND_IN_BYTES": 80 * GB}).items():
        monkeypatch.setenv(name, str(value))
    lines = [*SMALL[:200], f"abs(Tensor.float32(({size},)))"]
    choice = choose(
        lines,
        f"--tscase-target=jax,device={device}",
        f"--tscase-reference=torch,device={device}",
        memory=999 * GB,
    )
    assert (choice.workers, "GPU(s)" in choice.line) == (workers, True)


def test_the_header_says_what_was_chosen_unless_the_user_has_chosen(run, project, monkeypatch):
    monkeypatch.delitem(os.environ, "PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    finished = run(*QUICK, "-n", "logical", lines=[misbehaving("fine")])
    assert finished.outcomes == ["passed"]
    assert "-n logical chose no xdist workers: there are" in finished.output
    assert "created: " not in finished.output  # As xdist says of its workers.
    project.makeconftest("def pytest_xdist_auto_num_workers(): return 0")
    assert " chose " not in run(*QUICK, "-n", "auto", "--co", lines=SMALL[:1]).output
    project.makeconftest("")
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "0")
    assert " chose " not in run(*QUICK, "-n", "auto", "--co", lines=SMALL[:1]).output

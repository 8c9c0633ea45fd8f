"""Selecting, grouping, and more than one machine."""

import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import QUICK, tensorspec

LINES = [f"misbehave(Tensor.float32(({n},)), '{'right' if n % 10 else 'wrong'}')" for n in range(2, 62)]


@pytest.fixture
def packed(project):
    (project.path / "cases.txt").write_text("\n".join(LINES))
    tensorspec("pack", "cases.txt", "-o", "cases.tscase", cwd=project.path, check=True)


@pytest.mark.usefixtures("packed")
@pytest.mark.slow
def test_shards_are_the_same_for_text_and_packed_files(run):
    shards = [
        [
            {record["id"] for record in run(*QUICK, f"--tscase={file}", f"--tscase-shard={n}/2").records}
            for n in (1, 2)
        ]
        for file in ("cases.txt", "cases.tscase")
    ]
    assert shards[0] == shards[1]
    assert len(shards[0][0] | shards[0][1]) == sum(map(len, shards[0])) == 60


@pytest.mark.usefixtures("packed")
@pytest.mark.parametrize(("file", "workers"), [("cases.txt", "0"), ("cases.tscase", "2")])
def test_groups_keep_a_record_for_each_case_and_a_report_for_each_failure(run, project, file, workers):
    finished = run(*QUICK, f"--tscase={file}", "--tscase-group=25", "-n", workers, "--junitxml=report.xml")
    assert (finished.status, len(finished.records), finished.outcomes.count("mismatch")) == (1, 60, 6)
    failed = [
        each.get("name")
        for each in ElementTree.parse(project.path / "report.xml").iter("testcase")
        if each.find("failure") is not None
    ]
    expected = [f"{record['id']}[faulty]" for record in finished.records if record["outcome"] == "mismatch"]
    assert sorted(name for name in failed if not name.startswith("group-")) == sorted(expected)


def test_too_many_items_are_refused_with_the_options_that_help(run, project):
    project.makepyfile(
        small_limit="from pytest_tensorspec.plugin import collectors\ncollectors.MAX_ITEMS = 10"
    )
    refused = run(*QUICK, "-p", "small_limit", lines=LINES)
    assert refused.status == pytest.ExitCode.USAGE_ERROR
    assert "--tscase-group" in refused.output
    assert len(run(*QUICK, "-p", "small_limit", "--tscase-sample=7", lines=LINES).records) == 7


@pytest.mark.xfail(
    pytest.version_tuple < (9,),
    reason="its short summary has no message for a plain-text report",
    strict=True,
)
@pytest.mark.parametrize("ci", ["", "true"])
def test_a_failure_is_printed_once(run, project, monkeypatch, ci):
    monkeypatch.setenv("CI", ci)
    project.makepyfile(test_own="def test_own():\n    raise ValueError('first line\\nsecond line')")
    finished = run(*QUICK, "test_own.py", "--junitxml=report.xml", lines=LINES[:10])
    details, short = finished.output.split("short test summary info")
    assert details.count("elements differ") == 1
    assert "elements differ" not in short
    assert "[faulty] - mismatch" in short
    assert ("second line" in short) == bool(ci)
    assert "elements differ" in (project.path / "report.xml").read_text()


def test_many_failures_are_summed_up_not_listed(run):
    finished = run(*QUICK, lines=[f"misbehave(Tensor.float32(({n},)), 'wrong')" for n in range(2, 202)])
    assert finished.output.count("elements differ") == 1
    assert "200  misbehave [faulty]  mismatch: out: values" in finished.output
    assert "200 failed" in finished.output


@pytest.fixture
def gateways(project):
    """Two execnet servers on the loopback interface, each with a venv folder of its own."""
    servers, specs = [], []
    for number in range(2):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            code = "import execnet, socket, sys; from execnet.script import socketserver as s; s.execmodel = execnet.gateway_base.get_execmodel('thread'); s.startserver(socket.socket(fileno=int(sys.argv[1])), loop=False)"
            command = [
                "env",
                f"TENSORSPEC_VENV_DIR={project.path}/host{number}",
                sys.executable,
                "-c",
                code,
                str(listener.fileno()),
            ]
            servers.append(subprocess.Popen(command, pass_fds=[listener.fileno()], cwd=project.path))
            specs += ["--tx", f"socket=127.0.0.1:{listener.getsockname()[1]}//chdir={project.path}"]
    yield specs
    for server in servers:
        server.kill()
        server.wait()


def test_results_of_two_gateways_gather_on_the_controller(run, project, gateways):
    (project.path / "cases.txt").write_text("\n".join(LINES))
    finished = run(*QUICK, "--tscase=cases.txt", "-d", *gateways, "-v", "--junitxml=report.xml")
    assert len({record["id"] for record in finished.records}) == len(finished.records) == 60
    assert "[gw0]" in finished.output
    assert "[gw1]" in finished.output
    suite = ElementTree.parse(project.path / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("60", "6")


def test_the_reference_is_spared_a_large_half_precision_case_that_the_target_cannot_run(run, project):
    hows = ["no kernel", "right", "wrong", "segfault", "raise"] * 10
    lines = [f"misbehave(Tensor.float16(({100_000 + n},)), '{how}', 'asked')" for n, how in enumerate(hows)]
    assert run(*QUICK, lines=lines).outcomes == ["unsupported", "passed", "mismatch", "crash", "error"] * 10
    assert not (project.path / "asked").exists()
    assert run(*QUICK, lines=["misbehave(Tensor.float16((2,)), 'no kernel', 'asked')"]).status == 1
    assert (project.path / "asked").exists()


def test_known_differences_need_no_word_from_a_reference_that_was_spared(run, project):
    project.makefile(".toml", known_differences='[[difference]]\nop = "misbehave"\nreason = "It is made to."')
    line = "misbehave(Tensor.float16((100000,)), 'no kernel', 'asked')"
    assert run(*QUICK, lines=[line]).outcomes == ["unsupported"]

"""Cases behave as any pytest test does."""

import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import QUICK, tensorspec

from pytest_tensorspec.cases.entries import read_entry

GOOD = [f"misbehave(Tensor.float32(({n},)))" for n in (2, 3, 4)]
WRONG = "misbehave(Tensor.float32((2, 3)).values(1.0), 'wrong')"
SOFTMAX = "nn.softmax(Tensor.float32((3, 5)).state(need_grad=True))"


@pytest.mark.parametrize(("fault", "tensor"), [("values", "out"), ("gradients", "grad.x")])
@pytest.mark.slow(after=1)
def test_a_spoilt_side_fails_the_item(run, fault, tensor):
    finished = run("--tscase-target=paddle", f"--tscase-target=planted_{fault}", lines=[SOFTMAX])
    assert (finished.status, finished.outcomes) == (1, ["passed", "mismatch"])
    assert [each["name"] for each in finished.records[1]["tensors"] if not each["passed"]] == [tensor]
    assert "1 failed, 1 passed" in finished.output


def test_a_failure_shows_what_differs_and_a_command_that_repeats_it(run, project):
    finished = run(*QUICK, "--tscase-seed=5", lines=["# first", WRONG])
    for part in (
        "case:  misbehave(",
        "cases.txt:2",
        "out: float32 (2, 3)",
        "1 of 6 elements differ",
        "worst at [0, 1]: faulty 2.0, quick 1.0",
        "rule: default",
    ):
        assert part in finished.output
    (record,) = finished.records
    assert {
        "id",
        "op",
        "case",
        "line",
        "target",
        "reference",
        "outcome",
        "reason",
        "culprit",
    } <= record.keys()
    assert (record["event"], record["line"], record["target"], record["reference"]) == (
        "result",
        2,
        "faulty",
        "quick",
    )
    assert (
        record["tensors"][0].items()
        >= {"name": "out", "passed": False, "rule": "default", "max_abs": 1.0}.items()
    )
    again = tensorspec(*shlex.split(record["rerun"])[1:], cwd=project.path)
    assert again.returncode == 1
    assert "worst at [0, 1]: faulty 2.0, quick 1.0" in again.stdout
    assert "seed 5" in again.stdout


@pytest.mark.parametrize("workers", ["0", "2"])
def test_outcomes_in_pytest_junit_and_the_log(run, project, workers):
    (project.path / "known_differences.toml").write_text(
        f'[[difference]]\ncase = "{WRONG}"\nreason = "it is planted"\n'
    )
    lines = [
        *GOOD,
        WRONG,
        "misbehave(Tensor.int8((2,)), 'raise')",
        "cumsum(",
        "Tensor.is_dense(Tensor.int8((2,)))",
        GOOD[0] + " # again",
    ]
    finished = run(*QUICK, "-n", workers, "--junitxml=report.xml", lines=lines)
    by_line = {record["line"]: record["outcome"] for record in finished.records}
    assert [by_line[line] for line in sorted(by_line)] == ["passed"] * 3 + [
        "known",
        "error",
        "invalid",
        "unsupported",
    ]
    assert "2 failed, 3 passed, 1 skipped, 1 xfailed" in finished.output
    assert "1 duplicate(s) ran only once" in finished.output
    assert "cases.txt:6:8: expected a value" in finished.output
    suite = ElementTree.parse(project.path / "report.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["7", "2", "2"]
    assert sorted(each.get("message").partition(":")[0] for each in suite.iter("failure")) == [
        "error",
        "invalid",
    ]
    assert sorted(
        each.get("value") for each in suite.iter("property") if each.get("name") == "outcome"
    ) == sorted(by_line.values())


@pytest.mark.parametrize("file", ["cases.txt", "cases.tscase"])
@pytest.mark.slow
def test_selection_by_pytests_own_options(run, project, file):
    (project.path / "cases.txt").write_text("\n".join([WRONG, *GOOD]))
    tensorspec("pack", "cases.txt", "-o", "cases.tscase", cwd=project.path, check=True)
    base = (*QUICK, "--tscase", file)
    nodes = [line for line in run(*base, "--collect-only", "-q").output.splitlines() if "::" in line]
    ids = [read_entry(line).id for line in (WRONG, *GOOD)]
    assert sorted(node.rpartition("::")[2] for node in nodes) == sorted(f"{each}[faulty]" for each in ids)
    chosen = [node for node in nodes if ids[1] in node or ids[2] in node]
    assert sorted(each["id"] for each in run(*QUICK, *chosen).records) == sorted(ids[1:3])
    assert len(run(*base, chosen[0]).records) == 1
    assert [each["id"] for each in run(*base, "-k", ids[3]).records] == [ids[3]]
    assert run(*base, "-x").outcomes[-1] == "mismatch"
    assert run(*base, "--lf").outcomes == ["mismatch"]


def test_collecting_starts_no_worker(run):
    finished = run("--collect-only", "--tscase-target=torch,python=/missing/python", lines=GOOD)
    assert (finished.status, "3 tests collected" in finished.output) == (0, True)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_pytest_finds_packed_files_in_a_folder_and_obeys_their_header(project, workers):
    (project.path / "a.txt").write_text("\n".join(["#! target: faulty", "#! reference: quick", *GOOD]))
    tensorspec("pack", "a.txt", "-o", "suite/a.tscase", cwd=project.path, check=True)
    result = project.runpytest_subprocess("suite/", "-n", workers)
    result.assert_outcomes(passed=3)
    result.stdout.fnmatch_lines(["3 results for 1 ops: 3 passed"])


def test_the_repos_own_tests_are_left_alone_unless_asked_for(run, project):
    project.makepyfile(
        **{"tests/conftest": "open('imported', 'w').close()", "tests/test_own": "def test_own(): assert True"}
    )
    assert "3 passed" in run(*QUICK, lines=GOOD).output
    assert not (project.path / "imported").exists()
    assert "4 passed" in run(*QUICK, "tests", lines=GOOD).output


def test_every_item_goes_through_the_fixture(run, project):
    project.makeconftest(
        "import pytest\n@pytest.fixture\ndef tensor_comparator(tensor_comparator):\n    print('overridden')\n    return tensor_comparator"
    )
    assert run(*QUICK, "-s", lines=GOOD).output.count("overridden") == 3


def test_a_file_outside_the_rootdir_with_an_odd_name(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("other") / "我的 cases.txt"
    path.write_text("\n".join([*GOOD, WRONG]), encoding="utf-16")
    assert run(*QUICK, f"--tscase={path}").outcomes == ["passed"] * 3 + ["mismatch"]
    assert run(*QUICK, f"--tscase={path}", "--lf").outcomes == ["mismatch"]


def test_a_run_without_any_verdict_fails(run):
    finished = run(*QUICK, lines=["Tensor.is_dense(Tensor.int8((2,)))"])
    assert (finished.status, finished.outcomes) == (1, ["unsupported"])
    assert "no case got a verdict" in finished.output


def test_a_traced_line_and_its_bare_call_both_run(run):
    finished = run(
        "--tscase-target=torch", lines=['paddle.abs(Tensor([3],"float32"), )', "abs(Tensor.float32((3,)))"]
    )
    assert [len(record["tensors"]) for record in finished.records] == [2, 1]
    assert len({record["id"] for record in finished.records}) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tscase=missing.txt"], "missing.txt: No such file"),
        (["--tscase=empty.txt"], "empty.txt holds no cases"),
        (["--tscase-target=troch"], "did you mean 'torch'"),
        (["--tscase-target=torch,devcie=cpu"], "did you mean 'device'"),
        (["--tscase-target=torch,mode=compile"], "did you mean 'compiled'"),
        (["--tscase-sed=1"], "did you mean '--tscase-seed'"),
        (["--tscase-shard=0/2"], "I from 1 to N"),
        (["--tscase-op=nothing"], "matches no op"),
        (["--tscase-timeout=0"], "above 0"),
        (["--tscase-threshold=.*: typo < 1"], "allowed: rel, max_abs, mean_abs, max_ulp"),
        (["--tscase-known=missing.toml"], "cannot read"),
        (["--tscase-log=cases.txt"], "names the case file"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_usage_errors_stop_the_run_before_any_case(run, project, options, message):
    (project.path / "empty.txt").write_text("# nothing\n")
    finished = run(*QUICK, *options, lines=GOOD)
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, [])
    assert message in finished.output


def test_hostile_text_stays_text(run, project):
    text = r"""misbehave(Tensor.int8((2,)), 'raise', '\x1b[2J\x00]]></failure> \ud800 \'; touch pwned; $(touch pwned) `touch pwned`')"""
    finished = run(*QUICK, "--junitxml=report.xml", lines=[text, "\x1b[2Jabs(<script>"])
    assert finished.outcomes == ["error", "invalid"]
    assert "\x1b" not in finished.output
    assert len(list(ElementTree.parse(project.path / "report.xml").iter("failure"))) == 2
    command = f"{Path(sys.executable).parent}/{finished.records[0]['rerun']}"
    assert (
        "faulty raised"
        in subprocess.run(command, shell=True, capture_output=True, text=True, cwd=project.path).stdout
    )
    assert not (project.path / "pwned").exists()


def test_unused_the_plugin_imports_nothing_but_pytest(pytester):
    pytester.makepyfile(
        """
        import sys

        def test_modules():
            ours = [name for name in sys.modules if name.startswith(("pytest_tensorspec", "framework_workers"))]
            assert sorted(ours) == ["pytest_tensorspec", "pytest_tensorspec.plugin"]
            assert not {"numpy", "msgpack", "zstandard", "structlog", "typer", "rich"} & set(sys.modules)
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_lowest_integer_crosses_xdist(run):
    line = f"misbehave(Tensor.int64((2,)).values({-(2**63)}), 'wrong')"
    (record,) = run(*QUICK, "-n", "1", lines=[line]).records
    assert record["tensors"][0]["worst"] == {"index": [1], "target": 1 - 2**63, "reference": -(2**63)}


def test_a_conftest_can_wrap_the_fixture_and_nothing_warns(run, project):
    project.makeconftest(
        """
        import pytest

        @pytest.fixture
        def tensor_comparator(tensor_comparator):
            print("wrapped")
            return tensor_comparator
        """
    )
    finished = run(*QUICK, "-s", "-Werror", lines=["misbehave(Tensor.float32((2,)))"])
    assert (finished.status, finished.outcomes) == (0, ["passed"])
    assert "wrapped" in finished.output

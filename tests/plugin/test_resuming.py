"""A log holds one result for each case, and is resumed only by a run that could have written it."""

import fcntl
import json
import shutil
import subprocess
import sys

import pytest
from support import QUICK, junit_cases, misbehaving, tensorspec

FINE = [misbehaving("fine", size) for size in range(2, 10)]
RESUME = "--tscase-resume"
TRACED, BARE = 'paddle.own(Tensor([4],"float32"), )', "own(Tensor.float32((4,)))"
"""They have one id. The first gets positive inputs and passes, and the second fails."""
CATALOG = """
[own]
params = "x"
gradient = false
domain.x = { positive = true }
on.faulty = { adapter = "own_kernel.magnitude" }
on.quick = { adapter = "own_reference.same" }
"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def own(project):
    project.makepyfile(own_kernel="def magnitude(x): return abs(x)", own_reference="def same(x): return x")
    (project.path / "own.toml").write_text(CATALOG)
    edit(project.path / "pyproject.toml", "catalog = [", 'catalog = ["own.toml", ')
    edit(project.path / "pyproject.toml", "adapters = [", 'adapters = [".", ')


def by_form(finished):
    assert len({record["id"] for record in finished.records}) == len(finished.records)
    return sorted((record["case"].endswith(".imported()"), record["outcome"]) for record in finished.records)


@pytest.mark.parametrize(
    ("first", "second", "options"), [(TRACED, BARE, ()), (BARE, TRACED, ("--tscase-group=1",))]
)
@pytest.mark.slow
def test_two_cases_with_one_id_never_share_a_result(run, project, own, first, second, options):
    both = [(False, "mismatch"), (True, "passed")]
    assert by_form(run(*QUICK, *options, lines=[first, second, first])) == both
    assert by_form(run(*QUICK, *options, RESUME, lines=[second, first])) == both
    tensorspec("pack", "cases.txt", "-o", "both.tscase")
    assert by_form(run(*QUICK, *options, "--tscase=both.tscase")) == both
    run(*QUICK, *options, lines=[first])
    shutil.copy(project.path / "log.jsonl", project.path / "first.jsonl")
    assert by_form(run(*QUICK, *options, RESUME, lines=[second, first])) == both
    run(*QUICK, *options, lines=[second])
    assert "2 results, 1 failed" in tensorspec("report", "first.jsonl", "log.jsonl").stdout


@pytest.mark.slow
def test_nor_do_they_share_a_baselines_entry_or_a_known_difference(run, project, own):
    run(*QUICK, "--tscase-update-baseline", lines=[TRACED, BARE])
    for lines in ([BARE, TRACED], [TRACED, BARE], [BARE]):
        records = run(*QUICK, "--tscase-fail-on-regression", lines=lines).records
        assert [each["baseline"] for each in records] == [
            "same" if each == TRACED else "untracked" for each in lines
        ]
    for named, outcome in ((TRACED, "mismatch"), (BARE, "known")):
        (project.path / "known_differences.toml").write_text(
            f"[[difference]]\ncase = '{named}'\nreason = 'Why.'"
        )
        for lines in ([BARE, TRACED], [TRACED, BARE]):
            assert by_form(run(*QUICK, lines=lines)) == [(False, outcome), (True, "passed")]


@pytest.mark.parametrize(
    ("options", "change", "named"),
    [
        (["--tscase-threshold=0.5"], None, "thresholds: it has none, and this run has ['.*: rel <= 0.5']"),
        (["--tscase-reference=none"], None, "reference: it has quick, and this run has none"),
        (["--tscase-repeat"], None, "--tscase-repeat"),
        (["--tscase-explore=3"], None, "--tscase-explore"),
        ([], ("own_kernel.py", "abs(x)", "x + 1"), "build of the target"),
        (["-n", "1"], ("own_reference.py", "return x", "return x + 1"), "build of the reference"),
        (
            [],
            ("pyproject.toml", "IS_UNDER_TEST", "IS_FAST"),
            "build of the target",
        ),
        ([], ("own.toml", "gradient = false", "gradient = false\ncancels = true"), "catalog"),
        ([], ("known_differences.toml", "float64", "float32"), "known differences"),
        ([], ("cases.txt", "[4]", "[5]"), "case file"),
    ],
)
@pytest.mark.slow(after=5)
def test_resuming_is_refused_with_the_difference_named(run, project, own, options, change, named):
    (project.path / "known_differences.toml").write_text(
        "[[difference]]\nop='own'\ndtype='float64'\nreason='Why.'"
    )
    before = run(*QUICK, lines=[TRACED]).records
    if change:
        edit(project.path / change[0], *change[1:])
    finished = run(*QUICK, "--tscase=cases.txt", RESUME, *options)
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, before)
    assert named in finished.output


def test_a_log_without_a_basis_resumes_unless_its_versions_differ(run, project):
    (record,) = run(*QUICK, lines=FINE[:1]).records
    del record["basis"]
    for version, status in ((record["versions"]["target"], 0), ("0.0.1", pytest.ExitCode.USAGE_ERROR)):
        record["versions"]["target"] = version
        (project.path / "log.jsonl").write_text(json.dumps(record) + "\n")
        assert run(*QUICK, RESUME, lines=FINE[:2]).status == status


def test_two_builds_of_one_version_are_told_apart(tmp_path):
    def checksum(place, library):
        (tmp_path / place / "build").mkdir(parents=True)
        (tmp_path / place / "build" / "__init__.py").write_text("version = 1")
        (tmp_path / place / "build" / "libkernels.so.1").write_bytes(library)
        program = "from framework_workers.process.builds import *; print(checksum_of_code(['build']))"
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / place)

    assert checksum("here", b"one") == checksum("elsewhere", b"one") != checksum("rebuilt", b"two")


def test_a_resumed_runs_junit_covers_the_whole_log(run, project):
    lines = [misbehaving("wrong"), misbehaving("no kernel", path=project.path / "mark"), *FINE[:2]]
    run(*QUICK, "--junitxml=whole.xml", lines=lines)
    run(*QUICK, "-x", lines=lines[:3])
    for _ in range(2):
        assert run(*QUICK, RESUME, "--junitxml=resumed.xml", lines=lines).status == 1
        assert sorted(junit_cases(project.path / "resumed.xml")) == sorted(
            junit_cases(project.path / "whole.xml")
        )


@pytest.mark.parametrize("options", [(), (RESUME,)])
def test_a_log_that_another_run_is_writing_is_left_alone(run, project, options):
    before = run(*QUICK, lines=FINE[:1]).records
    with (project.path / "log.jsonl").open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        finished = run(*QUICK, *options, lines=FINE)
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, before)
    assert "another run is writing" in finished.output


@pytest.mark.parametrize("kept", [5, 200, -1])
@pytest.mark.slow(after=1)
def test_joined_shards_of_which_one_is_torn_lose_that_line_alone(run, project, kept):
    run(*QUICK, lines=FINE)
    lines = (project.path / "log.jsonl").read_bytes().splitlines(keepends=True)
    (project.path / "joined.jsonl").write_bytes(b"".join([*lines[:3], lines[3][:kept], *lines[4:]]))
    report, is_whole = tensorspec("report", "joined.jsonl").stdout, kept == -1
    assert f"{7 + is_whole} results" in report
    assert ("joined.jsonl:4: 1 line(s) are torn" in report) != is_whole
    finished = run(*QUICK, RESUME, "--tscase-log=joined.jsonl", lines=FINE)
    assert (finished.status, "8 passed" in finished.output) == (0, True)
    report = tensorspec("report", "joined.jsonl").stdout
    assert ("8 results" in report, "torn" in report) == (True, False)


def test_of_two_results_the_later_counts_and_the_report_says_so(run, project):
    line = misbehaving("wrong once", path=project.path / "mark")
    run(*QUICK, "--tscase-log=old.jsonl", lines=[line])
    run(*QUICK, "--tscase-log=new.jsonl", lines=[line])
    for logs, failed, told in (
        ("old new", 0, "mismatch and then passed"),
        ("new old", 1, "passed and then mismatch"),
    ):
        done = tensorspec("report", *(f"{each}.jsonl" for each in logs.split()))
        assert f"1 results, {failed} failed" in done.stdout
        assert (told in done.stdout, told in done.stderr) == (True, True)

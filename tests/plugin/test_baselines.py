import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import PYPROJECT, QUICK

from framework_workers.execute.replies import Probe
from pytest_tensorspec.baselines.file import host_label

UPDATE, GATE = "--tscase-update-baseline", "--tscase-fail-on-regression"
OPS = """
[changing]
params = "x, label, seconds=0"
elementwise = true
on.faulty = { adapter = "changing.changing" }
on.quick = { adapter = "changing.steady" }
"""


def cases(labels, seconds=0):
    return [f"changing(Tensor.float32((4,)), '{label}', {seconds})" for label in labels]


def label_of(record):
    return record["case"].split('"')[1]


def classes(finished):
    return {label_of(record): record["baseline"] for record in finished.records}


def entries(path):
    return {
        key: entry for file in json.loads(path.read_text())["cases"].values() for key, entry in file.items()
    }


def junit_failures(project):
    found = ElementTree.parse(project.path / "junit.xml").iter("failure")
    return sorted(each.get("message").partition(":")[0] for each in found)


@pytest.fixture
def file(project):
    (project.path / "changing.toml").write_text(OPS)
    (project.path / "pyproject.toml").write_text(
        PYPROJECT.replace("catalog = [", 'catalog = ["changing.toml", ')
    )
    return project.path / f"baseline-{host_label()}.json"


@pytest.fixture
def changed(run, file, monkeypatch):
    def changed(lines, *options, **changes):
        with monkeypatch.context() as patch:
            for label, how in changes.items():
                patch.setenv(f"CHANGE_{label}", how)
            return run(*QUICK, "--junitxml=junit.xml", *options, lines=lines)

    return changed


@pytest.mark.parametrize(
    "options", [(), ("-n", "2"), ("--tscase-group=3",)], ids=["plain", "xdist", "groups"]
)
@pytest.mark.slow(after=1)
def test_only_what_a_change_broke_fails_the_run(changed, project, file, options):
    lines = cases("abcdefg")
    first = changed(lines, UPDATE, "--tscase-baseline-notes=first", *options, e="wrong", f="crash", g="flaky")
    assert first.status == 1
    assert "1 left out as flaky" in first.output
    keys = {label_of(record): f"{record['id']}[faulty]" for record in first.records}
    assert list(entries(file).items()) == sorted((keys[label], {"outcome": "passed"}) for label in "abcd")
    header = json.loads(file.read_text())
    assert (header["label"], header["notes"], set(header["versions"])) == (
        host_label(),
        "first",
        {"faulty", "quick"},
    )
    written = file.read_bytes()

    unchanged = changed(lines, GATE, *options, e="wrong", f="crash")
    assert (unchanged.status, junit_failures(project)) == (0, [])
    assert classes(unchanged) == dict.fromkeys("abcd", "same") | dict.fromkeys("efg", "untracked")

    broken = changed(lines, GATE, *options, a="wrong", b="crash", c="skip", d="slow", e="wrong")
    expected = ["new_correctness_failure", "new_runtime_failure", "new_runtime_failure"]
    assert broken.status == 1
    assert [classes(broken)[label] for label in "abcde"] == [
        *expected,
        "same",
        "untracked",
    ]  # d is too short.
    assert [each for each in junit_failures(project) if "regressed" not in each] == expected
    assert (
        '<property name="baseline" value="new_correctness_failure"'
        in (project.path / "junit.xml").read_text()
    )
    assert file.read_bytes() == written


@pytest.mark.slow
def test_slower_is_measured_again_and_held_to_the_threshold(changed, project, file):
    lines = cases("abc", 0.01)
    assert "speed against the reference" in changed(lines, UPDATE).output
    assert all(entry["seconds"] >= 0.01 for entry in entries(file).values())
    threshold = "--tscase-regression-threshold-pct=35"
    slowed = changed(lines, GATE, threshold, a="slow")
    assert (slowed.status, junit_failures(project)) == (1, ["slower"])
    assert classes(slowed) == {"a": "slower", "b": "same", "c": "same"}
    assert slowed.records[0]["timing"]["rounds"] > 3
    assert changed(lines[:1], GATE, threshold, a="slow at first").status == 0
    configuration = project.path / "pyproject.toml"
    configuration.write_text(
        configuration.read_text().replace("catalog =", "regression_threshold_pct = 95\ncatalog =")
    )
    assert changed(lines[:1], GATE, a="slow").status == 0


@pytest.mark.slow
def test_a_reference_of_another_build_shows_drift(changed, project, monkeypatch):
    other = project.path / "python"
    other.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    other.chmod(0o755)
    options = f"--tscase-reference=quick,python={other}", "--tscase-regression-threshold-pct=35"
    changed(cases("a", 0.01), UPDATE, *options)
    monkeypatch.setenv("REFERENCE_PACE", "3")
    assert classes(changed(cases("a", 0.01), GATE, *options, a="slow")) == {"a": "same"}


@pytest.mark.slow
def test_an_update_touches_only_what_it_ran_or_what_is_gone(changed, run, project, file):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    (project.path / "other.txt").write_text(cases("z")[0])
    first = changed(cases("abc"), UPDATE, "--tscase=other.txt", "--tscase-baseline-notes=kept")
    keys = {label_of(record): f"{record['id']}[faulty]" for record in first.records}

    def tracked():
        return "".join(sorted(label for label, key in keys.items() if key in entries(file)))

    changed(cases("ab"), UPDATE, "-k", keys["a"].partition("[")[0], b="wrong")
    assert tracked() == "abcz"
    assert changed(cases("ab"), UPDATE, GATE, b="wrong").status == 1
    assert tracked() == "abz"
    assert "1 dropped, as they no longer pass" in changed(cases("ab"), UPDATE, b="wrong").output
    assert tracked() == "az"
    header = json.loads(file.read_text())
    assert header["notes"] == "kept"
    assert header["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()


def test_a_gated_run_says_when_its_baseline_is_from_an_older_rule(changed, file):
    changed(cases("a"), UPDATE)
    assert "older built-in" not in changed(cases("a"), GATE).output
    file.write_text(
        json.dumps({key: value for key, value in json.loads(file.read_text()).items() if key != "rule"})
    )
    assert "older" in changed(cases("a"), GATE).output


def test_an_edited_file_may_hold_failures(changed, project):
    path = project.path / "ab" / "before.json"
    changed(cases("ab"), UPDATE, f"--tscase-baseline={path}")
    path.write_text(path.read_text().replace('"passed"', '"mismatch"'))
    finished = changed(cases("ab"), GATE, f"--tscase-baseline={path}", b="crash")
    assert (finished.status, classes(finished)) == (0, {"a": "improved", "b": "same"})


def test_without_a_baseline_all_is_untracked(changed, file):
    finished = changed(cases("ab"), GATE, a="wrong")
    assert (finished.status, set(classes(finished).values())) == (0, {"untracked"})
    assert f"no baseline at {file}" in finished.output
    assert not file.exists()


def test_a_resumed_run_keeps_its_regressions(changed):
    changed(cases("ab"), UPDATE)
    changed(cases("a"), a="skip")
    assert changed(cases("ab"), GATE, "--tscase-resume").status == 1


@pytest.mark.parametrize(
    ("content", "option", "message"),
    [
        ("{\n<<<<<<< HEAD\n", GATE, "merge conflict"),
        ('{"version": 2}', UPDATE, "baseline version 2"),
        ("[]", UPDATE, "not a tensorspec baseline"),
        ('{"version": 1, "cases": {"f": {"k": {"outcome": "pased"}}}}', GATE, "did you mean 'passed'"),
        (
            '{"version": 1, "cases": {"f": {"k": {"outcome": "passed", "seconds": NaN}}}}',
            GATE,
            "numbers above 0",
        ),
        ('{"version": 1, "cases": {}}', "--tscase-regression-threshold-pct=-1", "from 0 to 100"),
        ('{"version": 1, "cases": {}}', f"--tscase-html=baseline-{host_label()}.json", "names the baseline"),
    ],
)
def test_bad_input_stops_the_run_and_leaves_the_file(changed, file, content, option, message):
    file.write_text(content)
    finished = changed(cases("a"), option)
    assert (finished.status, file.read_text()) == (pytest.ExitCode.USAGE_ERROR, content)
    assert message in finished.output


def test_a_baseline_that_cannot_be_written_fails_the_run(changed):
    finished = changed(cases("a"), UPDATE, "--tscase-baseline=/proc/no such folder/baseline.json")
    assert finished.status != 0
    assert "cannot write" in finished.output


@pytest.mark.parametrize("target", ["paddle", "paddle,mode=compiled", "torch", "jax", "jax,mode=compiled"])
def test_each_framework_can_be_timed(lab, target):
    replies = []
    text = "matmul(Tensor.float32((64, 64)).state(need_grad=True), Tensor.float32((64, 64)))"
    lab.judge(
        text,
        target,
        None,
        inspect=lambda run: replies.append(run.reply("target", Probe.TIMED, shortest=0, attempt=0)),
    )
    assert replies[0].failure is None
    assert replies[0].figures.seconds > 0
    assert set(replies[0].figures.yardsticks) == {"arithmetic", "memory"}

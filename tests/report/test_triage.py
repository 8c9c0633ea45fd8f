"""From a list of failures to bugs: groups, stacks, listed defects, drafts and the differences between logs."""

import json
import tomllib
from functools import partial

import msgspec
import pytest
from support import misbehaving
from typer.testing import CliRunner

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cli import app
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.config.thresholds import parse_rule
from pytest_tensorspec.judge.known import load_differences
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.bugs import Bugs
from pytest_tensorspec.report.defects import resemblance
from pytest_tensorspec.report.identical import Identical
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.records import Basis
from pytest_tensorspec.report.summary import Summary
from pytest_tensorspec.report.text import failure_text

GRAD = ".state(need_grad=True)"
ELU = "nn.elu(Tensor.float64((4,)).values(-1.0), 0.2)"


def recorded(lab, *arguments, **settings):
    return result_record(lab.result(*arguments, **settings), 0, ())


def misbehaved(lab, *arguments, **options):
    return recorded(lab, misbehaving(*arguments, **options), "faulty", "quick")


def grouped(records):
    bugs = Bugs()
    for record in records:
        bugs.add(record)
    return bugs.ordered()


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `tensorspec` in this process, after writing each keyword's records as a log of that name."""
    monkeypatch.chdir(tmp_path)

    def command(*words, **logs):
        for name, records in logs.items():
            lines = [json.dumps({"event": "result", **each.as_json()}) + "\n" for each in records]
            (tmp_path / name).write_text("".join(lines))
        return CliRunner().invoke(app, words, catch_exceptions=False)

    return command


def test_forms_of_an_op_and_crashes_in_one_kernel_are_one_bug_each_and_the_gravest_is_first(lab):
    positive, matrix = f"Tensor.float64((9,)).stats(min=0.1, max=5.0){GRAD}", f"Tensor.float64((6, 5)){GRAD}"
    cases = [
        f"digamma({positive})",
        f"Tensor.digamma({positive})",
        "nn.relu(Tensor.float32((1,)).values(nan))",
    ]
    cases += [f"linalg.{op}_lowrank({matrix}, q=2)" for op in ("svd", "pca")]
    records = [recorded(lab, case) for case in cases]
    assert [(bug.severity, sorted(bug.ops), bug.resembles) for bug in grouped(records)] == [
        ("crash", ["linalg.pca_lowrank", "linalg.svd_lowrank"], "QR's backward pass"),
        ("wrong", ["nn.relu"], "A comparison that drops NaN"),
        ("precision", ["Tensor.digamma", "digamma"], "Trigamma"),
    ]
    assert len(grouped(each.replace(resembles=None) for each in records)) == 3
    report = failure_text(records[-1])
    assert "Native stack (most recent call first):\n  |   phi::QrGradKernel in libphi" in report
    assert "framework_workers" not in report


def test_two_faults_of_one_op_stay_apart_and_numbers_in_a_message_split_none(lab):
    messages = (
        "axis 3 is not in [0, 2) for float32",
        "axis -17 is not in [0, 4) for int8",
        "it needs a mask",
    )
    records = [misbehaved(lab, "raise", path=message) for message in messages]
    records += [misbehaved(lab, how) for how in ("wrong", "segfault", "abort")]
    assert [bug.count for bug in grouped(records)] == [1, 1, 2, 1, 1]


def test_a_crash_in_a_thread_that_cannot_print_its_stack_is_still_a_crash(lab):
    record = misbehaved(lab, "segfault in a thread")
    assert (record.outcome, "SIGSEGV" in record.reason) == ("crash", True)


def test_a_new_fault_in_a_listed_op_resembles_nothing(lab):
    listed = recorded(lab, ELU)
    assert (listed.outcome, listed.resembles.cause) == ("mismatch", "A float32 constant in float64")
    assert recorded(lab, ELU, "torch", "paddle").resembles == listed.resembles
    for other in ({"severity": Severity.WRONG}, {"symptom": "out: NaN or inf"}, {"dtypes": ("float16",)}):
        assert resemblance(listed.replace(**other), ["paddle"]) is None
    assert resemblance(listed, ["jax"]) is None
    record = recorded(lab, "nn.relu(Tensor.float32((4,)))", rules=(parse_rule("rel > 1"),))
    assert (record.outcome, record.resembles) == ("mismatch", None)


def test_what_fails_alike_on_two_builds_is_set_apart(lab):
    summary = Summary()
    for how in ("rejected by all", "raise"):
        summary.add(misbehaved(lab, how))
    lines = list(summary.lines(every_op=False))
    assert [line.split(":")[0].split()[-1] for line in lines[-4:]] == ["cause", "error", "them", "invalid"]


def test_a_draft_excuses_its_own_failure_and_no_other(lab, command, tmp_path, monkeypatch):
    raised = misbehaved(lab, "raise", path='a "quoted"\\ \x7f\n\U0001f600')
    crashed = misbehaved(lab, "abort").replace(id=misbehaved(lab, "wrong").id)
    log = [recorded(lab, ELU), raised, crashed, recorded(lab, "abs("), misbehaved(lab, "fine")]
    assert "no entry can excuse 1 failure(s)" in command("known", "log", "-o", "known.toml", log=log).output
    entries = tomllib.loads((tmp_path / "known.toml").read_text())["difference"]
    assert [(each["explained"], each["reason"][:17]) for each in entries] == [
        (False, "Not yet explained")
    ] * 3
    differences = load_differences(tmp_path / "known.toml", lab.runner.catalog)
    monkeypatch.setitem(lab.runner.known._by_case_file, None, differences)
    summary, excused = Summary(), recorded(lab, ELU)
    summary.add(excused)
    assert (excused.outcome, "not yet explained" in summary.standing.warnings[0]) == ("known", True)
    assert recorded(lab, ELU.replace("4,", "5,")).outcome == "mismatch"
    assert misbehaved(lab, "wrong").outcome == "mismatch"
    with pytest.raises(TensorspecError, match="would be lost"):
        command("known", "log", "-o", "known.toml")


def test_diff_tells_a_fix_from_a_failure_that_is_only_out_of_sight(lab, command, tmp_path):
    fine, wrong = (misbehaved(lab, how) for how in ("fine", "wrong"))
    skipped = misbehaved(lab, "no kernel", path=tmp_path / "mark")
    moved = fine.replace(tensors=tuple(msgspec.structs.replace(each, max_abs=1e-7) for each in fine.tensors))
    excused = wrong.replace(outcome=Outcome.KNOWN, failed_as=Outcome.MISMATCH)
    alone = recorded(lab, misbehaving("wrong"), "faulty", None).replace(reference="quick")
    raised, forward_only = misbehaved(lab, "raise"), fine.replace(basis=Basis(2, no_grad=True))
    ways = {
        "fixed": [(wrong, fine), (excused, fine)],
        "broken": [(fine, wrong), (fine, excused), (fine, skipped)],
        "still_failing": [(wrong, excused)],
        "new_failures": [(skipped, wrong), (None, wrong)],
        "new_passes": [(skipped, fine)],
        "no_longer_judged": [(wrong, skipped), (wrong, alone), (raised, forward_only)],
        "changed": [(fine, moved)],
        "failures_not_run": [(wrong, None)],
        "same": [(fine, fine), (fine, None), (skipped, skipped)],
    }
    pairs = {f"{way}-{at}": pair for way, each in ways.items() for at, pair in enumerate(each)}
    old = [pair[0].replace(id=name, target="release") for name, pair in pairs.items() if pair[0]]
    new = [pair[1].replace(id=name) for name, pair in pairs.items() if pair[1]]
    finished = command("diff", "old", "new", "--json", old=old, new=[wrong.replace(id="fixed-0"), *new])
    expected = {way: [name for name in pairs if name.startswith(way)] for way in ways if way != "same"}
    assert (finished.exit_code, json.loads(finished.output)) == (1, expected | {"warnings": []})
    assert "2 fixed, 3 broken, 1 still failing" in command("diff", "old", "new").output
    diff = partial(command, "diff", "old", "new", old=[wrong])
    finished = diff(new=[wrong.replace(seed=1)])
    assert (finished.exit_code, "another seed" in finished.output) == (0, True)
    for records, message in (([], "no result in new"), ([fine], "no case in common")):
        with pytest.raises(TensorspecError, match=message):
            diff(new=records)


def test_the_share_of_identical_results_is_counted_by_op(lab):
    identical = Identical()
    for case in (ELU, ELU.replace("-1.0", "1.0"), f"abs(Tensor.float32((4,)){GRAD})", "rand([4000])"):
        identical.add(recorded(lab, case).replace(basis=Basis(2)))
    assert [row[:5] for row in identical.rows()] == [
        ("nn.elu", "paddle", "1 of 2 (50%)", "1 of 2 (50%)", "-"),
        ("abs", "paddle", "1 of 1 (100%)", "1 of 1 (100%)", "1 of 1 (100%)"),
    ]

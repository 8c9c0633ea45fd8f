"""Each confirmed defect is flagged, is blamed on no other framework, and has its right value."""

import os
import subprocess

import numpy as np
import pytest
from support import FRAMEWORKS, ROOT
from support.defects import BY_THE_ORACLE, CHECKED, COMPILED, DEFECTS, check_of, generated, witness

from framework_workers.datagen import cotangent
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.scripts.writer import write_script

_OPS = (
    "nn.log_softmax prod sqrt nn.relu logaddexp nn.silu pow nn.selu bmm nn.avg_pool2d remainder linalg.qr i0"
)
ARBITRATED = tuple(f"{op}(" for op in _OPS.split())
"""One or more of each kind of failure. JAX as the arbiter of them all would take minutes."""


def _has_an_arbiter(defect):
    return not defect.get("shared") and witness(defect) != "exact"


def each_of(defects):
    return pytest.mark.parametrize(
        "defect", defects, ids=lambda each: f"{each['framework']}-{each['case'].partition('(')[0]}"
    )


@each_of(DEFECTS)
@pytest.mark.slow(after=30)
def test_it_is_flagged_with_either_side_as_the_reference(lab, defect):
    wrong, right = defect["framework"], witness(defect)
    as_reference = defect.get("as_reference", defect["outcome"])
    orders = [((wrong, right), defect["outcome"]), ((right, wrong), as_reference)]
    for sides, outcome in orders[: 1 if right == "exact" else 2]:  # The oracle is no target.
        verdict = lab.judge(defect["case"], *sides)
        assert verdict.outcome == outcome, verdict.reason
        assert verdict.culprit in (wrong, None), verdict.evidence


@each_of([each for each in DEFECTS if each["case"].startswith(ARBITRATED) and _has_an_arbiter(each)])
def test_the_arbiter_names_the_culprit(lab, defect):
    wrong, right = defect["framework"], witness(defect)
    (arbiter,) = set(FRAMEWORKS) - {wrong, right}
    for sides in ((wrong, right), (right, wrong)):
        assert lab.judge(defect["case"], *sides, arbiter).culprit == wrong


@each_of([each for each in BY_THE_ORACLE if each["framework"] == "torch"])
def test_the_oracle_blames_it(lab, defect):
    assert lab.judge(defect["case"], "torch", "exact").culprit == "torch"


@each_of([each for each in DEFECTS if "right" in each])
def test_its_right_value(lab, defect):
    results = lab.values(defect["case"], witness(defect))
    found, expected = results[defect["tensor"]], np.array(defect["right"])
    name = "out" if "out" in results else "out.0"
    if defect["tensor"].startswith("grad.") and found.dtype.kind in "fc" and expected.any():
        expected = (
            expected
            * cotangent(FLOAT64, results[name].shape, f"0/{read_entry(defect['case']).id}/{name}").ravel()
        )
    if found.dtype.kind in "iub":
        assert found.ravel().tolist() == defect["right"]
    else:
        dtypes = {*lab.result(defect["case"], witness(defect), None).dtypes, found.dtype.name}
        rtol = (
            2e-2 if dtypes & {"float16", "bfloat16"} else 1e-5 if dtypes & {"float32", "complex64"} else 1e-12
        )
        np.testing.assert_allclose(found.ravel(), expected, rtol=rtol, atol=1e-37)


@each_of([each for each in DEFECTS if "right" in each and witness(each) != "exact"])
@pytest.mark.slow(after=10)
def test_the_oracle_gives_its_right_value_or_does_not_have_the_case(lab, defect):
    verdict = lab.judge(defect["case"], "exact", None)
    if verdict.outcome == "unsupported" or defect["tensor"].startswith("input."):
        pytest.skip(verdict.reason)
    test_its_right_value(lab, defect | {"witness": "exact"})


@each_of([each for each in COMPILED if "right" in each])
def test_eager_mode_gives_the_right_value(lab, defect):
    found = lab.values(defect["case"], defect["framework"])[defect["tensor"]]
    assert found.ravel().tolist() == defect["right"]


@each_of(COMPILED)
@pytest.mark.slow
def test_its_script_fails_only_when_it_compiles(lab, defect, tmp_path):
    result = lab.result(defect["case"], "torch,mode=compiled", "torch")
    assert (result.verdict.outcome, result.verdict.culprit) == (defect["outcome"], "target")
    write_script(lab.runner, result, tmp_path / "bug.py")
    for disabled, status in (("0", 1), ("1", 0)):
        done = subprocess.run(
            [lab.python("torch"), "-I", tmp_path / "bug.py"],
            env=os.environ | {"TORCHDYNAMO_DISABLE": disabled},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr


@each_of(CHECKED)
def test_its_check_fails_where_the_plain_call_runs(lab, defect):
    case, framework = defect["case"], defect["framework"]
    assert lab.judge(case, framework, None).passed
    record = result_record(lab.result(case, framework, None, checks=parse_checks([check_of(defect)])), 0, ())
    assert (record.outcome, record.culprit_side) == (defect["outcome"], "target")
    assert record.outcome == "crash" or record.checks[defect["check"]] == "failed"


def test_the_manual_and_the_case_files_list_them():
    for path, text in generated().items():
        assert path.read_text() == text, "run: python tests/support/defects.py"


@pytest.mark.slow
def test_their_known_differences_explain_them_all(run):
    finished = run(f"--tscase={ROOT / 'cases' / 'defects'}", "--tscase-check=all")
    assert (finished.status, finished.outcomes) == (0, ["known"] * len(DEFECTS + CHECKED + COMPILED))
    assert "stale" not in finished.output


def test_an_entry_for_a_check_counts_only_in_a_run_with_that_check(run):
    cases = [each for each in CHECKED if each["framework"] == "torch"]
    finished = run(f"--tscase={ROOT / 'cases' / 'defects' / 'torch_checked.txt'}", "--tscase-check=vmap")
    assert finished.outcomes == ["known" if each["check"] == "vmap" else "passed" for each in cases]
    assert not [each for each in cases if each["what"] in finished.output and each["check"] != "vmap"]

import subprocess

import pytest
from hypothesis import find, given, settings
from support import FRAMEWORKS, tensorspec

from framework_workers.spec import Tensor, TensorspecError
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.explore.explorer import explore
from pytest_tensorspec.report.recording import finding_record
from pytest_tensorspec.report.scripts.writer import write_script
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.strategies import arrays, variants

X = "Tensor.float32((4, 5))"
GRAD = ".state(need_grad=True)"


def explored(lab, text, count, target="paddle", reference="torch"):
    lab.configure()
    return explore(
        lab.runner, Job(read_entry(text), Sides(*map(lab.settings.target, (target, reference)))), count
    )


@pytest.mark.slow
def test_findings_are_shrunk_grouped_and_the_same_under_xdist(run):
    lines = [f"sqrt({X})", "sqrt(Tensor.float32((7,)))", f"remainder({X}, {X})", f"neg({X})"]
    finished = run("--tscase-explore=60", lines=lines)
    assert finished.outcomes == ["mismatch", "mismatch", "crash", "passed"]
    assert finished.records[0]["shrunk"] == "sqrt(Tensor.float32((8,)).values(inf))"
    assert finished.records[0]["case"] == lines[0]
    assert "shrunk: sqrt(Tensor.float32((8,)).values(inf))" in finished.output
    assert finished.output.count("sqrt [paddle]  output: NaN or inf from paddle") == 1
    assert [record["explored"]["variants"] for record in finished.records] == [60] * 4
    assert "shrunk" not in finished.records[3]

    def gist(records):
        return sorted((r["line"], [each["shrunk"] for each in r.get("findings", ())]) for r in records)

    assert gist(run("--tscase-explore=60", "-n2", lines=lines).records) == gist(finished.records)
    findings = [each for record in finished.records for each in record.get("findings", ())]
    expected = {each["shrunk"]: each["outcome"] for each in findings}
    assert {record["case"]: record["outcome"] for record in run(lines=list(expected)).records} == expected


def test_a_known_difference_covers_variants(run, project):
    (project.path / "known_differences.toml").write_text(
        '[[difference]]\nop = "sqrt"\nreason = "inf gives nan"'
    )
    finished = run("--tscase-explore=30", lines=[f"sqrt({X})"])
    assert (finished.status, finished.records[0]["explored"]["outcomes"]["known"] > 0) == (0, True)
    assert "stale" not in finished.output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"prod({X})", "gradient: NaN or inf from paddle"),
        (f"pow({X}, {X})", "output: int values"),
        (f"nn.selu({X})", "output: last digits"),
        ("bmm(Tensor.float32((2, 3, 4)), Tensor.float32((2, 4, 5)))", "output: values, for an empty input"),
        ("nn.avg_pool2d(Tensor.float32((2, 3, 8, 8)), 2)", "output: structure"),
    ],
)
def test_a_mild_case_leads_to_a_defect(lab, text, cause):
    found = {
        finding_record(each, 0, ()).cause: each.result.job.entry.case
        for each in explored(lab, text, 200).findings
    }
    assert max(spec.size for spec in found[cause].tensors) <= 16


def test_a_framework_against_itself_has_no_findings(lab):
    found = explored(
        lab, "floor_divide(Tensor.int32((6,)), Tensor.int32((6,)).stats(nonzero=True))", 100, "torch"
    )
    assert (found.findings, found.outcomes["passed"] > 60) == ((), True)


@pytest.mark.slow
def test_shrink_prints_a_case_that_fails(lab, tmp_path):
    done = tensorspec(
        "shrink", "--case", "nn.log_softmax(Tensor.float32((200, 300)).stats(min=-90.0, max=90.0))"
    )
    assert lab.judge(done.stdout.strip()).outcome == "mismatch"
    (spec,) = read_entry(done.stdout.strip()).case.tensors
    assert (spec.size <= 4, spec.elements is not None) == (True, True)
    done = tensorspec("shrink", "--case", f"abs({X})")
    assert (done.returncode, done.stdout, "it does not fail" in done.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("text", "sides", "shown"),
    [
        ("nn.log_softmax(Tensor.float32((2,)).values([0.0, 70.0]))", "paddle torch", "-64."),
        (f"prod(Tensor.float32((2,)).values([2.0, 0.0]){GRAD})", "paddle torch", "nan"),
        (f"linalg.eigh(Tensor.float64((2, 2, 2)).stats(symmetric=True){GRAD})", "paddle torch", "expected:"),
        (
            "remainder(Tensor.int32((1,)).values(-2147483648), Tensor.int32((1,)).values(-1))",
            "paddle torch",
            "3.3.1",
        ),
        (
            "remainder(Tensor.float32((16,)).values(1e36), Tensor.float32((16,)).values(0.001))",
            "torch paddle",
            "nan",
        ),
        (f"i0(Tensor.float32((1,)).values(0.0){GRAD})", "jax torch", "expected:"),
    ],
)
def test_a_script_shows_the_failure_with_only_its_framework(lab, tmp_path, text, sides, shown):
    wrong, right = sides.split()
    write_script(lab.runner, lab.result(text, wrong, right), tmp_path / "bug.py")
    done = subprocess.run([lab.python(wrong), "-I", "bug.py"], cwd=tmp_path, capture_output=True, text=True)
    assert shown in done.stdout
    assert done.returncode < 0 or "AssertionError" in done.stderr, done.stderr
    imports = [line for line in (tmp_path / "bug.py").read_text().splitlines() if "import " in line]
    assert not [
        line for line in imports for name in {*FRAMEWORKS, "framework_workers"} - {wrong} if name in line
    ]


def test_text_from_a_case_stays_text_in_a_script(lab, tmp_path):
    name = "coding: utf-7 +AAo-open('ran', 'w')#\nopen('ran', 'w')"
    result = lab.result(f"nn.relu(Tensor.float32((1,)).values(nan), name={name!r})")
    write_script(lab.runner, result, tmp_path / "bug.py")
    done = subprocess.run([lab.python("paddle"), "bug.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ("AssertionError" in done.stderr, (tmp_path / "ran").exists()) == (True, False)


def test_a_script_passes_once_the_framework_is_right(lab, tmp_path):
    """The planted fault lies in our backend, so real Paddle stands for the mended build."""
    result = lab.result(f"matmul({X}{GRAD}, Tensor.float32((5, 2)))", "planted_gradients")
    assert result.verdict.outcome == "mismatch"
    write_script(lab.runner, result, tmp_path / "bug.py")
    subprocess.run([lab.python("paddle"), "bug.py"], cwd=tmp_path, check=True)


@settings(max_examples=200)
@given(variants("remainder(Tensor.int32((3,)).stats(low=-5), Tensor.int32((3,)).stats(nonzero=True))"))
def test_variants_keep_the_stats_and_avoid_what_is_undefined(text):
    x, y = read_entry(text).case.tensors
    assert all(each >= -5 for each in x.elements or ())
    assert 0 not in (y.elements or ())


@settings(max_examples=300)
@given(
    variants(
        'paddle.nn.functional.ctc_loss(Tensor([6, 2, 4],"float32"), Tensor([2, 3],"int32"), '
        'Tensor([2],"int64"), Tensor([2],"int64"), )'
    )
)
def test_labels_stay_within_the_classes_whatever_the_shapes(text):
    logits, labels, *_ = read_entry(text).case.tensors
    assert logits.ndim != 3 or all(0 <= each < logits.shape[-1] for each in labels.elements or ())


def test_the_strategies_reach_special_values():
    assert find(
        arrays(Tensor.int32((4,))), lambda x: x.min() == -(2**31), settings=settings(max_examples=2000)
    ).shape == (4,)
    assert "nan" in find(variants(f"abs({X})"), lambda text: "nan" in text)
    with pytest.raises(TensorspecError, match="did you mean"):
        variants(f"abss({X})")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('undefined = [{ when = "zero" }]', "and a reason"),
        ('undefined = [{ when = "zeros", reason = "r" }]', "did you mean 'zero'"),
        ('undefined = [{ when = "zero", of = "z", reason = "r" }]', "not among its params"),
        ("choices.x = 3", "must be a list"),
    ],
)
def test_a_bad_rule_is_an_error(tmp_path, line, message):
    (tmp_path / "ops.toml").write_text(f'[mine]\nparams = "x"\n{line}')
    with pytest.raises(ConfigError, match=message):
        Catalog([tmp_path / "ops.toml"])


@pytest.mark.parametrize("option", ["--tscase-explore=-1", "--tscase-scripts=found"])
def test_bad_options(run, option):
    finished = run(option, lines=[f"abs({X})"])
    assert (finished.status, "--tscase-explore" in finished.output) == (pytest.ExitCode.USAGE_ERROR, True)

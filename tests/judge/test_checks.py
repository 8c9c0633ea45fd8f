"""`--tscase-check`: real defects, planted ones, and wrong kernels that try each rule which excuses."""

import json

import pytest
from support import QUICK, misbehaving, tensorspec

from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.report.recording import result_record

VECTOR = "Tensor.float32((40,)).stats(min=-1.0, max=1.0).state(need_grad=True)"
MATRIX = "Tensor.float32((3, 4))"


def written(*values, shape=None):
    return (
        f"Tensor.float64({shape or (len(values),)}).values({list(map(float, values))}).state(need_grad=True)"
    )


def planted(how, x=VECTOR):
    return f"inconsistent({x}, {how!r})"


def checked(lab, text, checks, target="torch"):
    return result_record(lab.result(text, target, None, checks=parse_checks([checks])), 0, ())


def with_status(record, status):
    return [name for name, each in record.checks.items() if each == status]


@pytest.mark.parametrize(
    ("target", "text", "checks", "failed"),
    [
        (
            "torch",
            f"torch.cholesky_inverse({written(3, 0, -1, 2, shape=(2, 2))})",
            "slope,forward",
            ["forward"],
        ),
        (
            "torch",
            f"torch.linalg.det({written(5, 1, 2, 3, shape=(2, 2))})",
            "all",
            ["second (forward over forward)"],
        ),
        (
            "torch",
            f"torch.linalg.det({written(5, 1, 2, 3, shape=(2, 2))} * 2)",
            "all",
            ["second (forward over forward)"],
        ),
        (
            "jax",
            f"jax.scipy.special.betaln({written(3)}, Tensor.float64((1,)).values(3.0))",
            "second",
            [
                "second (reverse over reverse)",
                "second (forward over reverse)",
                "second (forward over forward)",
            ],
        ),
        (
            "paddle",
            "exp(Tensor.complex128((3,)).state(need_grad=True))",
            "all",
            ["second (reverse over reverse)"],
        ),
        ("paddle", f"Tensor.item({MATRIX}, 1)", "all", ["layout"]),
        (
            "torch",
            f"t = {written(1)}; torch.cumprod(torch.cat((t - 1, 2 * t + 1, t + 3)), 0)",
            "second",
            ["second (forward over forward)"],
        ),
        ("jax", f"jax.scipy.special.i0(2 * {written(0.5)} - 1)", "slope", ["slope"]),
    ],
)
def test_a_real_defect_is_flagged_without_a_reference(lab, target, text, checks, failed):
    record = checked(lab, text, checks, target)
    assert (record.outcome, record.cause_kind, record.culprit_side) == ("mismatch", "check_failed", "target")
    assert with_status(record, "failed") == failed


@pytest.mark.parametrize(
    ("text", "check", "words"),
    [
        (planted("one element of the gradient"), "slope", "slope.x: reverse mode gives"),
        (planted("tangent"), "forward", "forward.x: forward mode gives"),
        (planted("gradient beside a right tangent"), "forward", "forward.x: reverse mode gives"),
        (planted("half of the second derivative"), "second", "second.x: reverse over reverse mode gives"),
        (planted("no second derivative, and a wrong first"), "all", "slope.x"),
        (planted("beside a kink", written(0, 0, 1, -1, 2, 0)), "slope", "slope.x"),
        (planted("beside a NaN", written(-1, 0, 1, 3, 2)), "slope", "slope.x"),
        (planted("beside a tie", written(1, 1, 1, 1, 2, 3, shape=(2, 3))), "slope", "slope.x"),
        (planted("at zero", written(1, 2, 0, 3, 4)), "slope", "slope.x"),
        (planted("NaN at zero", written(1, 2, 0, 3, 4)), "slope", "derivative nan"),
        (planted("in float32 inside"), "slope", "slope.x"),
        (planted("off the diagonal", written(2, 1, 1, 3, shape=(2, 2))), "slope", "slope.x"),
        (f"torch.relu({planted('one element of the gradient')} + 2)", "slope", "slope."),
        (
            f"x = {VECTOR}; (Tensor.float32((2,)) * 2, {planted('one element of the gradient', 'x')})",
            "slope",
            "slope.",
        ),
        (planted("ignores strides", MATRIX), "layout", "axes reversed in memory, an element is"),
        (planted("ignores the cotangent's strides"), "layout", "layout.grad.x: with cotangents"),
        (planted("refuses one layout and misreads another", MATRIX), "layout", "padded rows"),
        (planted("trips over strides", MATRIX), "layout", "index 9 is out of bounds"),
        (planted("writes between rows", "Tensor.float32((4,))"), "layout", "between or around"),
        (planted("garbage on strides", MATRIX), "layout", "layout.out"),
        (
            planted("trusts the stride of one row", "Tensor.float32((1, 8)).state(strides=(0, 1))"),
            "layout",
            "contiguous",
        ),
        (planted("trusts the stride of one row", "Tensor.float32((1, 8))"), "layout", "layout.out"),
        (planted("mixes its batch", MATRIX), "vmap", "under vmap over a first axis"),
        (planted("mixes its batch", "Tensor.float32((2,)).values([1.0, 2.0])"), "vmap", "vmap.out"),
        (f"torch.cumsum({planted('ignores strides', MATRIX)}, 0) + 1", "layout", "layout.out"),
    ],
)
def test_a_planted_fault_fails_its_check(lab, text, check, words):
    record = checked(lab, text, check)
    assert (record.outcome, record.cause_kind) == ("mismatch", "check_failed")
    assert words in record.reason


@pytest.mark.parametrize(
    "text",
    [
        f"torch.relu({written(0, 0, 1, -1, 2)})",
        f"torch.sqrt({written(0, 1, 2, 3, 4)})",
        f"(torch.ops.aten.native_layer_norm({written(1, 2, 4, shape=(1, 3))}, [3], None, None, 1e-5)[1:], torch.sin({VECTOR}))",
        f"torch.sgn({VECTOR})",
        f"torch.log({written(-1, 0, 1, 1e-9, 2)})",
        f"torch.median({written(1, 1, 1, 1, 2, 3, shape=(2, 3))}, 1)",
        f"torch.sin({written(1e9, 3e7, 1)})",
        f"torch.floor({written(1, 1.5, 2.0000001)})",
        f"F.gelu({written(-12, -9, -7)})",
        f"torch.linalg.cholesky({written(4, 1, 2, 3, shape=(2, 2))})",
        f"torch.cholesky_solve(Tensor.float64((2, 1)), {written(2, 0, 1, 3, shape=(2, 2))})",
        "torch.tanh(Tensor.complex64((2, 3)).state(need_grad=True)) * 2",
        "torch.softmax(Tensor.bfloat16((2, 3, 4, 33)).state(need_grad=True), 1)",
        f"x = {written(0, 1, -1)}; torch.relu(x) - torch.relu(-x)",
        f"x = {written(0, 1, -1)}; y = torch.relu(torch.stack((x, -x))); y[0] - y[1]",
        f"x = {written(0, 1, -1)}; x * (x > 0) + x * (x < 0)",
        f"x = {written(0, 1, -1)}; torch.abs(x * x)",
        f"x = {VECTOR}; y = x * x; y[:5] = 0.0; torch.Tensor.mul_(y, 2); torch.sum(y)",
        planted("right in float32 inside"),
        planted("refuses strides", MATRIX),
    ],
)
def test_a_sound_op_passes_where_checking_is_hard(lab, text):
    record = checked(lab, text, "all")
    assert record.outcome == "passed", record.reason
    assert "passed" in record.checks.values()


@pytest.mark.parametrize(
    ("text", "check", "status"),
    [
        (planted("no second derivative"), "forward", "lacking"),
        (planted("no second derivative"), "second", "lacking"),
        (planted("no second derivative"), "vmap", "lacking"),
        (f"torch.abs({written(0)})", "slope", "abstained"),
        (f"x = {VECTOR}; x * torch.detach(x)", "slope", "not applicable"),
        (
            f"F.embedding(Tensor.int64((2,)).values([0, 1]), {written(1, 2, shape=(2, 1))}, 0)",
            "slope",
            "not applicable",
        ),
        (f"F.embedding(Tensor.int64((2,)).values([0, 1]), {written(1, 2, shape=(2, 1))})", "slope", "passed"),
        (f"torch.as_strided({MATRIX}, (2, 2), (1, 2))", "layout", "not applicable"),
        (
            f"torch.ops.aten.exponential({MATRIX})",
            "layout",
            "not applicable",
        ),
    ],
)
def test_what_cannot_be_checked_is_counted_and_is_no_failure(lab, text, check, status):
    record = checked(lab, text, check)
    assert (record.outcome, set(record.checks.values())) == ("passed", {status})


def test_the_integer_product_of_a_row_with_stride_0_is_flagged_where_the_cpu_has_the_defect(lab):
    row = "Tensor.int8((1, 8)).values([8, 7, 6, 5, 4, 3, 2, 1]).state(strides=(0, 1))"
    text = f"torch.ops.aten._int_mm({row}, Tensor.int8((8, 4)).values(2))"
    if (lab.values(text, "torch")["out"] == 72).all():
        pytest.skip("on this CPU torch does not take the path that is wrong")
    assert with_status(checked(lab, text, "layout"), "failed") == ["layout"]


def test_a_crash_in_a_check_is_a_crash(lab):
    record = checked(lab, planted("crashes on strides", MATRIX), "layout")
    assert (record.outcome, record.culprit_side) == ("crash", "target")
    assert any("in the check layout" in note for note in record.notes)


def test_a_second_derivative_that_raises_leaves_paddle_its_gradients(lab):
    text = "matmul(x=Tensor.float64((5,)).state(need_grad=True), y=Tensor.float64((2, 5, 3)).state(need_grad=True))"
    raising = checked(lab, text, "second", "paddle")
    assert raising.checks["second (reverse over reverse)"] == "lacking"
    assert checked(lab, f"sin({VECTOR})", "slope", "paddle").checks == {"slope": "passed"}


def test_an_unknown_check_is_refused():
    with pytest.raises(ConfigError, match="slope"):
        parse_checks(["layout,slop"])


def test_a_backend_without_the_modes_is_counted_in_every_report(run, project):
    options = (*QUICK, "--tscase-html=page.html", "--junitxml=junit.xml")
    finished = run(*options, "--tscase-check=vmap,layout", lines=[misbehaving("not at all")])
    assert finished.status == 0
    assert finished.records[0]["checks"] == {"layout": "lacking", "vmap": "lacking"}
    markdown = tensorspec("report", project.path / "log.jsonl").stdout
    for report in (finished.output, (project.path / "page.html").read_text(), markdown):
        assert "check vmap: 1 lacking" in report
    assert "vmap lacking" in (project.path / "junit.xml").read_text()
    resumed = run("--tscase=cases.txt", *QUICK, "--tscase-resume", "--tscase-check=vmap")
    assert "another --tscase-check" in resumed.output


def test_run_takes_checks_and_repeats_them(project):
    case = planted("ignores strides", MATRIX)
    finished = tensorspec(
        "run", "--backend=torch", "--check=layout", "--json", "--case", case, cwd=project.path
    )
    assert finished.returncode == 1
    assert "--check=layout" in json.loads(finished.stdout)["rerun"]

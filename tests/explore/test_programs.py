"""Exploring, shrinking and scripts, for programs, layouts and compiled modes."""

import subprocess
from random import Random

import numpy as np
import pytest

from framework_workers.spec import Tensor
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.explore.explorer import explore
from pytest_tensorspec.explore.layouts import with_shape
from pytest_tensorspec.explore.space import Space, values_of
from pytest_tensorspec.explore.variants import draw_variant
from pytest_tensorspec.report.scripts.writer import write_script
from pytest_tensorspec.runtime.jobs import Job


def variants_of(text, count=400):
    """Each is parsed again, which refuses strides that do not fit their shape."""
    space, rng = Space(parse_case(text), Catalog()), Random(0)
    points = filter(None, (draw_variant(space, rng) for _ in range(count)))
    return [parse_case(render_case(space.build(point))) for point in points]


def shrunk(lab, text, target="paddle", reference="torch"):
    lab.configure()
    sides = Sides(*map(lab.settings.target, (target, reference)))
    (finding,) = explore(lab.runner, Job(read_entry(text), sides), 0).findings
    return finding.result


def script_run(lab, result, framework, folder):
    write_script(lab.runner, result, folder / "bug.py")
    return subprocess.run([lab.python(framework), "-I", "bug.py"], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("strides", "shape", "expected"),
    [((1, 4), (2, 3), (1, 2)), ((8, 1), (2, 9), (12, 1)), ((0, 1), (7, 2), (0, 1)), ((1, 4), (20,), None)],
)
def test_a_layout_keeps_its_kind_in_another_shape(strides, shape, expected):
    assert with_shape(Tensor.float32((4, 5)).state(strides=strides), shape).strides == expected


def test_variants_try_the_layouts_of_real_models():
    specs = [case.tensors[0] for case in variants_of("abs(Tensor.float32((2, 3, 4, 5)))", 1000)]
    strides = {spec.strides for spec in specs if spec.shape == (2, 3, 4, 5)}
    assert {(60, 20, 1, 4), (60, 1, 15, 3), (72, 24, 6, 1)} <= strides
    assert any(0 in each for each in strides if each)


@pytest.mark.parametrize(
    "text", ["Tensor.abs_(Tensor.float32((4, 5)))", "x = Tensor.float32((4, 5)); x[0] = 1.0; x * 2"]
)
def test_no_variant_writes_into_an_expanded_tensor(text):
    layouts = [spec.layout for case in variants_of(text) for spec in case.tensors if spec.layout]
    assert layouts
    assert not any(layout.may_overlap for layout in layouts)


def test_variants_of_a_program_keep_its_steps_dtypes_and_whole_numbers():
    text = "x = Tensor.float32((4, 5)).stats(whole=True).state(strides=(1, 4)); torch.sum(x * x)"
    cases = variants_of(text)
    assert {(case.program, case.tensors[0].dtype.name) for case in cases} == {
        (parse_case(text).program, "float32")
    }
    assert len({case.tensors[0].shape for case in cases}) > 5
    assert all(
        np.array_equal(values, np.rint(values)) for values in (values_of(case.tensors[0]) for case in cases)
    )


def test_a_program_shrinks_to_the_one_call_that_is_wrong(lab):
    text = (
        "x = Tensor.float32((6, 9)).stats(min=-4.0, max=4.0).state(strides=(1, 6)); y = flip(x * 30, [0]); "
        "z = nn.log_softmax(y); (tanh(x), z + 1)"
    )
    case = shrunk(lab, text).job.entry.case
    assert (case.op, case.program, case.tensors[0].size, case.tensors[0].layout) == (
        "nn.log_softmax",
        None,
        2,
        None,
    )


def test_a_program_keeps_only_the_steps_that_its_failure_needs(lab):
    """In a static program, Paddle's in-place ops leave their operand as it is."""
    text = "x = Tensor.int32((5, 3)).stats(low=1, high=9); y = flip(x, [0]) * 2; z = x + 1; Tensor.add_(y, z); (z, y - x)"
    case = shrunk(lab, text, "paddle,mode=compiled", "paddle").job.entry.case
    assert [call.op for call in case.program.calls] == ["Tensor.add_"]
    assert [spec.size for spec in case.tensors] == [1] * len(case.tensors)


def test_a_script_runs_a_programs_steps_on_its_layouts(lab, tmp_path):
    text = (
        "x = Tensor.float32((2, 2)).values([0.0, 7.0, 1.0, 2.0]).state(strides=(1, 3), offset=1); "
        "x[1] = 3.0; x = -x[:, :2] * -10; nn.log_softmax(x)"
    )
    done = script_run(lab, lab.result(text), "paddle", tmp_path)
    assert ("-64." in done.stdout, "AssertionError" in done.stderr) == (True, True), done.stderr
    assert "paddle.as_strided(" in (tmp_path / "bug.py").read_text()


def test_a_script_compiles_and_looks_at_the_input_that_is_wrong(lab, tmp_path):
    """In a static program, Paddle's in-place ops leave their operand as it is."""
    text = "x = Tensor.float32((2,)).values([1.0, 2.0]); y = x * 2; Tensor.add_(x, y); y"
    done = script_run(lab, lab.result(text, "paddle,mode=compiled", "paddle"), "paddle", tmp_path)
    assert "actual:   [1. 2.] \nexpected: [3. 6.]" in done.stdout, done.stderr
    assert "AssertionError" in done.stderr

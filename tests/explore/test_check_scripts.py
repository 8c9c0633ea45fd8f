"""Shrinking and scripts for failed checks, and for a case whose verdict is that of its native call."""

import subprocess

import pytest
from support import tensorspec
from support.defects import CHECKED, check_of

from pytest_tensorspec.config.checks import parse_checks
from pytest_tensorspec.report.scripts.writer import script

VECTOR = "Tensor.float32((40,)).stats(min=-1.0, max=1.0).state(need_grad=True)"
MATRIX = "Tensor.float32((3, 4))"
MENDING = """
import sys, traceback
text = open("bug.py").read()
for each in (text, text.replace(*sys.argv[1:])):
    try:
        exec(each, {})
        print("ENDED: passes")
    except Exception as error:
        print("ENDED:", type(error).__name__)
        traceback.print_exc()
"""


def written(lab, folder, text, check, target="torch"):
    result = lab.result(text, target, None, checks=parse_checks([check]))
    assert result.verdict.outcome.fails
    (folder / "bug.py").write_text(script(lab.runner, result))


def python(lab, framework, folder, *arguments):
    command = [lab.python(framework), "-I", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("x", "wrong", "right", "check", "error"),
    [
        (VECTOR, "half of the second derivative", "cube", "second", "AssertionError"),
        (VECTOR, "ignores the cotangent's strides", "double", "layout", "AssertionError"),
        (VECTOR, "one element of the gradient", "sine", "slope", "AssertionError"),
        (VECTOR, "tangent", "sine", "forward", "AssertionError"),
        (VECTOR, "gradient beside a right tangent", "sine", "forward", "AssertionError"),
        (MATRIX, "ignores strides", "double", "layout", "AssertionError"),
        (MATRIX, "trips over strides", "double", "layout", "RuntimeError"),
        (MATRIX, "mixes its batch", "double", "vmap", "AssertionError"),
        (
            f"torch.Tensor.to({VECTOR}, float16) * 2",
            "one element of the gradient",
            "sine",
            "slope",
            "AssertionError",
        ),
    ],
)
@pytest.mark.slow(after=2)
def test_a_script_fails_until_the_kernel_is_mended(lab, tmp_path, x, wrong, right, check, error):
    written(lab, tmp_path, f"inconsistent({x}, {wrong!r})", check)
    done = python(lab, "torch", tmp_path, "-c", MENDING, f"{wrong!r})", f"{right!r})")
    endings = [line.removeprefix("ENDED: ") for line in done.stdout.splitlines() if "ENDED" in line]
    assert endings == [error, "passes"], done.stderr


@pytest.mark.parametrize(
    "defect",
    [each for each in CHECKED if "batch_norm" not in each["case"]],  # That is about what it does to an input.
    ids=lambda each: f"{each['framework']}-{each['case'].partition('(')[0]}",
)
@pytest.mark.slow
def test_a_real_defect_shows_with_only_its_framework(lab, tmp_path, defect):
    written(lab, tmp_path, defect["case"], check_of(defect), defect["framework"])
    done = python(lab, defect["framework"], tmp_path, "bug.py")
    assert done.returncode < 0 if defect["outcome"] == "crash" else "AssertionError" in done.stderr, (
        done.stderr
    )


@pytest.mark.slow
def test_a_script_crashes_where_a_variation_does(lab, tmp_path):
    written(lab, tmp_path, f"inconsistent({MATRIX}, 'crashes on strides')", "layout")
    assert python(lab, "torch", tmp_path, "bug.py").returncode < 0


@pytest.mark.slow
def test_a_script_makes_the_native_call_that_failed_in_the_place_of_the_case(lab, tmp_path):
    result = lab.result("any(Tensor.uint8((4,)))", "torch,mode=compiled", "torch")
    (tmp_path / "bug.py").write_text(script(lab.runner, result))
    assert "AssertionError" in python(lab, "torch", tmp_path, "bug.py").stderr


def test_shrink_keeps_a_failed_check(project):
    case = "inconsistent(Tensor.float32((6, 7)), 'ignores strides')"
    options = ("--backend=torch", "--reference=none", "--check=layout")
    done = tensorspec("shrink", *options, "--case", case, cwd=project.path)
    assert (done.returncode, "layout.out" in done.stderr, "--check=layout" in done.stderr) == (0, True, True)
    assert "(6, 7)" not in done.stdout

"""Runs the suites that need a framework, each in that framework's own interpreter."""

import re
import shutil
from pathlib import Path

import pytest
from support import FRAMEWORKS, ROOT, pytest_in, strict_json_lines

EXAMPLE = ROOT / "examples" / "rms_norm"


@pytest.mark.slow
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_suite(lab, tmp_path, framework):
    suite = shutil.copy(Path(__file__).parent / "suites" / f"on_{framework}.py", tmp_path)
    done = pytest_in(lab.python(framework), suite, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manual_shows_the_example():
    test = (EXAMPLE / "test_rms_norm.py").read_text()
    assert test in re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "kernels.md").read_text(), re.DOTALL)


def test_each_fault_of_the_example_fails_for_its_own_reason(lab, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "repo")
    done = pytest_in(lab.python("torch"), "--tscase-log=log.jsonl", cwd=folder)
    assert (done.returncode, "1 passed, 6 xfailed" in done.stdout) == (0, True), done.stdout + done.stderr
    assert [each.get("cause") for each in strict_json_lines(folder / "log.jsonl")] == [
        None,
        "output: float values",
        "output: float values",
        "input: side effect",
        "input: side effect",
        "overwrites its earlier result",
        "output: float values",
    ]


@pytest.mark.slow
def test_a_check_has_the_data_and_the_verdict_of_its_case(lab, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "fused_kernel", tmp_path / "repo")
    lines = [line for line in (folder / "cases.txt").read_text().splitlines() if line.startswith("bias_silu")]
    (folder / "kernels" / "test_it.py").write_text(f"""
from bias_silu import fused, reference
from pytest_tensorspec import Tensor

def test_it(tensor_comparator):
    def bias_silu(*args, **kwargs):
        sides = (lambda x, bias, scale=1.0, f=f: f(x, bias, scale) for f in (fused, reference))
        tensor_comparator.check(*sides, *args, kwargs=kwargs, name="bias_silu")
    {"; ".join(lines)}
""")
    pytest_in(lab.python("torch"), "kernels", "--tscase=cases.txt", "--tscase-log=log.jsonl", cwd=folder)
    records = strict_json_lines(folder / "log.jsonl")
    of_checks, of_cases = (
        [(each["case"], each["tensors"]) for each in records if ("test" in each) is is_check]
        for is_check in (True, False)
    )
    assert of_checks == of_cases
    assert len(of_cases) == len(lines) > 0

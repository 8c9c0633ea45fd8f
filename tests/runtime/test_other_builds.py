"""Builds of the frameworks that differ from the pinned ones: a real one, with a switch taken out or a fault put in."""

import json
from pathlib import Path

import numpy
import pytest
from support import FRAMEWORKS, PYPROJECT, Lab, tensorspec, with_path

CASE = "abs(Tensor.float32((4,)).state(need_grad=True))"


def altered(folder, lab, framework, code):
    """The configuration of a target `altered`, whose interpreter runs `code` first."""
    (folder / "site").mkdir()
    (folder / "site" / "sitecustomize.py").write_text(f"import {framework}\n{code}\n")
    return (
        f'{PYPROJECT}[tool.tensorspec.targets.altered]\nframework = "{framework}"\n'
        f"python = {json.dumps(lab.python(framework))}\n"
        f"env = {{ PYTHONPATH = {json.dumps(str(folder / 'site'))} }}\n"
    )


JAX_WITHOUT_OPTIONS = """
jit, update = jax.jit, jax.config.update
def renamed_options(function, compiler_options=None, **options):
    renamed = {name.replace("fusion_emitters", "gone"): value for name, value in (compiler_options or {}).items()}
    return jit(function, compiler_options=renamed, **options)
jax.jit = renamed_options
jax.config.update = lambda name, value: update(name.replace("async_dispatch", "gone"), value)
"""
TORCH_WITHOUT_SWITCHES = """
import types
torch.backends.cuda.matmul = types.SimpleNamespace(fp32_precision="tf32")
"""


@pytest.mark.parametrize(
    ("framework", "code", "settings"),
    [
        ("jax", JAX_WITHOUT_OPTIONS, "compiler_options {'xla_backend_optimization_level': 0}"),
        ("torch", TORCH_WITHOUT_SWITCHES, "tf32 False, reduced_precision_reductions as this build has it"),
        ("torch", "", "tf32 False, reduced_precision_reductions False"),
    ],
    ids=["jax", "torch", "torch as it is"],
)
def test_a_build_that_lacks_an_option_runs_without_it(tmp_path, lab, framework, code, settings):
    (tmp_path / "pyproject.toml").write_text(altered(tmp_path, lab, framework, code))
    finished = tensorspec("doctor", "altered", cwd=tmp_path)
    assert (finished.returncode, settings in finished.stdout) == (0, True), finished.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("framework", "code", "case"),
    [("paddle", "del paddle.sinc", "sinc"), ("torch", "torch.ops.aten.sinc = None", "torch.ops.aten.sinc")],
)
def test_an_api_that_one_build_lacks_is_said_to_be_missing(tmp_path, lab, framework, code, case):
    builds = Lab(tmp_path, altered(tmp_path, lab, framework, code))
    verdict = builds.judge(f"{case}(Tensor.float32((4,)))", framework, "altered")
    builds.close()
    assert (verdict.outcome, verdict.cause) == ("unsupported", "the API is missing from altered")


def test_torchs_shortcuts_are_really_off(lab):
    assert lab.values("precision_switches()", "torch")["out"].tolist() == [False] * 4


@pytest.mark.parametrize(
    ("framework", "function", "workers"),
    [("jax", "jax.device_put", "0"), ("torch", "torch.autograd.grad", "2"), ("paddle", "paddle.grad", "0")],
)
@pytest.mark.slow(after=1)
def test_a_fault_that_would_fail_every_case_stops_the_run_once(
    run, project, lab, framework, function, workers
):
    code = f"{function} = lambda *, tomorrows_signature: None"
    (project.path / "pyproject.toml").write_text(altered(project.path, lab, framework, code))
    lines = [CASE.replace("4", str(length)) for length in range(1, 7)]
    finished = run("--tscase-target=altered", "--tscase-reference=none", "-n", workers, lines=lines)
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, [])
    assert finished.output.count(f"pytest-tensorspec cannot drive {framework}") == 1
    assert "TypeError" in finished.output
    assert "altered raised" not in finished.output


def test_a_broken_op_fails_only_its_own_cases(tmp_path, lab):
    own = Lab(tmp_path, altered(tmp_path, lab, "torch", "torch.abs = None"))
    outcomes = [own.judge(text, "altered", None).outcome for text in (CASE, CASE.replace("abs", "exp"))]
    own.close()
    assert outcomes == ["error", "passed"]


def test_paddle_with_too_new_a_numpy_is_told_so(tmp_path, lab):
    """The plugin's own numpy is such a one."""
    (tmp_path / "newer").mkdir()
    for package in Path(numpy.__file__).parents[1].glob("numpy*"):
        (tmp_path / "newer" / package.name).symlink_to(package)
    text = "reshape(Tensor.float32((6,)), Tensor.int64((1,)).values([6]))"
    finished = tensorspec("run", "--json", "--case", text, env=with_path(tmp_path / "newer"))
    record = json.loads(finished.stdout)
    assert record["cause"] == f"paddle raised: numpy {numpy.__version__} is too new for Paddle 3.3.1"
    assert "install numpy<2.4" in record["reason"]
    assert lab.judge(text).passed


@pytest.mark.parametrize("framework", FRAMEWORKS)
@pytest.mark.parametrize(
    ("message", "outcome"),
    [
        ("CUDA error: out of memory", "unsupported"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "unsupported"),
        ("cuFFT error: CUFFT_ALLOC_FAILED", "unsupported"),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "unsupported"),
        ("(External) CUDA error(2), out of memory.", "unsupported"),
        ("CUDA error: an illegal memory access was encountered", "error"),
        ("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasSgemm`", "error"),
        ("cuFFT error: CUFFT_INTERNAL_ERROR", "error"),
    ],
)
def test_only_a_full_card_is_out_of_memory(lab, framework, message, outcome):
    verdict = lab.judge(f"raises({message!r})", framework, None)
    assert (verdict.outcome, verdict.cause == "out of memory") == (outcome, outcome == "unsupported")

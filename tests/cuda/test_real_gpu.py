"""`pytest -m cuda`. TENSORSPEC_CUDA_PYTHON names the interpreter with torch and JAX, if it is not this one.

Most of these tests also run on the stand-in, so that a mistake in them does not wait for a GPU to show.
"""

import sys

import pytest
from support import ROOT, Lab, strict_json_lines
from support.gpu import GPU_PYPROJECT, why_no_gpu

MATMUL = "matmul(Tensor.{0}((64, 512)).state(need_grad=True), Tensor.{0}((512, 32)).state(need_grad=True))"
ON_DEVICE = {"require_device_compare": True}


@pytest.fixture(scope="module")
def real_gpu(tmp_path_factory):
    if reason := why_no_gpu():
        pytest.skip(reason)
    made = Lab(tmp_path_factory.mktemp("gpu"), GPU_PYPROJECT)
    yield made
    made.close()


@pytest.fixture(
    params=[pytest.param("real_gpu", marks=pytest.mark.cuda), pytest.param("gpus", id="stand-in")]
)
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("target", ["cuda_torch", "cuda_jax"])
def test_against_torch_with_no_copy(gpu, target, dtype):
    verdict = gpu.judge(MATMUL.format(dtype), target, "cuda_torch", **ON_DEVICE)
    assert (verdict.outcome, len(verdict.tensors)) == ("passed", 3), verdict.reason
    assert verdict.route[0] == "zero-copy", verdict.route
    assert "op by op" not in verdict.route[1]


def test_an_interior_pointer(gpu):
    def offsets(run):
        found.extend(export.offset for export in run._exports.values())

    found = []
    assert gpu.judge(
        "unbind(Tensor.float32((3, 128)))", "cuda_torch", "cuda_torch", inspect=offsets, **ON_DEVICE
    ).passed
    assert len(set(found)) == 3


def test_expandable_segments(gpu):
    text = MATMUL.format("float32")
    assert gpu.judge(text, "expandable", "cuda_torch", **ON_DEVICE).route == (
        "zero-copy",
        "expandable compared in place",
    )
    verdict = gpu.judge(text, "expandable", "expandable", **ON_DEVICE)
    assert (verdict.outcome, verdict.route[0]) == ("passed", "device-copy")


def test_a_planted_mismatch(gpu):
    verdict = gpu.judge(
        "spoilt_abs(Tensor.float32((1000,)).stats(min=1.0))",
        "spoilt",
        "cuda_jax",
        **ON_DEVICE,
    )
    (tensor,) = verdict.tensors
    assert (verdict.outcome, tensor.location.count) == ("mismatch", 1000)
    assert tensor.location.a / tensor.location.b == pytest.approx(1.001)


def test_views_at_unaligned_offsets(gpu):
    verdict = gpu.judge("unbind(Tensor.float32((3, 1001)))", "cuda_jax", "cuda_torch", **ON_DEVICE)
    assert (verdict.outcome, verdict.route[0]) == ("passed", "device-copy"), verdict.reason


def test_a_sample_of_the_shipped_suite(gpu, pytester, request):
    count = 200 if request.node.get_closest_marker("cuda") else 12
    (pytester.path / "pyproject.toml").write_text((gpu.settings.root / "pyproject.toml").read_text())
    options = [
        f"--tscase={ROOT}/cases/jax_vs_torch.tscase",
        f"--tscase-sample={count}",
        "--tscase-log=log.jsonl",
    ]
    sides = ["--tscase-target=cuda_jax", "--tscase-reference=cuda_torch"]
    finished = pytester.run(sys.executable, "-m", "pytest", "-q", *options, *sides)
    passed = [each for each in strict_json_lines(pytester.path / "log.jsonl") if each["outcome"] == "passed"]
    assert finished.ret == 0
    assert len(passed) >= 0.9 * count
    assert any(each.get("route") == "small-copy" for each in passed)


@pytest.mark.cuda
def test_a_thousand_cases_do_not_grow_memory(real_gpu):
    def after(count):
        for n in range(count):
            text = f"abs(Tensor.float32((100, {1000 + n % 50})).state(need_grad=True))"
            assert real_gpu.judge(text, "cuda_torch", "cuda_torch", **ON_DEVICE).passed
        return real_gpu.values("own_memory()", "cuda_torch")["out"]

    (allocated, free), (allocated_later, free_later) = after(100), after(1000)
    assert allocated_later == allocated
    assert free - free_later < 64 << 20


@pytest.mark.cuda
@pytest.mark.parametrize("greedy", ["cuda_torch", "cuda_jax"])
def test_a_large_case_leaves_the_card_free(real_gpu, greedy):
    def free():
        return int(real_gpu.values("own_memory()", "spoilt")["out"][1])

    assert real_gpu.judge("filled(1024)", greedy, None).passed
    before = free()
    elements = before // 5 // 4096 * 1024
    assert real_gpu.judge(f"filled({elements})", greedy, None).passed
    assert free() > 0.95 * before

"""`pytest -m cuda`. TENSORSPEC_CUDA_PYTHON names the interpreter with torch and JAX, if it is not this one."""

import pytest
from support import Lab
from support.gpu import GPU_PYPROJECT, why_no_gpu

pytestmark = pytest.mark.cuda
MATMUL = "matmul(Tensor.{0}((64, 512)).state(need_grad=True), Tensor.{0}((512, 32)).state(need_grad=True))"


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    if reason := why_no_gpu():
        pytest.skip(reason)
    made = Lab(tmp_path_factory.mktemp("gpu"), GPU_PYPROJECT)
    yield made
    made.close()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("target", ["cuda_torch", "cuda_jax"])
def test_against_torch_with_no_copy(gpu, target, dtype):
    verdict = gpu.judge(MATMUL.format(dtype), target, "cuda_torch", require_device_compare=True)
    assert (verdict.outcome, len(verdict.tensors)) == ("passed", 3), verdict.reason
    assert verdict.route[0] == "zero-copy", verdict.route


def test_an_interior_pointer(gpu):
    def offsets(bench):
        found.extend(export.offset for export in bench._exports.values())

    found = []
    assert gpu.judge("unbind(Tensor.float32((3, 128)))", "cuda_torch", "cuda_torch", inspect=offsets).passed
    assert len(set(found)) == 3


def test_expandable_segments(gpu):
    text = MATMUL.format("float32")
    assert gpu.judge(text, "expandable", "cuda_torch").route == ("zero-copy", "expandable compared in place")
    verdict = gpu.judge(text, "expandable", "expandable")
    assert (verdict.outcome, verdict.route[0]) == ("passed", "device-copy")


def test_a_planted_mismatch(gpu):
    verdict = gpu.judge(
        "spoilt_abs(Tensor.float32((1000,)).stats(min=1.0))",
        "spoilt",
        "cuda_jax",
        require_device_compare=True,
    )
    (tensor,) = verdict.tensors
    assert (verdict.outcome, tensor.location.count) == ("mismatch", 1000)
    assert tensor.location.a / tensor.location.b == pytest.approx(1.001)


def test_a_thousand_cases_do_not_grow_memory(gpu):
    def after(count):
        for n in range(count):
            assert gpu.judge(
                f"abs(Tensor.float32((100, {1000 + n % 50})).state(need_grad=True))",
                "cuda_torch",
                "cuda_torch",
            ).passed
        return gpu.values("own_memory()", "cuda_torch")["out"]

    (allocated, free), (allocated_later, free_later) = after(100), after(1000)
    assert allocated_later == allocated
    assert free - free_later < 64 << 20

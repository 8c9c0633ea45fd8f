"""The real binding and the real export, open, compare and close, against a stand-in for libcuda."""

import os
import subprocess
import sys

import pytest
from support import tensorspec

from pytest_tensorspec.config.thresholds import parse_rule

pytestmark = pytest.mark.usefixtures("keeps_the_rules")
SOFTMAX = "nn.softmax(Tensor.float32((600, 500)).state(need_grad=True))"
"""Too large to be copied to the host."""
TALL = "Tensor.float64((6, 3)).stats(diagonally_dominant=True)"


@pytest.mark.parametrize(
    ("code", "rule"),
    [
        ("d._plain('cuCtxSynchronize')", "no current context"),
        ("d._call('cuIpcGetMemHandle', None, p + 8)", "exported an interior pointer"),
        ("d.open(d.export(p)[0])", "opened its own handle"),
        (
            "q = c_uint64(); d._call('standInAllocate', byref(q), c_size_t(8), 1); d.export(q.value)",
            "exported memory that cannot be exported",
        ),
        (
            "h = d.export(p)[0]; r, w = os.pipe(); os.fork() or (d.open(h), os.write(w, b'x'), time.sleep(2), os._exit(0)); os.read(r, 1); d.free(p)",
            "freed while another process has it open",
        ),
    ],
)
def test_the_stand_in_enforces_the_drivers_rules(stand_in, code, rule):
    start = "import os, time; from ctypes import *; from framework_workers.transport.cuda_driver import Driver; d = Driver(0); p = d.allocate(64); "
    finished = subprocess.run(
        [sys.executable, "-c", start + code], env=os.environ | stand_in.env, capture_output=True, text=True
    )
    assert ("CudaError" in finished.stderr, stand_in.lines("violations")) == (True, [rule])
    (stand_in.folder / "violations").unlink()


@pytest.mark.parametrize(
    ("target", "reference", "comparer"),
    [
        ("gpu_paddle", "gpu_torch", "gpu_torch"),
        ("gpu_torch", "gpu_jax", "gpu_torch"),
        ("gpu_jax", "gpu_paddle", "gpu_jax"),
        ("gpu_paddle", "gpu_paddle", "gpu_paddle"),
    ],
)
def test_results_are_compared_in_place_by_priority(gpus, stand_in, target, reference, comparer):
    verdict = gpus.judge(SOFTMAX, target, reference)
    reason = f"{comparer} compared in place"
    if comparer == "gpu_paddle":
        reason += ", slowly and op by op, because its backend has no compiler"
    assert (verdict.outcome, verdict.route) == ("passed", ("zero-copy", reason))
    calls = stand_in.lines("calls")
    assert calls.count("cuIpcOpenMemHandle_v2") == calls.count("cuIpcCloseMemHandle") > 0
    assert "cuMemcpyDtoH_v2" not in calls


def test_small_results_cost_one_copy_and_no_handle_unless_that_is_forbidden(gpus, stand_in):
    text = "nn.softmax(Tensor.float32((512, 512)).state(need_grad=True))"
    verdict = gpus.judge(text, "gpu_jax", "gpu_torch")
    assert (verdict.outcome, verdict.route[0]) == ("passed", "small-copy")
    assert set(stand_in.lines("calls")) <= {"cuCtxSynchronize"}
    assert gpus.judge("abs(Tensor.float32((19,)))", "trapped", "gpu_torch").outcome == "mismatch"
    assert gpus.judge(text, "gpu_jax", "gpu_torch", require_device_compare=True).route[0] == "zero-copy"


@pytest.mark.parametrize(
    "text",
    [
        "chunk(Tensor.float32((3, 7)), 3)",
        "unstack(Tensor.bfloat16((3, 1001)))",
        "Tensor.__getitem__(Tensor.int8((5, 3)), 1)",
        "Tensor.__getitem__(Tensor.complex64((300001,)), slice(1, None, None))",
    ],
)
def test_jax_imports_views_at_unaligned_offsets(gpus, text):
    verdict = gpus.judge(text, "pooled_jax", "gpu_torch", require_device_compare=True)
    reason = "a result is a view at an unaligned address; pooled_jax compared a copy"
    assert (verdict.outcome, verdict.route) == ("passed", ("device-copy", reason))


@pytest.mark.slow
def test_ulps_and_differing_bits_are_found_on_the_card(gpus):
    text, rules = "abs(Tensor.float32((19, 53)).stats(min=1.0))", (parse_rule("identical"),)
    verdict = gpus.judge(text, "trapped", "pooled_jax", require_device_compare=True, rules=rules)
    (found,), (on_host,) = verdict.tensors, gpus.judge(text, "trapped", "jax", rules=rules).tensors
    assert (verdict.route[1], found.location) == ("pooled_jax compared in place", on_host.location)
    assert found.metrics.max_ulp == pytest.approx(on_host.metrics.max_ulp) != 0


@pytest.mark.parametrize("columns", [1, 53, 13_799])
@pytest.mark.slow
def test_jax_locates_errors_at_awkward_lengths(gpus, columns):
    text = f"abs(Tensor.float32((19, {columns})).stats(min=1.0))"
    verdict = gpus.judge(text, "trapped", "pooled_jax", require_device_compare=True)
    assert (verdict.outcome, verdict.route[1]) == ("mismatch", "pooled_jax compared in place")
    assert verdict.tensors[0].location == gpus.judge(text, "trapped", "jax").tensors[0].location
    assert verdict.tensors[0].location.count == 19 * columns


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"linalg.lstsq({TALL}, Tensor.float64((6, 2)))", "passed"),
        (f"linalg.lstsq({TALL}, Tensor.float64((6, 2)), driver='gels')", "passed"),
        (f"linalg.lstsq({TALL}, Tensor.float64((6, 2)), driver='gelsd')", "unsupported"),
        ("tensor_split(Tensor.float32((7,)), Tensor.int64((2,)).values([2, 5]))", "passed"),
    ],
)
def test_mappings_keep_to_what_torch_allows_on_cuda(gpus, text, outcome):
    verdict = gpus.judge(text, "gpu_jax", "gpu_torch")
    assert verdict.outcome == outcome, verdict.reason


@pytest.mark.slow
def test_a_compiler_that_fails_is_named_and_the_verdict_stands(gpus):
    verdict = gpus.judge("abs(Tensor.float32((19, 20000)))", "trapped", "no_compiler")
    assert (verdict.outcome, verdict.route[0]) == ("mismatch", "zero-copy")
    assert (
        "no_compiler compared in place, slowly and op by op, because its compiler raised" in verdict.route[1]
    )


def test_a_comparer_that_miscompiles_our_kernel_passes_nothing(gpus):
    verdict = gpus.judge("abs(Tensor.float32((19, 20000)))", "trapped", "blind")
    assert (verdict.outcome, verdict.route[0]) == ("mismatch", "host")
    assert "figures for a known float32 pair are wrong" in verdict.route[1]


def test_a_compiled_target_leaves_comparing_to_the_other_side(gpus):
    assert gpus.judge(SOFTMAX, "gpu_torch", "gpu_jax,mode=compiled", compare_priority=("jax",)).route[1] == (
        "gpu_torch compared in place"
    )


@pytest.mark.parametrize("options", [{}, {"require_device_compare": True}])
@pytest.mark.slow(after=1)
def test_a_sticky_error_in_the_backward_pass_is_labelled_so_and_costs_one_case(gpus, options):
    verdict = gpus.judge(
        "abs(Tensor.float32((29,)).state(need_grad=True))", "trapped", "gpu_torch", **options
    )
    assert (verdict.outcome, verdict.side) == ("error", "target")
    assert verdict.reason.startswith(
        "trapped raised in the backward pass: RuntimeError: CUDA error: an illegal"
    )
    assert gpus.judge(SOFTMAX, "trapped", "gpu_torch").passed


def test_the_priority_can_be_configured(gpus):
    assert (
        gpus.judge(SOFTMAX, "gpu_torch", "gpu_jax", compare_priority=("jax",)).route[1]
        == "gpu_jax compared in place"
    )


def test_memory_that_cannot_be_exported_makes_its_side_the_importer(gpus):
    assert gpus.judge(SOFTMAX, "pooled", "gpu_jax", compare_priority=("jax",)).route == (
        "zero-copy",
        "pooled compared in place",
    )


def test_one_copy_on_the_device_where_neither_side_can_export(gpus, stand_in):
    text = "nn.softmax(Tensor.float32((1024, 512)).state(need_grad=True))"  # Whole chunks, so none is padded.
    gpus.judge(text, "pooled", "pooled")  # The first comparison also measures a known pair.
    (stand_in.folder / "calls").unlink()
    verdict = gpus.judge(text, "pooled", "pooled")
    assert (verdict.outcome, verdict.route[0]) == ("passed", "device-copy")
    assert [call for call in stand_in.lines("calls") if call.startswith("cuMemcpy")] == [
        "cuMemcpyDtoD_v2"
    ] * 2


@pytest.mark.parametrize(
    ("target", "reference", "reason"),
    [
        ("gpu_torch", "torch", "different devices"),
        ("gpu_torch,device=cuda:0", "gpu_torch,device=cuda:1", "different GPUs"),
        ("no_ipc", "gpu_torch", "cuIpcGetMemHandle failed"),
        ("pooled_and_full", "gpu_torch", "CUDA_ERROR_OUT_OF_MEMORY"),
    ],
)
@pytest.mark.slow(after=1)
def test_the_host_is_the_last_resort_and_can_be_forbidden(gpus, target, reference, reason):
    verdict = gpus.judge(SOFTMAX, target, reference)
    assert (verdict.outcome, verdict.route[0], reason in verdict.route[1]) == ("passed", "host", True)
    forbidden = gpus.judge(SOFTMAX, target, reference, require_device_compare=True)
    assert (forbidden.outcome, reason in forbidden.reason) == ("error", True)


@pytest.mark.parametrize(
    "text",
    [
        "sum(Tensor.float32((50000, 8)).stats(min=0.0, max=1.0), axis=0)",
        "nn.log_softmax(Tensor.float32((2,)).values([0.0, 70.0]))",
        "sqrt(Tensor.float32((16,)).values(inf))",
        "abs(Tensor.bfloat16((5, 3)).state(is_contiguous=False))",
        "conj(Tensor.complex64((5,)).state(need_grad=True))",
        "pow(Tensor.int64((1,)).values([3]), Tensor.int64((1,)).values([39]))",
        "abs(Tensor.float32((0, 3)))",
    ],
)
def test_the_verdict_is_the_hosts(gpus, text):
    def gist(verdict):
        return (
            verdict.outcome,
            (verdict.culprit or "").removeprefix("gpu_"),
            [(t.name, t.passed, t.rule, repr(t.location)) for t in verdict.tensors],
        )

    assert gist(gpus.judge(text, "gpu_paddle", "gpu_torch", require_device_compare=True)) == gist(
        gpus.judge(text)
    )


def test_a_mismatch_is_found_without_leaving_the_device(gpus, stand_in):
    verdict = gpus.judge(
        "abs(Tensor.float32((19, 100)))", "trapped", "gpu_torch", require_device_compare=True
    )
    assert (verdict.outcome, verdict.route[0], verdict.tensors[0].location.count) == (
        "mismatch",
        "zero-copy",
        pytest.approx(1900, abs=30),
    )
    # The worst element's row on each side, and single values.
    assert stand_in.lines("calls").count("cuMemcpyDtoH_v2") <= 6


@pytest.mark.parametrize(("rows", "outcome"), [(13, "crash"), (17, "timeout"), (23, "unsupported")])
@pytest.mark.slow(after=1)
def test_an_importer_that_fails_with_a_handle_open_leaks_nothing(gpus, stand_in, rows, outcome):
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").passed
    worker = gpus.runner.pool.worker(gpus.settings.target("trapped"))
    worker.timeout = worker.watch.patience = 10
    verdict = gpus.judge(
        f"abs(Tensor.float32(({rows},)))", "gpu_torch", "trapped", require_device_compare=True
    )
    assert (verdict.outcome, verdict.culprit) == (outcome, None)
    assert (stand_in.live_allocations(), stand_in.open_handles()) == ([], [])
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").route[0] == "zero-copy"


def test_an_exporter_that_dies_with_its_handle_open_leaks_nothing(gpus, stand_in):
    def kill_the_exporter(run):
        assert len(stand_in.open_handles()) == 1
        os.kill(run.workers["target"].info["pid"], 9)

    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped", inspect=kill_the_exporter).passed
    assert (stand_in.live_allocations(), stand_in.open_handles()) == ([], [])
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").passed


@pytest.mark.slow
def test_xdist_workers_spread_over_the_gpus(run, project, stand_in):
    (project.path / "pyproject.toml").write_text(stand_in.pyproject)
    lines = [f"abs(Tensor.float32(({n},)))" for n in range(1, 9)]
    finished = run(
        "--tscase-target=gpu_torch", "--tscase-reference=gpu_torch,device=cuda:1", "-n", "2", lines=lines
    )
    assert finished.outcomes == ["passed"] * 8
    assert {record["route"] for record in finished.records} == {"small-copy", "host"}


@pytest.mark.slow
def test_doctor_tries_a_round_trip(stand_in):
    finished = tensorspec("doctor", "gpu_torch", "gpu_jax", cwd=stand_in.folder)
    assert (finished.returncode, "zero-copy" in finished.stdout) == (0, True), finished.stdout
    finished = tensorspec("doctor", "no_ipc", cwd=stand_in.folder)
    assert (finished.returncode, "FAILED" in finished.stdout) == (1, True)


def test_cuda_without_a_gpu_is_an_error(run, lab, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    finished = run(
        f"--tscase-target=torch,device=cuda,python={lab.python('torch')}",
        "--tscase-reference=none",
        lines=[SOFTMAX],
    )
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, [])
    assert "there is no device cuda" in finished.output

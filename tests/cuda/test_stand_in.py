"""The real binding and the real export, open, compare and close, against a stand-in for libcuda."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import FRAMEWORKS, PYPROJECT, Lab, is_running, tensorspec

SOFTMAX = "nn.softmax(Tensor.float32((33, 7)).state(need_grad=True))"
TARGETS = {
    **{f"gpu_{framework}": (framework, {}) for framework in FRAMEWORKS},
    "pooled": ("torch", {"STAND_IN_POOLED": 1}),
    "pooled_and_full": ("torch", {"STAND_IN_POOLED": 1, "STAND_IN_FULL": 1, "STAND_IN_CANNOT_COMPARE": 1}),
    "no_ipc": ("torch", {"STAND_IN_NO_IPC": 1}),
    "trapped": ("torch", {"STAND_IN_TRAPS": 1}),
}


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", Path(__file__).with_name("stand_in.c")],
            check=True,
        )
        self.env = {"LD_LIBRARY_PATH": str(folder), "STAND_IN_DIR": str(folder), "STAND_IN_GPUS": "2"}
        self.pyproject = PYPROJECT
        for name, (framework, more) in TARGETS.items():
            env = ", ".join(
                f"{key} = {json.dumps(value)}"
                for key, value in {**self.env, "STAND_IN_FRAMEWORK": framework, **more}.items()
            )
            self.pyproject += (
                f'[tool.tensorspec.targets.{name}]\nframework = "{framework}"\ndevice = "cuda"\n'
            )
            self.pyproject += f'backend = "on_stand_in:StandInBackend"\nenv = {{ {env} }}\npython = "{folder}/{framework}"\n'

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def live_allocations(self):
        return [
            file.name for file in self.folder.glob("memory-*") if is_running(int(file.name.split("-")[1]))
        ]

    def open_handles(self):
        return [
            line
            for line in Path("/proc/locks").read_text().splitlines()
            if "FLOCK" in line and " READ " in line and self._maps(line.split()[4])
        ]

    def _maps(self, pid):
        return is_running(pid) and str(self.folder / "memory-") in Path(f"/proc/{pid}/maps").read_text()


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, lab):
    made = StandIn(tmp_path_factory.mktemp("driver"))
    for framework in FRAMEWORKS:
        (made.folder / framework).symlink_to(Path(lab.python(framework)).parents[1])
    return made


@pytest.fixture(scope="module")
def gpus(stand_in):
    made = Lab(stand_in.folder, stand_in.pyproject)
    yield made
    made.close()


@pytest.fixture(autouse=True)
def keeps_the_rules(stand_in):
    for name in ("violations", "calls"):
        (stand_in.folder / name).unlink(missing_ok=True)
    yield
    assert (stand_in.lines("violations"), stand_in.live_allocations(), stand_in.open_handles()) == (
        [],
        [],
        [],
    )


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
    assert (verdict.outcome, verdict.route) == ("passed", ("zero-copy", f"{comparer} compared in place"))
    calls = stand_in.lines("calls")
    assert calls.count("cuIpcOpenMemHandle_v2") == calls.count("cuIpcCloseMemHandle") == 1
    assert not any(call.startswith("cuMemcpy") for call in calls)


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
    verdict = gpus.judge(SOFTMAX, "pooled", "pooled")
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
    verdict = gpus.judge("abs(Tensor.float32((19, 100)))", "trapped", "gpu_torch")
    assert (verdict.outcome, verdict.route[0], verdict.tensors[0].location.count) == (
        "mismatch",
        "zero-copy",
        pytest.approx(1900, abs=30),
    )
    assert stand_in.lines("calls").count("cuMemcpyDtoH_v2") == 2  # The worst element's two values.


@pytest.mark.parametrize(("rows", "outcome"), [(13, "crash"), (17, "timeout"), (23, "unsupported")])
def test_an_importer_that_fails_with_a_handle_open_leaks_nothing(gpus, stand_in, rows, outcome):
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").passed
    worker = gpus.runner.pool.worker(gpus.settings.target("trapped"))
    worker.connect().socket.settimeout(10)
    verdict = gpus.judge(f"abs(Tensor.float32(({rows},)))", "gpu_torch", "trapped")
    assert (verdict.outcome, verdict.culprit) == (outcome, None)
    assert (stand_in.live_allocations(), stand_in.open_handles()) == ([], [])
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").route[0] == "zero-copy"


def test_an_exporter_that_dies_with_its_handle_open_leaks_nothing(gpus, stand_in):
    def kill_the_exporter(bench):
        assert len(stand_in.open_handles()) == 1
        os.kill(bench.workers["target"].info["pid"], 9)

    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped", inspect=kill_the_exporter).passed
    assert (stand_in.live_allocations(), stand_in.open_handles()) == ([], [])
    assert gpus.judge(SOFTMAX, "gpu_torch", "trapped").passed


def test_xdist_workers_spread_over_the_gpus(run, project, stand_in):
    (project.path / "pyproject.toml").write_text(stand_in.pyproject)
    lines = [f"abs(Tensor.float32(({n},)))" for n in range(1, 9)]
    finished = run(
        "--tscase-target=gpu_torch", "--tscase-reference=gpu_torch,device=cuda:1", "-n", "2", lines=lines
    )
    assert finished.outcomes == ["passed"] * 8
    assert {record["route"] for record in finished.records} == {"zero-copy", "host"}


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

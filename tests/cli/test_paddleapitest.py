"""PaddleAPITest's further flags."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from support import HERE, Lab, strict_json_lines, tensorspec

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cli.paddleapitest.flags import notes, parse_flags, pytest_options
from pytest_tensorspec.cli.paddleapitest.thresholds import manual_rules
from pytest_tensorspec.report.paddleapitest import LogFolder

ABS, EXP, TANH = (f'paddle.{op}(Tensor([300],"float32"), )' for op in ("abs", "exp", "tanh"))
TIMED = "--tscase-time"


@pytest.fixture
def engine(tmp_path):
    def engine(*flags, lines=()):
        (tmp_path / "lines.txt").write_text("\n".join(lines))
        source = ["--api_config_file=lines.txt"] if lines else []
        return tensorspec("paddleapitest", "--test_cpu=y", "--log_dir=log", *source, *flags, cwd=tmp_path)

    return engine


def listed(folder):
    lists = {path.stem.removeprefix("api_config_"): path for path in (folder / "log").glob("api_config_*")}
    return {name: lines for name, path in lists.items() if (lines := path.read_text().splitlines())}


@pytest.mark.parametrize(
    ("flags", "target", "reference", "more"),
    [
        ("--accuracy_dual_gpu=1 --paddle_only=n", "paddle", "torch", []),
        ("--accuracy=yes --accuracy_stable_dual_gpu", "paddle", "torch", ["--tscase-repeat"]),
        ("--accuracy --test_backward=False", "paddle", "torch", []),
        ("--paddle_cinn", "paddle,mode=compiled", "paddle", []),
        ("--paddle_cinn --test_backward=False", "paddle,mode=compiled", "paddle", ["--tscase-no-grad"]),
        ("--paddle_custom_device", "paddle,place=custom", "paddle", []),
        ("--paddle_gpu_performance", "paddle", "none", [TIMED]),
        ("--torch_gpu_performance", "torch", "none", [TIMED]),
        ("--paddle_torch_gpu_performance --custom_device_vs_gpu=False", "paddle", "torch", [TIMED]),
    ],
)
def test_a_mode_chooses_the_sides(flags, target, reference, more):
    sides = [f"--tscase-target={target}", f"--tscase-reference={reference}"]
    assert pytest_options(parse_flags(flags.split()), 0) == [*sides, "--tscase-timeout=1800", *more]


def test_each_flag_that_changes_nothing_gets_a_note():
    idle = ["--use_gpu_mode", "--show_runtime_status", "--use_cached_numpy", "--required_memory"]
    idle += ["--custom_device_vs_gpu_mode", "--test_backward", "--dump_dir", "--sanitizer_command"]
    options = parse_flags(["--accuracy", *(f"{flag}=1" for flag in idle)])
    assert [note.split()[0] for note in notes(options)] == idle
    assert list(notes(parse_flags(["--accuracy", "--use_gpu_mode=False"]))) == []


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--custom_device_vs_gpu=True", "--custom_device_vs_gpu is not supported"),
        ("--accuracy --paddle_only", "choose one of --accuracy=True, --paddle_only=True"),
        ("--accuracy --use_dump --api_config_file=a.txt", "saves one case"),
        ("--accuracy --accuracy_manual_threshold_config=absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(flags, named):
    with pytest.raises(TensorspecError, match=named):
        pytest_options(parse_flags(flags.split()), 0)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("paddle.exp: [0, 1]", "needs the key"),
        ("manual_threshold_config: [", "is not YAML"),
        *(
            (f"manual_threshold_config:\n  paddle.exp: {limits}", "paddle.exp takes")
            for limits in ("1e-3", "[1]", "[0,1, 0,2]", "[a, 1]", "[-1, 0]", "[.nan, 0]", "[true, 0]")
        ),
    ],
)
def test_a_bad_threshold_file_is_named(tmp_path, text, named):
    (tmp_path / "limits.yaml").write_text(text)
    with pytest.raises(TensorspecError, match=named):
        manual_rules(tmp_path / "limits.yaml")


def test_a_retest_that_is_killed_loses_no_line(tmp_path):
    (tmp_path / "api_config_timeout.txt").write_bytes(f"\ufeff{ABS}\r\n{EXP}\r\n".encode())
    (tmp_path / "checkpoint.txt").write_text(f"{ABS}\n{EXP}\n{TANH}\n")
    assert LogFolder(tmp_path).reopen(["timeout"]) == [ABS, EXP]
    assert (tmp_path / "checkpoint.txt").read_text() == f"{TANH}\n"
    assert (tmp_path / "api_config_timeout.txt").read_text() == ""
    (tmp_path / "checkpoint.txt").write_text(f"{TANH}\n{ABS}\n")
    assert LogFolder(tmp_path).reopen(["timeout", "known"]) == [EXP]
    with pytest.raises(TensorspecError, match="timeout"):
        LogFolder(tmp_path).reopen(["timeuot"])


@pytest.mark.integration
@pytest.mark.slow
def test_manual_thresholds_tolerance_records_and_a_retest(engine, tmp_path):
    limits = tmp_path / "limits.yaml"
    limits.write_text("manual_threshold_config:\n  paddle.abs: [1, 1]\n  paddle.exp: [0, 1e-5]\n")
    flags = ("--accuracy=True", f"--accuracy_manual_threshold_config={limits}")
    assert engine(*flags, "--test_tol=True", lines=[ABS, EXP, TANH]).returncode == 1
    assert listed(tmp_path) == {"pass": [ABS], "paddle_bitwise_knows": [EXP], "accuracy_error": [TANH]}
    rows = list(csv.DictReader((tmp_path / "log/tolerance.csv").read_text().splitlines()))
    assert [
        (row["config"], row["identical"], float(row["max_ulp"]) > 0) for row in rows if row["name"] == "out"
    ] == [
        (ABS, "True", False),
        (EXP, "False", True),
        (TANH, "False", True),
    ]
    again = engine("--accuracy=True", "--retest=accuracy_error")
    assert (again.returncode, again.stdout.splitlines()[-1]) == (0, "log: 1 pass")
    assert listed(tmp_path) == {"pass": [ABS, TANH], "paddle_bitwise_knows": [EXP]}
    assert (tmp_path / "log/checkpoint.txt").read_text().splitlines() == [ABS, EXP, TANH]


@pytest.mark.integration
@pytest.mark.slow
def test_a_dump_holds_what_ran_and_the_times_are_written(engine, tmp_path):
    (tmp_path / "log").mkdir()
    (tmp_path / "log/checkpoint.txt").write_text(f"{EXP}\n")
    done = engine("--paddle_torch_gpu_performance=True", "--use_dump=True", "--api_config", EXP)
    assert done.returncode == 0, done.stdout + done.stderr
    (folder,) = (tmp_path / "log/dump").iterdir()
    inputs = np.load(folder / "inputs.npz")
    for side in ("target", "reference"):
        results = np.load(folder / f"{side}.npz")
        assert np.allclose(results["out"], np.exp(inputs["x"]))
        assert np.allclose(results["grad.x"], results["out"] * inputs["cotangent.out"])
    (row,) = csv.DictReader((tmp_path / "log/timing.csv").read_text().splitlines())
    assert (row["config"], float(row["target_seconds"]) > 0, float(row["reference_seconds"]) > 0) == (
        EXP,
        True,
        True,
    )


SANITIZER = """
import subprocess, sys
status = subprocess.call(sys.argv[2:], close_fds=False)
sys.exit(int(sys.argv[1]) if "exp" in open("log/pending.txt").read() else status)
"""


@pytest.mark.integration
@pytest.mark.slow
@pytest.mark.parametrize("code", [86, 1])
def test_a_sanitizers_error_is_laid_to_its_line(engine, tmp_path, code):
    (tmp_path / "tool.py").write_text(SANITIZER)
    command = f"--sanitizer_command={sys.executable} tool.py {code}"
    done = engine("--paddle_only=True", "--use_compute_sanitizer=True", command, lines=[EXP, ABS])
    assert (done.returncode, listed(tmp_path)) == (1, {"crash": [EXP], "pass": [ABS]}), done.stderr
    assert [each["outcome"] for each in strict_json_lines(tmp_path / "log/results.jsonl")] == [
        "crash",
        "passed",
    ]


@pytest.mark.integration
@pytest.mark.slow
def test_a_forward_only_run_says_so_and_is_not_resumed_as_a_whole_one(run):
    sides = ("--tscase-target=planted_gradients", "--tscase-reference=paddle")
    forward = run(*sides, "--tscase-no-grad", lines=[EXP])
    assert (forward.status, "no gradient was checked" in forward.output) == (0, True)
    resumed = run(*sides, "--tscase-resume", lines=[EXP])
    assert (resumed.status, "--tscase-no-grad" in resumed.output) == (4, True)


@pytest.mark.slow
def test_a_custom_device_runs_nothing_on_the_cpu_unless_it_is_told_to(lab, tmp_path):
    ask = "import paddle; print(paddle.__path__[0])"
    home = subprocess.run([lab.python("paddle"), "-c", ask], capture_output=True, text=True).stdout.strip()
    build = ["c++", "-std=c++17", "-shared", "-fPIC", f"-I{home}/include", HERE / "pretend_device.cc"]
    subprocess.run([*build, "-o", tmp_path / "libpretend.so"], check=True)
    target = f'framework = "paddle", place = "custom", env.CUSTOM_DEVICE_ROOT = {json.dumps(str(tmp_path))}'
    own = Lab(
        tmp_path,
        f"[tool.tensorspec.targets]\nstrict = {{ {target} }}\n"
        f"lenient = {{ {target}, env.FLAGS_enable_api_kernel_fallback = 1 }}\n",
    )
    try:
        verdict = own.judge(EXP, "strict", "paddle")
        assert (verdict.outcome, "pretend" in verdict.reason) == ("unsupported", True), verdict.reason
        verdict = own.judge("exp(Tensor.float32((3,)))", "lenient", "paddle")
        assert verdict.passed, verdict.reason
    finally:
        own.close()

import resource

import pytest
from support import tensorspec

from pytest_tensorspec.cases.entries import read_entry

GOOD = ['paddle.log(Tensor([3],"float32"), )', "abs(x=Tensor.float32((2,)))"]
BAD = ["abs(x=Tensor.float32((2,))", "abss(1)", "abs(y=1)"]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_pack_and_unpack_keep_ids_and_write_the_domains_in(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*GOOD, GOOD[1]]))
    assert (
        "2 cases, 1 duplicate(s)" in tensorspec("pack", "a.txt", "-o", "a.tscase", "--target", "jax").stdout
    )
    header, *lines = tensorspec("unpack", "a.tscase").stdout.splitlines()
    assert (header, lines[0]) == ("#! target: jax", GOOD[1])
    assert lines[1].startswith("log(Tensor.float32((3,)).stats(min=")
    assert [read_entry(line).id for line in lines] == [read_entry(line).id for line in GOOD[::-1]]
    (tmp_path / "b.txt").write_text("\n".join([header, *lines]))
    tensorspec("pack", "b.txt", "-o", "b.tscase", check=True)
    assert tensorspec("unpack", "b.tscase").stdout.splitlines() == [header, *lines]


def test_pack_lists_every_bad_line_and_writes_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*GOOD, *BAD]))
    finished = tensorspec("pack", "a.txt", "-o", "a.tscase")
    assert [line.split(": ")[0] for line in finished.stderr.splitlines()[:3]] == [
        "a.txt:3:27",
        "a.txt:4:1",
        "a.txt:5:4",
    ]
    assert (finished.returncode, (tmp_path / "a.tscase").exists()) == (1, False)
    assert "2 cases" in tensorspec("pack", "a.txt", "-o", "a.tscase", "--skip-invalid").stdout


def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(GOOD))
    (tmp_path / "a.tscase").write_text("old")
    finished = tensorspec(
        "pack",
        "a.txt",
        "-o",
        "a.tscase",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert (finished.returncode, "cannot write a.tscase" in finished.stderr) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tscase", "a.txt"]
    assert (tmp_path / "a.tscase").read_text() == "old"
    assert "No space left" in tensorspec("pack", "a.txt", "-o", "/dev/full").stderr
    assert "one of the sources" in tensorspec("pack", "a.txt", "-o", "a.txt").stderr


def test_check_validates_without_running(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORSPEC_VENV_DIR", str(tmp_path / "venvs"))
    (tmp_path / "a.txt").write_text("\n".join([*GOOD, *BAD]))
    finished = tensorspec("check", "a.txt")
    assert (finished.returncode, "did you mean 'abs'" in finished.stdout, (tmp_path / "venvs").exists()) == (
        1,
        True,
        False,
    )
    assert finished.stdout.endswith("2 valid (0 without a mapping), 3 invalid\n")


@pytest.mark.integration
def test_run_shows_the_result():
    finished = tensorspec(
        "run", "--backend", "paddle", "--case", "abs(x=Tensor.float32((2,)).values([-1.5, 2]))"
    )
    assert (finished.returncode, "paddle out: float32 (2,) [1.5, 2. ]" in finished.stdout) == (0, True)
    assert tensorspec("run", "--case", BAD[0]).returncode == 1


@pytest.mark.integration
def test_doctor_starts_each_worker():
    finished = tensorspec("doctor")
    assert finished.returncode == 0
    for line in ("paddle 3.3.1 on cpu: ok", "torch 2.13.0", "jax 0.10.2 on cpu: ok"):
        assert line in finished.stdout
    assert tensorspec("doctor", "torch,python=/bin/false").returncode == 1


def test_ops_shows_what_each_framework_supports():
    assert [line.split() for line in tensorspec("ops", "^log$").stdout.splitlines()][1] == [
        "log",
        "native",
        "call",
        "call",
        "exact",
    ]


LISTS = {
    "pass": ['paddle.abs(Tensor([3],"float32"), )', 'paddle.abs(Tensor([3], "float32"))'],
    "accuracy_error": ["nn.log_softmax(Tensor.float32((2,)).values([0.0, 70.0]))"],
    "paddle_error": ['paddle.exp(Tensor([3],"bfloat16"), )'],
    "torch_error": [],
    "paddle_to_torch_failed": [
        'paddle.Tensor.is_dense(Tensor([3],"float32"), )',
        "paddle.no_such_thing(1, )",
    ],
    "crash": ["remainder(Tensor.int32((1,)).values([-2147483648]), Tensor.int32((1,)).values([-1]))"],
    "timeout": [],
    "oom": ['paddle.abs(Tensor([100000, 1000000],"float32"), )'],
    "invalid": ["paddle.abs(Tenso"],
}


@pytest.mark.integration
def test_paddleapitests_command_line_lists_and_checkpoint(tmp_path):
    lines = [line for each in LISTS.values() for line in each]
    (tmp_path / "a.txt").write_text("\n".join(lines[:4]))
    (tmp_path / "b.txt").write_text("\n".join(lines[3:]))
    common = ("paddleapitest", "--accuracy=True", "--test_cpu=True", "--log_dir=out", "--random_seed", "3")
    assert tensorspec(*common, "--api_config_file=a.txt").returncode == 1
    second = tensorspec(*common, "--api_config_file_pattern=a*.txt,b*.txt")
    assert "5 results" in second.stdout
    assert {
        name: (tmp_path / f"out/api_config_{name}.txt").read_text().splitlines() for name in LISTS
    } == LISTS
    assert sorted((tmp_path / "out/checkpoint.txt").read_text().splitlines()) == sorted(lines)
    assert "already holds every line" in tensorspec(*common, "--api_config", lines[0]).stdout


@pytest.mark.parametrize(
    ("flags", "logged"),
    [
        (["--paddle_only=True"], '"reference": null'),
        (["--paddle_cinn=True"], '"target": "paddle,mode=compiled", "reference": "paddle"'),
        (["--accuracy_stable=True", "--atol=1e-3"], "allclose(atol=0.001, rtol=0.01)"),
        (
            ["--accuracy=True", "--bitwise_alignment=True", "--test_amp=True", "--num_workers_per_gpu=2"],
            "allclose(atol=0.0, rtol=0.0)",
        ),
    ],
)
@pytest.mark.integration
@pytest.mark.slow(after=1)
def test_paddleapitests_modes(tmp_path, flags, logged):
    finished = tensorspec("paddleapitest", "--test_cpu", "--api_config", LISTS["pass"][0], *flags)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert logged in (tmp_path / "test_log/results.jsonl").read_text()


@pytest.mark.integration
def test_paddleapitest_without_a_gpu_says_so(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    finished = tensorspec("paddleapitest", "--accuracy=True", "--api_config", LISTS["pass"][0])
    assert (finished.returncode, "--test_cpu=True" in finished.stderr) == (2, True)

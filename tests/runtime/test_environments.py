import base64
import hashlib
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import PYPROJECT, tensorspec

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.runtime.environments import find_interpreter
from pytest_tensorspec.runtime.installer import pip_settings, uv_settings

LINES = [f"abs(Tensor.float32(({n},)))" for n in range(2, 8)]


def wheel(folder, name):
    folder.mkdir(exist_ok=True)
    files = {
        f"{name}.py": "",
        f"{name}-1.0.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    digests = {
        path: base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        for path, text in files.items()
    }
    files[f"{name}-1.0.dist-info/RECORD"] = "".join(
        f"{path},sha256={digests[path]},{len(files[path])}\n" for path in files
    )
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


@pytest.fixture
def own_packages(project, monkeypatch):
    """A target whose packages only pip's settings can find."""
    for name in ("private_kernel", "numpy"):
        wheel(project.path / "wheels", name)
    (project.path / "pip.conf").write_text(
        f"[global]\nno-index = true\nfind-links = {project.path / 'wheels'}\n"
    )
    (project.path / "pyproject.toml").write_text(
        f'{PYPROJECT}\n[tool.tensorspec.targets.own]\nframework = "torch"\npackages = ["private_kernel"]\n'
    )
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(project.path / "pip.conf"))
    monkeypatch.setenv("TENSORSPEC_VENV_DIR", str(project.path / "venvs"))
    return project.path / "venvs"


def test_concurrent_runs_build_a_venv_once_and_a_half_built_one_again(own_packages):
    command = [sys.executable, "-m", "pytest_tensorspec.cli", "setup", "own"]
    processes = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in range(3)
    ]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert sum("building a venv" in output for output in outputs) == 1
    (python,) = own_packages.glob("*/bin/python")
    subprocess.run([python, "-c", "import private_kernel"], check=True)
    (python.parents[1] / "tensorspec-complete").unlink()
    assert "building a venv" in tensorspec("setup", "own").stderr


def test_a_failed_build_leaves_no_venv_and_says_why(own_packages, project):
    next((project.path / "wheels").glob("private*")).unlink()
    finished = tensorspec("setup", "own")
    assert (finished.returncode, "private-kernel" in finished.stderr) == (2, True)
    assert not list(own_packages.glob("*/bin"))


def test_installing_can_be_forbidden(own_packages, run):
    finished = run("--tscase-no-install", lines=LINES)
    assert finished.status == pytest.ExitCode.USAGE_ERROR
    assert "tensorspec setup paddle" in finished.output
    assert not own_packages.exists()


def test_pips_settings_reach_uv_and_uvs_own_win(tmp_path):
    env = {
        "HOME": str(tmp_path),
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": "https://a.invalid/simple",
        "PIP_FIND_LINKS": str(tmp_path),
    }
    arguments, translated = uv_settings(env)
    assert (arguments, translated["UV_DEFAULT_INDEX"]) == (
        ["--find-links", str(tmp_path)],
        "https://a.invalid/simple",
    )
    assert "UV_DEFAULT_INDEX" not in uv_settings(env | {"UV_INDEX_URL": "https://b.invalid/simple"})[1]


def test_the_running_interpreter_serves_if_it_has_the_framework(tmp_path, monkeypatch):
    (tmp_path / "paddle.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    settings = load_settings([tmp_path])
    assert find_interpreter(settings.target("paddle"), settings, print).path == sys.executable


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ("/missing/python", "No such file"),
        ("/bin/true", "is it Python?"),
        ("bare", "No module named 'numpy'"),
        ("broken", "undefined symbol"),
    ],
)
@pytest.mark.slow(after=3)
def test_a_worker_that_cannot_start_stops_the_run_once(run, project, python, cause, workers):
    (project.path / "lib").mkdir()
    (project.path / "lib" / "torch.py").write_text(
        "cause = 'libtorch.so: undefined symbol'\nraise ImportError(cause)"
    )
    scripts = {
        "bare": f"exec {sys.executable} -I -S",
        "broken": f"PYTHONPATH={project.path}/lib exec {sys.executable}",
    }
    if python in scripts:
        Path(python).write_text(f'#!/bin/sh\n{scripts[python]} "$@"\n')
        Path(python).chmod(0o755)
        python = f"./{python}"
    finished = run(
        f"--tscase-target=torch,python={python}", "--tscase-reference=none", "-n", workers, lines=LINES
    )
    assert (finished.status, finished.records) == (pytest.ExitCode.USAGE_ERROR, [])
    assert finished.output.count(cause) == 1
    assert "python=PATH" in finished.output


def test_roles_come_from_options_then_the_header_then_the_configuration(tmp_path):
    def labels(chosen, header):
        (sides,) = load_settings([tmp_path], chosen=chosen).sides(header)
        return [target.label for target in sides.by_side.values()]

    assert labels(Header(), Header()) == ["paddle", "torch"]
    (tmp_path / "pyproject.toml").write_text('[tool.tensorspec]\ntarget = "jax"\narbiter = "paddle"\n')
    assert labels(Header(), Header()) == ["jax", "torch", "paddle"]
    assert labels(Header(), Header(("torch,mode=compiled",), "none")) == ["torch,mode=compiled"]
    assert labels(Header(("torch,device=cuda,python=/a/b",)), Header(("jax",), "jax")) == [
        "torch,device=cuda",
        "jax",
        "paddle",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.tensorspec]\ntreshold = []", "did you mean 'thresholds'"),
        ("[tool.tensorspec]\nseed = '1'", "seed must be a whole number"),
        ("[tool.tensorspec]\nthresholds = ['rel <']", "found the end"),
        ("[tool.tensorspec]\ntarget = “jax”", "curly quote"),
        ("[tool.tensorspec.targets.mine]\npython = 'a'", "needs a framework"),
        ("[tool.tensorspec.targets.torch]\npakages = []", "did you mean 'packages'"),
    ],
)
def test_bad_configuration_names_its_cause(tmp_path, text, message):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_settings([tmp_path])


@pytest.mark.parametrize("named_file_exists", [True, False])
def test_a_named_pip_file_takes_the_place_of_the_users_own(tmp_path, named_file_exists):
    own = tmp_path / ".config" / "pip" / "pip.conf"
    own.parent.mkdir(parents=True)
    own.write_text("[global]\nindex-url = https://own.invalid/simple\n")
    if named_file_exists:
        (tmp_path / "named.conf").write_text("[global]\ntimeout = 7\n")
    settings = pip_settings({"HOME": str(tmp_path), "PIP_CONFIG_FILE": str(tmp_path / "named.conf")})
    assert (settings.get("index-url") == "https://own.invalid/simple") is not named_file_exists
    assert (settings.get("timeout") == "7") is named_file_exists


def test_unreadable_pip_settings_stop_the_build_and_do_not_fall_back_to_the_default_index(
    own_packages, project
):
    (project.path / "pip.conf").write_text("no-index = true\n")
    finished = tensorspec("setup", "own")
    assert (finished.returncode, "pip.conf" in finished.stderr) == (2, True)

"""The package as a user gets it: built, and installed outside the checkout."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ROOT
from uv import find_uv_bin


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pytest_tensorspec", "framework_workers", "cases"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
        call(*git, *words, cwd=folder)
    return folder


def installed(requirement, folder):
    call(find_uv_bin(), "venv", "--python", sys.executable, folder / "venv")
    call(find_uv_bin(), "pip", "install", "--python", folder / "venv", requirement)
    return folder / "venv" / "bin"


@pytest.mark.integration
@pytest.mark.slow
def test_from_a_git_url_it_runs_a_shipped_suite(repository, tmp_path):
    programs = installed(f"git+{repository.as_uri()}", tmp_path)
    assert str(tmp_path / "venv") in call(programs / "tensorspec", "suites", cwd=tmp_path)
    output = call(
        programs / "pytest", "--tscase", "paddle_vs_torch", "--tscase-op=abs|add", "-n1", cwd=tmp_path
    )
    assert "for 2 ops" in output


def test_from_a_wheel_it_tests_the_build_beside_it_and_leaves_other_tests_alone(repository, tmp_path, lab):
    call(find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, repository)
    (wheel,) = tmp_path.glob("*-py3-none-any.whl")
    programs = installed(wheel, tmp_path)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    theirs = call(lab.python("torch"), "-c", "import sysconfig; print(sysconfig.get_path('purelib'), end='')")
    (packages / "torch.pth").write_text(theirs)
    repo = tmp_path / "repo"
    (repo / "tests").mkdir(parents=True)
    (repo / "pyproject.toml").write_text('[tool.pytest.ini_options]\ntestpaths = ["tests"]\n')
    (repo / "tests" / "conftest.py").write_text("open('conftest ran', 'w').close()")
    (repo / "tests" / "test_own.py").write_text("import sys\ndef test(): assert 'numpy' not in sys.modules")
    (repo / "cases.txt").write_text("abs(Tensor.float32((3,)))")

    call(programs / "pytest", "--tscase", "cases.txt", "--tscase-log=log", cwd=repo)
    assert json.loads((repo / "log").read_text())["outcome"] == "passed"
    assert str(programs / "python") in call(programs / "tensorspec", "setup", "torch", cwd=repo)
    assert not (repo / "conftest ran").exists()
    assert "1 passed" in call(programs / "pytest", cwd=repo)

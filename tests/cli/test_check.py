import shutil
from pathlib import Path

import pytest
from support import ROOT, tensorspec


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_catalogs_faults_and_a_folders_notes_are_told(tmp_path):
    shutil.copytree(ROOT / "examples" / "fused_kernel", tmp_path, dirs_exist_ok=True)
    catalog = Path("ops.toml").read_text()
    assert tensorspec("check", ".").stderr == ""
    Path("ops.toml").write_text(catalog + "method = true\n")
    Path("README.txt").write_text("Our kernel.\n")
    finished = tensorspec("check", ".")
    assert finished.returncode == 0
    assert all(each in finished.stderr for each in ("method has no effect", "README.txt is left out"))
    Path("ops.toml").write_text(catalog.replace("on.fused", "on.fusd"))
    finished = tensorspec("check", ".")
    assert (finished.returncode, "did you mean 'fused'" in finished.stderr) == (2, True)


@pytest.mark.integration
def test_native_names_that_a_run_refuses_are_invalid(lab):
    for framework in ("torch", "jax"):
        lab.python(framework)  # `check` builds no venv.
    names = ["torch.special.erfcx", "torch.load", "torch.abss", "jax.numpy.abs", "jax.numpy.save"]
    Path("a.txt").write_text("".join(f"{name}(Tensor.float32((2,)))\n" for name in names))
    finished = tensorspec("check", "a.txt")
    *problems, total = finished.stdout.splitlines()
    assert [line.split(": ")[0] for line in problems] == ["a.txt:2:1", "a.txt:3:1", "a.txt:5:1"]
    assert (finished.returncode, total) == (1, "2 valid (1 without a mapping), 3 invalid")
    assert "did you mean 'torch.abs'" in problems[1]


@pytest.mark.integration
@pytest.mark.parametrize("table", ["python = '/bin/false'", "packages = ['torch']"])
def test_names_are_called_unverified_where_the_framework_does_not_start(tmp_path, monkeypatch, table):
    monkeypatch.setenv("TENSORSPEC_VENV_DIR", str(tmp_path / "venvs"))
    Path("pyproject.toml").write_text(f"[tool.tensorspec.targets.torch]\n{table}\n")
    Path("a.txt").write_text("torch.load(1)\ntorch.abs(1)\n")
    finished = tensorspec("check", "a.txt")
    assert (finished.returncode, finished.stderr.count("were not verified")) == (0, 1)
    assert "2 with a name that was not verified" in finished.stdout
    assert not (tmp_path / "venvs").exists()

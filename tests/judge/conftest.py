import shutil
from pathlib import Path

import pytest
from support import Lab


@pytest.fixture(scope="session")
def kernels_repo(tmp_path_factory):
    return shutil.copytree(Path(__file__).with_name("repo"), tmp_path_factory.mktemp("kernels") / "repo")


@pytest.fixture(scope="session")
def judge(kernels_repo):
    """Judges a call of a kernel in `repo/`, with a fault or without."""
    lab = Lab(kernels_repo, (kernels_repo / "pyproject.toml").read_text())

    def judge(call, fault=None, reference="torch", **settings):
        return lab.judge(f"{call[:-1]}, {fault!r})" if fault else call, "mine", reference, **settings)

    yield judge
    lab.close()

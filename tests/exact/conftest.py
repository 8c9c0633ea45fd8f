import shutil
from pathlib import Path

import pytest
from support import Lab


@pytest.fixture(scope="session")
def own_repo(tmp_path_factory):
    return shutil.copytree(Path(__file__).with_name("repo"), tmp_path_factory.mktemp("exact") / "repo")


@pytest.fixture(scope="session")
def judge(own_repo):
    """Holds a kernel of `repo/` against the oracle."""
    lab = Lab(own_repo, (own_repo / "pyproject.toml").read_text())
    yield lambda call, reference="exact", **settings: lab.judge(call, "mine", reference, **settings)
    lab.close()

import shutil
from pathlib import Path

import pytest
from support import Lab


@pytest.fixture(scope="session")
def repo(tmp_path_factory):
    folder = shutil.copytree(Path(__file__).with_name("repo"), tmp_path_factory.mktemp("large") / "repo")
    made = Lab(folder, (folder / "pyproject.toml").read_text())
    yield made
    made.close()

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Repo:
    """A copy of the user's repo that holds what the release wrote there. Its path reads as `/repo`."""

    def __init__(self, path):
        self.path = path.resolve()
        for folder in ("repo", "written"):
            shutil.copytree(HERE / folder, self.path, dirs_exist_ok=True)
        (self.path / ".venv").symlink_to(sys.prefix)

    def pytest(self, *words):
        return self._run([sys.executable, "-m", "pytest", "-q", *words])

    def tensorspec(self, *words):
        return self._run([Path(sys.executable).with_name("tensorspec"), *words])

    def _run(self, command):
        # Without cached bytecode, most of each short run would go into compiling its imports.
        env = os.environ | {"COLUMNS": "120", "PYTHONDONTWRITEBYTECODE": ""}
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True, timeout=600)
        done.stdout = self._neutral(done.stdout)
        return done

    def _neutral(self, text):
        return text.replace(str(self.path), "/repo")

    def text(self, name):
        return self._neutral((self.path / name).read_text())

    def records(self, name):
        return [json.loads(line) for line in self.text(name).splitlines()]


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)

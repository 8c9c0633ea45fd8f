import sys

import pytest
from support import Finished, strict_json_lines

from pytest_tensorspec.cli import main


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Runs `tensorspec compare` in this process and in `tmp_path`, since starting another takes a second."""
    monkeypatch.chdir(tmp_path)

    def compare(*words):
        log = tmp_path / "log.jsonl"
        monkeypatch.setattr(sys, "argv", ["tensorspec", "compare", "--log", str(log), *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Finished(ended.value.code, "".join(capsys.readouterr()), strict_json_lines(log))

    return compare

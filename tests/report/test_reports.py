import json
import re

import pytest
from support import tensorspec


def test_markdown_joins_logs_and_keeps_its_tables_whole(finished, project):
    lines = (project.path / "log.jsonl").read_text().splitlines(keepends=True)
    broken = json.loads(lines[3]) | {"baseline": "new_runtime_failure"}
    (project.path / "1.jsonl").write_text("".join(lines[:2]))
    (project.path / "2.jsonl").write_text("".join([*lines[1:3], json.dumps(broken) + "\n", lines[4]]))
    text = tensorspec("report", "1.jsonl", "2.jsonl").stdout
    assert text.startswith("## tensorspec: 5 results, 3 failed, 1 regressed\n")
    assert "| faulty | 2 | 1 | 1 | 1 |" in text
    (row,) = (line for line in text.splitlines() if line.startswith("| new_runtime_failure"))
    assert re.findall(r"(?<!\\)[|<`]", row) == ["|"] * 4
    assert finished.records[1]["rerun"] in text.splitlines()
    assert "### Speed against the reference" in text


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        ("", (), "there is no result in log"),
        ("hello\n", (), "log:1 is not a line of a tensorspec log"),
        ("", ("missing",), "cannot read the log missing"),
        ("", ("--html=log",), "would be overwritten"),
    ],
)
def test_bad_logs(tmp_path, content, words, message):
    (tmp_path / "log").write_text(content)
    done = tensorspec("report", "log", *words, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True)

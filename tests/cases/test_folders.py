import os
from pathlib import Path

import pytest

from pytest_tensorspec.cases.folders import list_folder
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.sources import case_files

CASE = "abs(Tensor.float32((2,)))\n"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("cases/good.txt")


def write(name, text=CASE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def found(*paths):
    notes = []
    return list(map(str, case_files(map(Path, paths), notes.append))), notes


def test_packed_files_come_first_and_hidden_ones_not_at_all():
    for name in ("sub/a.tscase", "notes.md", ".hidden/c.txt", "UPPER.TXT"):
        write(f"cases/{name}")
    assert found("cases") == (["cases/sub/a.tscase", "cases/UPPER.TXT", "cases/good.txt"], [])


def test_links_are_followed_without_loops_and_give_no_file_twice():
    write("elsewhere/far.txt")
    write("beside.txt")
    for link, to in (("linked", "../elsewhere"), ("again", "linked"), ("loop", "."), ("up", "..")):
        Path("cases", link).symlink_to(to)
    Path("cases/alias.txt").symlink_to("good.txt")
    Path("elsewhere/back").symlink_to("../cases")
    assert found("cases", "elsewhere/far.txt") == (["cases/again/far.txt", "cases/good.txt"], [])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("gone", lambda path: path.symlink_to("nowhere"), "broken link"),
        ("gone.txt", lambda path: path.symlink_to("nowhere"), "broken link"),
        ("itself", lambda path: path.symlink_to("itself"), "symbolic links"),
        ("pipe.txt", os.mkfifo, "not a regular file"),
    ],
)
def test_what_may_hold_cases_and_cannot_be_read_is_an_error(name, make, cause):
    make(Path("cases", name))
    with pytest.raises(CaseFileError, match=f"cannot read cases/{name}.*{cause}"):
        found("cases")


def test_a_folder_that_cannot_be_listed_is_an_error(monkeypatch):
    write("cases/v1.0/a.txt")
    iterdir = Path.iterdir

    def closed(path):  # Permissions would not stop root.
        if path.name == "v1.0":
            raise PermissionError(13, "Permission denied")
        return iterdir(path)

    monkeypatch.setattr(Path, "iterdir", closed)
    assert list_folder(Path("cases")).files == [Path("cases/good.txt")]
    with pytest.raises(CaseFileError, match=r"cases/v1\.0.*Permission denied"):
        found("cases")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.txt", f"Cases look like this:\n{CASE}"),
        ("requirements-dev.txt", "numpy (>=1.26)\n"),
        ("CMakeLists.txt", "project(kernels)\n"),
        ("LICENSE.txt", "Copyright (c) 2025\n"),
        ("todo.txt", "Add more cases (some day).\n"),
        ("later.txt", f"#! target: jax\n# {CASE}"),
        ("empty.txt", ""),
        ("more.txt.bz2", CASE),
    ],
)
def test_other_text_is_left_out_with_a_note(name, text):
    write(f"cases/{name}", text)
    files, (note,) = found("cases")
    assert (files, note.startswith(f"cases/{name} is left out: ")) == (["cases/good.txt"], True)
    assert found(f"cases/{name}") == ([f"cases/{name}"], [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "abss(Tensr.flot32((2,))\n"),
        ("a.txt", "abs Tensor.float32 2\n"),
        ("a.txt", "A title\n1. zeros（[2]）\n"),
        ("a.txt", "zeros [2]\n"),
        ("a.txt", "#! target: jax\nabs\n"),
        ("readme_examples.txt", CASE),
        ("cut.tscase", ""),
    ],
)
def test_a_file_of_bad_cases_does_not_vanish(name, text):
    write(f"cases/{name}", text)
    files, notes = found("cases")
    assert (f"cases/{name}" in files, notes) == (True, [])


def test_a_folder_with_nothing_left_is_an_error():
    write("cases/good.txt", "# Nothing yet.\n")
    with pytest.raises(CaseFileError, match="holds no case file"):
        found("cases")

import gzip
import lzma
import tracemalloc

import pytest

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.parser import MAX_LINE
from pytest_tensorspec.cases.sources import all_entries, open_source

CLEAN = '#! target: jax\nabs(x=Tensor.float32((2,)))\npaddle.sum(Tensor([3],"int32"), dtype="int64", )\n'


def read(path, data):
    path.write_bytes(data)
    source = open_source(path)
    return source.header, [entry.case for entry in all_entries(source)]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(CLEAN.encode("utf-8-sig"), id="bom"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(CLEAN.replace("\n", "\r").encode(), id="cr"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(CLEAN.encode("utf-16-be"), id="utf-16-without-bom"),
        pytest.param(CLEAN.replace("\n", "\n\n \t\u3000").encode(), id="blank-and-indented"),
        pytest.param(CLEAN.replace("\n", "  # 绝对值，（注释）\n").encode(), id="chinese"),
        pytest.param(CLEAN.replace("\n", "  # 绝对值\n").encode("gbk"), id="gbk"),
        pytest.param(CLEAN.rstrip().encode(), id="no-final-newline"),
        pytest.param(CLEAN.replace('"', "'").encode(), id="single-quotes"),
        pytest.param(CLEAN.replace("paddle", "\ufeffpaddle").encode(), id="joined-files"),
        pytest.param(lzma.compress(CLEAN.encode()), id="xz"),
        pytest.param(gzip.compress(CLEAN.encode()), id="gz"),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    clean = read(tmp_path / "clean.txt", CLEAN.encode())
    assert all(clean[1])
    assert read(tmp_path / "用例 1.txt", data) == clean


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("#! target: torch,python=/bin/sh", "only a name"),
        ("#! target: ../torch", "only a name"),
        ("#! refrence: torch", "did you mean 'reference'"),
        ("#! version: 2", "upgrade"),
        ("abs(1)\n#! target: jax", "before the first case"),
        ("abs(1)\n# ! target = jax", "before the first case"),
        ("#! targets = jax", "did you mean 'target'"),
        ("#! refrence torch", "did you mean 'reference'"),
        ("# ! refrence: torch", "did you mean 'reference'"),
        ("#! --tscase-target=jax", "did you mean 'target'"),
        ("#! device = cuda", "unknown header key 'device'"),
        ("#! target", "has no value"),
        ("#! target: jax torch", "only a name"),
        ("#! target -> jax", "only a name"),
        ("#! target: jax  #! reference: paddle", "a line of its own"),
    ],
)
def test_bad_headers(tmp_path, header, message):
    with pytest.raises(CaseFileError, match=message):
        read(tmp_path / "a.txt", f"{header}\nabs(2)\n".encode())


@pytest.mark.parametrize(
    "line",
    [
        "#! target = jax, mode = compiled",
        "#!target jax,mode=compiled",
        "#！target：jax，mode＝compiled",
        "# ! target: jax,mode=compiled",
        "#!! Target: 'jax,mode=compiled'  # why",
        "#!\u00a0target\u200b\tjax,mode=compiled",
    ],
)
def test_a_header_as_people_write_it(tmp_path, line):
    assert read(tmp_path / "a.txt", f"{line}\nabs(2)\n".encode())[0] == Header(("jax,mode=compiled",))


@pytest.mark.parametrize(
    "line",
    [
        "#!/usr/bin/env -S tensorspec check",
        "#! /bin/sh",
        "#!pytest --tscase=a.txt",
        "#! large tensors",
        "#!!! note: slow",
        "# ! reference results are slow",
        "#! 注意：很慢",
        "# target: jax",
        "# #! target: jax",
    ],
)
def test_comments_stay_comments(tmp_path, line):
    header, cases = read(tmp_path / "a.txt", f"{line}\nabs(2)\n{line}\n".encode())
    assert (header, len(cases)) == (Header(), 1)


def test_an_overlong_line_is_one_bad_line(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text(f"abs({'1,' * MAX_LINE * 4})\n{' ' * MAX_LINE * 2}abs(1)\nabs(2)\n")
    *long, after = all_entries(open_source(path))
    assert ["longer than" in each.problem[0] for each in long] == [True, True]
    assert (after.line, after.case.args) == (3, (2,))


def test_an_endless_line_is_refused_in_bounded_memory(tmp_path):
    path = tmp_path / "a.txt.gz"
    path.write_bytes(gzip.compress(b"a" * (1 << 20)) * 1000)
    tracemalloc.start()
    with pytest.raises(CaseFileError, match="over 64 MB"):
        open_source(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


def test_a_cut_archive_is_an_error_not_fewer_cases(tmp_path):
    with pytest.raises(CaseFileError, match="cannot read"):
        read(tmp_path / "a.txt.xz", lzma.compress("".join(f"abs({n})\n" for n in range(9999)).encode())[:-30])

import contextlib
import hashlib
import itertools
import struct
from pathlib import Path

import msgpack
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import cases

from pytest_tensorspec.cases import store
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import CaseFileError
from pytest_tensorspec.cases.packing import Packer
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.selection import Selection
from pytest_tensorspec.cases.sources import all_entries, open_source

VERSION_1 = Path(__file__).parents[1] / "released" / "written" / "version_1.tscase"


def pack(path, lines):
    with contextlib.closing(Packer(lambda case: None)) as packer:
        for line in lines:
            packer.add_line(line)
        packer.write(path, Header())
    return open_source(path)


def contents(source):
    return sorted((entry.id, render_case(entry.case), entry.case.traced) for entry in all_entries(source))


def sealed(path, block, ops):
    """A file with a right checksum around whatever is given."""
    data = store.PREAMBLE.pack(store.MAGIC, 1) + block
    index = {"header": [], "blocks": [[store.PREAMBLE.size, len(block)]], "ops": ops}
    data += zstandard.compress(msgpack.packb(index)) + struct.pack("<Q", len(data))
    path.write_bytes(data + hashlib.sha256(data).digest())
    return path


def test_a_version_1_file_opens_whole():
    packed, text = open_source(VERSION_1), open_source(VERSION_1.with_suffix(".txt"))
    assert contents(packed) == contents(text)
    assert len(contents(packed)) == 7
    assert packed.header == text.header == Header(("jax,mode=compiled",), "torch")


def test_the_documented_layout_is_enough_to_read_it():
    data = VERSION_1.read_bytes()
    assert data[:12] == b"\x89TSCASE\n\x01\0\0\0"
    assert data[-32:] == hashlib.sha256(data[:-32]).digest()
    index = msgpack.unpackb(zstandard.decompress(data[int.from_bytes(data[-40:-32], "little") : -40]))
    texts = []
    for offset, length in index["blocks"]:
        for template, _, count, encoded in zip(
            *msgpack.unpackb(zstandard.decompress(data[offset : offset + length])), strict=True
        ):
            columns, encoded = [], msgpack.unpackb(encoded)
            for kind, content in zip(encoded[::2], encoded[1::2], strict=True):
                columns.append(
                    list(itertools.accumulate(content))
                    if kind == 0
                    else content
                    if kind == 1
                    else columns[content]
                    if kind == 2
                    else [content] * count
                )
            texts += [
                template.replace("\0", "%d") % tuple(column[row] for column in columns)
                for row in range(count)
            ]
    assert sorted(texts) == sorted(text for _, text, _ in contents(open_source(VERSION_1)))


@settings(max_examples=60)
@given(st.lists(cases, min_size=1, max_size=8))
def test_packing_loses_nothing(tmp_path_factory, chosen):
    source = pack(tmp_path_factory.mktemp("packed") / "a.tscase", map(render_case, chosen))
    assert sorted(text for _, text, _ in contents(source)) == sorted(set(map(render_case, chosen)))


@pytest.mark.parametrize(
    "value",
    ["7", "-7", "-0", "007", "1e-5", "1e5", "complex(1,2)", '"a 1"', "3.", "2j", str(10**20), "5 ) # 6"],
)
def test_the_quick_way_for_traced_lines_agrees_with_parsing(tmp_path, value):
    line = f'paddle.f(Tensor([2, 30],"float32"), {value}, )'
    (entry,) = all_entries(pack(tmp_path / "a.tscase", [line]))
    assert (entry.text, entry.case) == (render_case(parse_case(line)), parse_case(line))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    lines = [
        f'paddle.{op}(Tensor([{n}, {n % 7}],"int8"), )'
        for op, count in (("abs", 40_000), ("log", 30), ("sin", 2))
        for n in range(count)
    ]
    return pack(tmp_path_factory.mktemp("large") / "a.tscase", lines)


def selected(source, **options):
    selection = Selection(**options)
    return [entry.id for entry in source.entries(selection.picks([source.counts])[0], selection.in_shard)]


def test_one_op_is_read_without_the_others_blocks(large, monkeypatch):
    reads, unpacked = [], store._unpacked
    monkeypatch.setattr(
        store, "_unpacked", lambda *arguments: reads.append(arguments) or unpacked(*arguments)
    )
    fresh = open_source(large.path)
    assert len(selected(fresh, op="log")) == 30
    assert (len(reads), len(fresh._blocks)) == (2, 3)


def test_shards_are_disjoint_complete_and_even(large):
    shards = [selected(large, shard=(number, 3)) for number in (1, 2, 3)]
    assert len(set().union(*shards)) == sum(map(len, shards)) == 40_032
    assert min(map(len, shards)) > 13_000


def test_a_shard_does_not_depend_on_the_rest_of_the_file(large, tmp_path):
    small = pack(
        tmp_path / "b.tscase", [f'paddle.log(Tensor([{n}, {n % 7}],"int8"), )' for n in range(10, 30)]
    )
    assert set(selected(small, shard=(1, 2))) == set(selected(large, op="log", shard=(1, 2))) & set(
        selected(small)
    )


def test_a_sample_is_seeded_and_spread_over_ops(large):
    sample = selected(large, sample=40)
    assert [sum(each.startswith(op) for each in sample) for op in ("abs", "log", "sin")] == [19, 19, 2]
    assert sample == selected(large, sample=40) != selected(large, sample=40, seed=1)
    assert len(selected(large, sample=2)) == 2


def test_an_op_is_chosen_by_its_name_or_by_a_pattern():
    counts = [{"abs": 1, "Tensor.abs": 1, "nn.relu": 1}]
    assert [set(Selection(op).picks(counts)[0]) for op in ("abs", "abs$", r"^nn\.")] == [
        {"abs"},
        {"abs", "Tensor.abs"},
        {"nn.relu"},
    ]


def test_every_cut_and_every_altered_byte_is_an_error(tmp_path):
    data, path = VERSION_1.read_bytes(), tmp_path / "a.tscase"
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(CaseFileError, match=r"a\.tscase"):
                open_source(path)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (store.PREAMBLE.pack(store.MAGIC, 3) + bytes(60), "version 3, newer"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 3\n", "git lfs pull"),
        (VERSION_1.read_bytes().replace(b"\n", b"\r\n"), "altered"),
        (b"PK\x03\x04\0\0\0\x01\x02", "neither text nor"),
        (b"# nothing\n\n", "holds no cases"),
    ],
    ids=["newer", "lfs", "crlf", "binary", "empty"],
)
def test_files_that_are_not_cases_say_why(tmp_path, data, message):
    (tmp_path / "a.tscase").write_bytes(data)
    with pytest.raises(CaseFileError, match=message):
        open_source(tmp_path / "a.tscase")


def test_a_block_that_would_decompress_past_the_limit_is_refused(tmp_path):
    bomb = zstandard.compress(bytes(store.MAX_DECOMPRESSED + 1))
    with pytest.raises(CaseFileError, match="over the limit"):
        contents(open_source(sealed(tmp_path / "a.tscase", bomb, {"abs": [[0, 0, 1]]})))


def test_a_template_that_is_not_canonical_is_still_read(tmp_path):
    block = zstandard.compress(
        msgpack.packb([["abs(\0,\0,)(-"], [False], [1], [msgpack.packb([3, 1, 3, 2])]])
    )
    (entry,) = all_entries(open_source(sealed(tmp_path / "a.tscase", block, {"abs": [[0, 0, 1]]})))
    assert (entry.text, entry.case) == ("abs(1,2,)(-", None)
    with pytest.raises(CaseFileError, match="negative"):
        open_source(sealed(tmp_path / "a.tscase", block, {"abs": [[0, 0, -2]]}))


_junk = st.recursive(
    st.integers(-2, 5)
    | st.sampled_from([2**40, None, "abs(\0)", "abs()", b"\x92\x03\x01", b"\x92\x01\x91\xa1a", b"\x90", 1.5]),
    lambda inner: st.lists(inner, max_size=4),
)


@settings(max_examples=400)
@given(
    _junk | st.lists(st.lists(_junk, min_size=1, max_size=1), min_size=4, max_size=4),
    st.just([[0, 0, 1]]) | _junk,
)
def test_a_well_sealed_file_of_junk_gives_cases_or_our_error(tmp_path_factory, block, parts):
    path = sealed(
        tmp_path_factory.getbasetemp() / "junk.tscase",
        zstandard.compress(msgpack.packb(block)),
        {"abs": parts},
    )
    try:
        source = open_source(path)
        assert len(list(all_entries(source))) == source.counts["abs"]
    except CaseFileError as error:
        assert "junk.tscase" in str(error)  # noqa: PT017

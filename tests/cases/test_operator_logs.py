"""PyTorch's operator logs as case files, and torch's spellings of values."""

import pytest

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.text_file import TextFile
from pytest_tensorspec.catalog import Catalog

CATALOG = Catalog()
LOG = """\
Operator: aten.mm.default
cnt: 12, ((T([16, 8], f16, stride=(1, 16)), T([8, 4], f16)), {})
cnt: 1, ((T([16, 8], f16), T([8, 4], f16)), {})
Operator: aten._to_copy.default
cnt: 1, ((T([2], i64),), {'dtype': f16, 'layout': torch.strided, 'device': 'cuda'})
Operator: aten.embedding.default
cnt: 1, ((T([50, 8], bf16), T([2, 4], i64)), {})
"""


def lines_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log.txt").write_bytes(text.encode(encoding))
    return list(TextFile(tmp_path / "log.txt").lines())


def test_each_counted_line_is_a_call_with_its_strides(tmp_path):
    assert [(number, render_case(parse_case(line))) for number, line in lines_of(tmp_path, LOG)] == [
        (
            2,
            "torch.ops.aten.mm.default(Tensor.float16((16, 8)).state(strides=(1, 16)), Tensor.float16((8, 4)))",
        ),
        (3, "torch.ops.aten.mm.default(Tensor.float16((16, 8)), Tensor.float16((8, 4)))"),
        (5, "torch.ops.aten._to_copy.default(Tensor.int64((2,)), dtype=float16, layout=torch.strided)"),
        (7, "torch.ops.aten.embedding.default(Tensor.bfloat16((50, 8)), Tensor.int64((2, 4)))"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_log_saved_on_windows_is_the_same(tmp_path, encoding):
    assert lines_of(tmp_path, LOG.replace("\n", "\r\n"), encoding) == lines_of(tmp_path, LOG)


def test_indices_are_valid_and_ids_survive_the_domains(tmp_path):
    entries = [read_entry(line) for _, line in lines_of(tmp_path, LOG)]
    completed = [CATALOG.complete(entry.case) for entry in entries]
    assert completed[-1].args[1].constraints.given() == {"low": 0, "high": 50}
    assert not any(spec.need_grad for case in completed for spec in case.tensors)
    ids = [read_entry(render_case(case)).id for case in completed]
    assert ids == [entry.id for entry in entries]
    assert len(set(ids)) == len(ids)


@pytest.mark.parametrize(
    "text",
    [
        "cnt: 1, ((T([2], f16),), {})",
        "Operator: aten.abs.default\nOperator aten.neg.default\ncnt: 1, ((T([2], f16),), {})",
        "Operator: aten.abs.default\ncnt: 1, ((T([2], f16),",
        "Operator: aten.abs.default\ncnt: 1, ((T([2], f17),), {})",
    ],
)
def test_a_broken_line_is_an_error_and_no_call_of_another_operator(tmp_path, text):
    with pytest.raises(CaseError):
        parse_case(lines_of(tmp_path, text)[-1][1])


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("Tensor.float32(4, 8)", "Tensor.float32((4, 8))"),
        ("Tensor.float32(4, requires_grad=True)", "Tensor.float32((4,)).state(need_grad=True)"),
        ("Tensor.float32((4,)).state(requires_grad=True)", "Tensor.float32((4,)).state(need_grad=True)"),
        ("torch.long, torch.half, jnp.float32", "int64, float16, float32"),
        ("torch.Size([2, 3]), float('-inf'), -torch.inf, jnp.nan", "(2, 3), -inf, -inf, nan"),
    ],
)
def test_torchs_spellings_give_the_same_id(typed, canonical):
    assert read_entry(f"F.relu({typed})").id == read_entry(f"torch.nn.functional.relu({canonical})").id

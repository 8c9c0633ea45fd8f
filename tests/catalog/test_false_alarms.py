"""Sound calls that a mapping or a domain could make fail."""

import pytest
from support import PYPROJECT, Lab

from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.catalog import Catalog

PLACEHOLDERS = ("none", "uninitialised", "empty", "garbage", "other")
TARGETS = {name: f'PLACEHOLDER = "{name}"' for name in PLACEHOLDERS}
TARGETS |= {f"spoilt_{at}": f'PLACEHOLDER = "empty", SPOILT = "{at}"' for at in (0, 1)}

ROWS, VECTOR = "Tensor.float32((5, 24))", "Tensor.float32((24,))"
ADDED = f"bias={VECTOR}, residual={ROWS}"
WITH_ONE_RESULT = [
    f"incubate.nn.fused_rms_norm({ROWS}, {VECTOR}, None, 1e-05, begin_norm_axis=1)",
    f"incubate.nn.fused_layer_norm({ROWS}, {VECTOR}, {VECTOR}, 1e-05)",
    f"incubate.nn.fused_layer_norm({ROWS}, None, None, 1e-05, 0.5, {ADDED})",
]
WITH_TWO_RESULTS = [
    f"incubate.nn.fused_rms_norm({ROWS}, {VECTOR}, {VECTOR}, 1e-05, {ADDED})",
    f"incubate.nn.fused_layer_norm({ROWS}, {VECTOR}, None, 1e-05, 0.5, {ADDED})",
]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    tables = (
        f'[tool.tensorspec.targets.norms_{name}]\nframework = "paddle"\n'
        f'backend = "placeholders:PlaceholderBackend"\nenv = {{ {variables} }}\n'
        for name, variables in TARGETS.items()
    )
    made = Lab(tmp_path_factory.mktemp("stand_ins"), PYPROJECT + "".join(tables))
    yield made
    made.close()


@pytest.mark.parametrize("placeholder", PLACEHOLDERS)
def test_a_fused_norm_passes_whatever_its_placeholders_hold(stand_ins, placeholder):
    for text in WITH_ONE_RESULT + WITH_TWO_RESULTS:
        verdict = stand_ins.judge(text, f"norms_{placeholder}")
        assert verdict.passed, (text, verdict.reason)


@pytest.mark.parametrize(
    ("position", "texts"),
    [(0, WITH_ONE_RESULT + WITH_TWO_RESULTS), (1, WITH_TWO_RESULTS)],
    ids=["norm", "sum"],
)
def test_a_fused_norms_real_results_are_still_compared(stand_ins, position, texts):
    for text in texts:
        verdict = stand_ins.judge(text, f"norms_spoilt_{position}")
        assert [each.output.name for each in verdict.tensors if not each.passed] == [f"out.{position}"], text


@pytest.mark.parametrize("framework", ["paddle", "torch", "jax"])
def test_a_dense_bias_is_added_to_the_stored_sites_alone(lab, framework):
    text = (
        "sparse.add(Tensor.float32((3, 2)).values([1, 0, 0, 0, 2, 3]), Tensor.float32((2,)).values([10, 20]))"
    )
    assert lab.values(text, framework)["out"].tolist() == [[11, 20], [0, 0], [12, 23]]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "complex64"])
def test_a_traced_sum_with_a_bias_passes_with_its_gradients(lab, dtype):
    verdict = lab.judge(f'paddle.sparse.add(Tensor([4, 6, 3],"{dtype}"), Tensor([3],"{dtype}"), )')
    assert verdict.passed, verdict.reason
    assert len(verdict.tensors) == (1 if dtype == "int64" else 3)


@pytest.mark.parametrize(
    ("op", "shape"), [("add", [6, 3]), ("add", [1]), ("subtract", [3]), ("multiply", [3]), ("divide", [3])]
)
def test_sparse_operands_of_different_shapes_are_invalid_on_both_sides(lab, op, shape):
    verdict = lab.judge(f'paddle.sparse.{op}(Tensor([4, 6, 3],"float32"), Tensor({shape},"float32"), )')
    assert verdict.outcome == "invalid", verdict.reason


@pytest.mark.parametrize("op", ["nanmean", "nanmedian"])
@pytest.mark.parametrize(("rows", "has_nan"), [(2, False), (8, True)])
def test_a_traced_line_gets_no_slice_that_is_all_nan(lab, op, rows, has_nan):
    line = f'paddle.{op}(Tensor([{rows}, 5000],"float32"), axis=0, )'
    assert lab.judge(line).passed
    assert Catalog().complete(parse_case(line)).tensors[0].constraints.has_nan == has_nan

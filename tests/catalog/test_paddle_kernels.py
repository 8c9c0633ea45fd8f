"""The forms of traced Paddle lines: sizes, places and strides, `_C_ops`, `paddle.compat`, experts and float8."""

import subprocess

import numpy as np
import pytest
from support import ROOT, Lab

from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.paddle_names import COMPAT

CATALOG = Catalog()
SUITE = [each.case for each in all_entries(open_source(ROOT / "cases" / "paddle_kernels.tscase"))]
X, ONE = 'Tensor([4, 8],"float32")', 'Tensor([1],"float32")'
STEP = f"{X}, {X}, {ONE}, {X}, {X}, None, {ONE}, {ONE}, None, None"
ADAMW = f"paddle._C_ops.adamw_({STEP}, 0.9, 0.99, 1e-08, 1.0, 0.1, True, False, 1000, False, False, False, )"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ('Tensor(paddle.Size([2, 3]),"int8")', "Tensor.int8((2, 3))"),
        ('Tensor(paddle.Size([]),"int8",place=Place(gpu:7))', "Tensor.int8(())"),
        ('Tensor([2, 3],"int8",is_contiguous=True,strides=[3, 1])', "Tensor.int8((2, 3))"),
        (
            'Tensor([2, 3],"int8",is_contiguous=False,strides=[1, 2])',
            "Tensor.int8((2, 3)).state(strides=(1, 2))",
        ),
        ('Tensor([2, 3],"int8",is_contiguous=False)', "Tensor.int8((2, 3)).state(strides=(6, 2))"),
        ("paddle.Size([2, 3]), Place(cpu), Place(npu:1)", "[2, 3], Place(own), Place(own)"),
    ],
)
def test_a_traced_value_is_read_and_written_again(written, read):
    text = render_case(parse_case(f"paddle.f({written}, )"))
    assert (text, render_case(parse_case(text))) == (f"f({read})", f"f({read})")


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ('Tensor([2],"int8",stride=[1])', "strides"),
        ('Tensor([2],"int8",strides=[1, 2])', "each axis"),
        ('Tensor([2],"int8",is_contiguous=0)', "True or False"),
        ("Place(gpu:x)", "a device's number"),
        ("paddle.Size(3)", "a shape"),
    ],
)
def test_a_bad_traced_value_is_named(written, named):
    with pytest.raises(CaseError, match=named):
        parse_case(f"paddle.f({written})")


def test_traced_strides_are_part_of_the_id_before_and_after_the_domains():
    plain, strided = (
        parse_case(f'paddle.log(Tensor([2, 3],"float32"{more}))') for more in ("", ",strides=[1, 2]")
    )
    assert case_id(CATALOG.complete(strided)) == case_id(strided) != case_id(plain)


@pytest.mark.parametrize(
    "name",
    [
        *("read_file", "print", "check_numerics", "run_program", "_run_python_op", "all_reduce_", "c_concat"),
        *("send_v2", "broadcast", "set_parameter", "set_", "core.globals", "__loader__"),
    ],
)
def test_a_kernel_that_is_no_tensor_operation_is_refused(name):
    for text in (f"paddle._C_ops.{name}({X})", f"x = Tensor.float32((2,)); _C_ops.{name}(x)"):
        with pytest.raises(CaseError):
            CATALOG.check(parse_case(text))


def test_the_guard_lets_ordinary_kernels_pass():
    names = ["p_norm", "dist", "send_u_recv", "reduce_as", "broadcast_tensors", "set_value", "all"]
    assert [CATALOG.op(f"_C_ops.{name}").why_unmapped("paddle", "paddle") for name in names] == [None] * 7
    assert {case.op for case in SUITE} >= set(COMPAT)


@pytest.mark.parametrize(
    "text",
    [
        ADAMW,
        f"paddle._C_ops.scale_({X}, 0.5, 1.0, True, )",
        f"paddle._C_ops.sum({X}, list[], None, False, )",
        f"paddle._C_ops.matmul_grad({X}, {X}, Tensor([4, 4],'float32'), False, True, )",
        "paddle._C_ops.full(list[3,], 0.3, Dtype(float32), Place(gpu:3), )",
        f"paddle.compat.max({X}, dim=1, )",
        'paddle.exp(Tensor([4, 8],"float32",place=Place(gpu:0),is_contiguous=False,strides=[1, 4]), )',
    ],
)
def test_a_line_passes_against_torch_and_a_wrong_kernel_fails(lab, text):
    verdict = lab.judge(text)
    assert verdict.passed, verdict.reason
    assert lab.judge(text, "planted_values").outcome == "mismatch"


def test_a_kernel_without_a_binding_runs_between_two_paddles(lab):
    text = f"paddle._C_ops.l1_norm({X}, )"
    assert "every side must be paddle" in lab.judge(text).reason
    assert lab.judge(text, "paddle", "paddle").passed
    assert lab.judge(text, "planted_values", "paddle").outcome == "mismatch"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"paddle._C_ops.from_a_later_build({X}, )", "paddle._C_ops.from_a_later_build is missing"),
        (f'paddle._C_ops._run_custom_op("mine", {X}, )', "lacks the custom op 'mine'"),
    ],
)
def test_what_the_build_lacks_is_skipped_by_name(lab, text, named):
    verdict = lab.judge(text, "paddle", "paddle")
    assert (verdict.outcome, named in verdict.reason) == ("unsupported", True), verdict.reason


ROUTES = "Tensor.int32((3, 2)).values([1, 0, -1, 1, -1, -1])"


def test_tokens_go_to_their_experts_and_come_back(lab):
    tokens = "Tensor.bfloat16((3, 1)).values([1, 2, 4])"
    odds = "Tensor.float32((3, 2)).values([0.25, 0.75, 9, 0.5, 9, 9])"
    sent = lab.values(f"nn.moe_permute({tokens}, None, {ROUTES}, {odds}, 2, [1, 2], 2)", "torch")
    assert {name: each.ravel().tolist() for name, each in sent.items()} == {
        "out.0": [1, 0, 1, 2],
        "out.1": [0, 2, -1, 3, -1, -1],
        "out.2": [0.75, 0, 0.25, 0.5],
    }
    rows, rowmap = (
        "Tensor.bfloat16((4, 1)).values([1, 7, 1, 2])",
        "Tensor.int32((3, 2)).values([0, 2, -1, 3, -1, -1])",
    )
    odds = "Tensor.float32((4,)).values([0.75, 7, 0.25, 0.5])"
    back = lab.values(f"nn.moe_unpermute({rows}, {rowmap}, {ROUTES}, {odds}, 3, 2)", "torch")
    assert [each.ravel().tolist() for each in back.values()] == [[2, 2, 0], [0.25, 0.75, 0, 0.5, 0, 0]]


@pytest.mark.parametrize(("tokens", "outcome"), [(12, "passed"), (3000, "unsupported")])
def test_a_traced_routing_fits_its_counts_or_the_case_is_skipped(lab, tokens, outcome):
    routing = f'Tensor([{tokens}, 2],"int32"), Tensor([{tokens}, 2],"float32"), 3, list[12,3,7,], 8'
    text = f'paddle.nn.functional.moe_permute(Tensor([{tokens}, 4],"bfloat16"), None, {routing}, )'
    assert lab.judge(text, "torch", None).outcome == outcome


def test_a_block_is_scaled_by_a_power_of_two(lab):
    found = lab.values("incubate.nn.fp8_quant_blockwise(Tensor.bfloat16((4, 256)).values(3))", "torch")
    assert np.array_equal(found["out.0"], np.full((4, 256), 384))
    assert np.array_equal(found["out.1"], np.full((2, 4), 1 / 128))


@pytest.mark.slow
def test_the_whole_suite_passes(lab):
    verdicts = {case.op: verdict for case in SUITE if not (verdict := lab.judge(render_case(case))).passed}
    assert list(verdicts) == ["_C_ops.fused_linear_param_grad_add"]
    assert "is not registered" in verdicts["_C_ops.fused_linear_param_grad_add"].reason


SOURCE = """
#include <cstdlib>
#include "paddle/extension.h"

std::vector<paddle::Tensor> Twice(const paddle::Tensor& x) {
  auto out = paddle::empty_like(x);
  for (int at = 0; at < x.numel(); ++at) out.data<float>()[at] = x.data<float>()[at] * (std::getenv("WRONG") ? 3 : 2);
  return {out};
}
PD_BUILD_OP(twice).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Twice));
"""
MODULE = """
from pathlib import Path
from paddle.utils.cpp_extension import load_op_meta_info_and_register_op

load_op_meta_info_and_register_op(str(Path(__file__).with_name("twice.so")))
"""
CONFIGURATION = """
[tool.tensorspec]
paddle_custom_ops = ["my_ops"]
targets.wrong = { framework = "paddle", env = { WRONG = "1" } }
"""


@pytest.mark.slow
def test_a_custom_op_runs_once_its_module_is_named(lab, tmp_path):
    ask = "import paddle; print(paddle.__path__[0])"
    home = subprocess.run([lab.python("paddle"), "-c", ask], capture_output=True, text=True).stdout.strip()
    (tmp_path / "twice.cc").write_text(SOURCE)
    (tmp_path / "my_ops.py").write_text(MODULE)
    headers = [f"-I{home}/include", f"-I{home}/include/third_party", "-DPADDLE_NO_PYTHON"]
    build = ["c++", "-std=c++17", "-shared", "-fPIC", *headers, "twice.cc", f"{home}/base/libpaddle.so"]
    subprocess.run([*build, "-o", "twice.so"], cwd=tmp_path, check=True)
    own = Lab(tmp_path, CONFIGURATION)
    try:
        text = f'paddle._C_ops._run_custom_op("twice", {X}, )'
        verdict = own.judge(text, "paddle", "paddle")
        assert verdict.passed, verdict.reason
        assert own.judge(text, "wrong", "paddle").outcome == "mismatch"
        assert own.judge(text.replace("twice", "thrice"), "paddle", None).outcome == "unsupported"
    finally:
        own.close()

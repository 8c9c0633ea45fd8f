"""No kernel may pass by ignoring its data.

A constant planted in one result of an op passes exactly if the right result is that constant in all of the op's
cases. So these tests compute the right results, on torch, and look for those that never vary.
"""

import re
from collections import defaultdict

import numpy as np
import pytest
from support import ROOT

from framework_workers.datagen import generate
from framework_workers.datagen.storage import decode
from framework_workers.execute.replies import Compare
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.sides import TARGET

CATALOG = Catalog()

RIGHTLY_CONSTANT = {
    r"((zeros|ones)(_like)?|Tensor\.(new_zeros|new_ones|new_full|zero_)) out": "the op fills a tensor",
    r"Tensor\.(zero_|fill_|detach) grad\.x": "the result does not depend on x, or is cut off from it",
    r"(ceil|floor|round|trunc|sign|heaviside) grad\.(x|input)": "a step function has the derivative 0",
    r"sgn grad\.x": "0 for real numbers; JAX's complex gradient is a known defect, so no shared case asks for it",
    r"copysign grad\.y": "only the sign of y counts",
    r"Tensor\.is_coalesced out": "a sparse tensor that is made from a dense one is coalesced",
    r".* out(\.\d)?\.(in_support|mask_is_shared|below)": "a view's test of a property that every right result has",
    r"linalg\.lu out\.0\.growth": "a view's bound on the factors, which partial pivoting keeps",
    r"linalg\.(svd|pca)_lowrank out\.1": "the view compares the singular values in the product of the factors",
    r"nn\.\w*max_pool\dd out\.1": "the view compares the mask by what it selects, as out.1.selected",
}
"""Patterns for a catalog entry and the name of a result."""


def results_of(lab, text, seed):
    """The results whose values are compared, by name. A gradient that is not given counts as zeros."""
    found = {}

    def collect(run):
        for output in run.reply(TARGET).outputs:
            if output.compare in (Compare.VALUE, Compare.ABSENT):
                found[output.name] = np.array(run.values(output)).reshape(-1)

    lab.result(text, "torch", None, inspect=collect, seed=seed)
    return found


def constants(lab, texts, seeds):
    """The results that have one value, or none, in all of those cases. Each comes with its values."""
    arrays = defaultdict(list)
    for text in texts:
        for seed in seeds:
            for name, values in results_of(lab, text, seed).items():
                arrays[name].append(values.astype(complex))
    distinct = {name: np.unique(np.concatenate(parts)) for name, parts in arrays.items()}
    return {name: values.tolist() for name, values in distinct.items() if values.size <= 1}


def plantable(lab, texts):
    """The names of the results in which a constant passes.

    With the default seed that is any which is only 0, only 1 or empty. Another value, such as a single sum, is
    no constant that a kernel could know, unless other seeds give it too.
    """
    found = constants(lab, texts, [0])
    plain = {name for name, values in found.items() if values in ([], [0], [1])}
    if found.keys() - plain:
        return plain | (found.keys() & constants(lab, texts, range(4)).keys())
    return plain


def test_no_constant_passes_the_shipped_cases_of_an_op(lab):
    texts_by_op = defaultdict(list)
    for entry in all_entries(open_source(ROOT / "cases" / "paddle_vs_torch.tscase")):
        texts_by_op[entry.op].append(entry.text)
    unexplained, used = [], set()
    for op, texts in texts_by_op.items():
        for result in sorted(plantable(lab, texts)):
            subject = f"{CATALOG.origin(op).entry} {result}"
            reasons = {pattern for pattern in RIGHTLY_CONSTANT if re.fullmatch(pattern, subject)}
            used |= reasons
            if not reasons:
                unexplained.append(f"{op} {result}")
    assert not unexplained, f"cases/src needs a case with another value for: {unexplained}"
    assert used == RIGHTLY_CONSTANT.keys()


def traced(op, *arguments):
    return f"paddle.{op}({', '.join(map(str, arguments))}, )"


def tensor(dtype, *shape):
    return f'Tensor({list(shape)},"{dtype}")'


ONE_OF_EACH_KIND = ("bool", "int32", "float16", "complex64")
INEXACT = ("float32", "complex128")
TRACED = [
    *(traced(op, tensor(dtype, 9, 11)) for op in ("all", "any") for dtype in ONE_OF_EACH_KIND),
    traced("any", tensor("int64", 6, 70), "axis=1"),
    *(traced("equal_all", *[tensor(dtype, 7, 9)] * 2) for dtype in ("bool", "int64", "float64")),
    *(traced("allclose", *[tensor(dtype, 7, 9)] * 2) for dtype in ("bool", "int64", "float16", *INEXACT)),
    traced("isclose", *[tensor("complex64", 7, 9)] * 2),
    *(
        traced(op, tensor(dtype, length))
        for op in ("isnan", "isinf", "isfinite")
        for dtype in INEXACT
        for length in (1, 3, 23)
    ),
    traced("isneginf", tensor("float32", 1)),
    traced("isreal", tensor("complex64", 19, 23)),
    *(traced(op, tensor("float32", 1)) for op in ("logical_not", "Tensor.__bool__", "count_nonzero")),
    traced("count_nonzero", tensor("complex64", 7, 9), "axis=1"),
    *(traced("equal", tensor(dtype, 1), tensor(dtype, 1)) for dtype in INEXACT),
    *(traced("linalg.matrix_rank", tensor(dtype, 7, 9)) for dtype in INEXACT),
    traced("linalg.matrix_rank", tensor("float64", 7, 7), "hermitian=True"),
    traced("linalg.vector_norm", tensor("float32", 7, 9), "p=0", "axis=1"),
    traced("nn.functional.hardtanh", tensor("float32", 23), 10.5, 11.5),
    traced("nn.functional.thresholded_relu", tensor("float32", 23), 12.0),
    traced("nn.functional.softshrink", tensor("float32", 23), 12.0),
    traced("gather_nd", tensor("float32", 1, 70), tensor("int64", 700, 2)),
]


@pytest.mark.parametrize("line", TRACED)
def test_a_traced_line_has_more_than_one_answer(lab, line):
    """An `out` of many elements varies within one run. A single answer varies with the seed."""
    first = results_of(lab, line, 0)["out"]
    others = [first] if first.size > 3 else (results_of(lab, line, seed)["out"] for seed in range(1, 24))
    assert any((values != first[0]).any() for values in others)


def inputs_of(line):
    specs = CATALOG.complete(parse_case(line)).tensors
    return [decode(generate(spec, f"key/{at}"), spec.dtype) for at, spec in enumerate(specs)]


def cosine(a, b):
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


ROWS = tensor("float32", 300, 48)
LABELS = tensor("int64", 300)
GRID = tensor("float32", 2, 12, 12, 32)
BRANCHES = {
    traced("nn.functional.softplus", ROWS, 2, 25): lambda x: 2 * x > 25,
    traced("nn.functional.hardshrink", ROWS, 0.001): lambda x: abs(x) > 0.001,
    traced("logit", ROWS, 0.001): lambda x: x < 0.001,
    traced("sinc", ROWS): lambda x: x == 0,
    traced("renorm", ROWS, 3, 0, 70): lambda x: np.linalg.norm(x, 3, axis=1) > 70,
    traced("nn.functional.embedding", LABELS, ROWS, "max_norm=0.25"): (
        lambda _, weight: np.linalg.norm(weight, axis=1) > 0.25
    ),
    traced("nn.functional.smooth_l1_loss", ROWS, ROWS, "delta=9.0"): lambda x, y: abs(x - y) > 9,
    traced("nn.functional.cosine_embedding_loss", ROWS, ROWS, LABELS): lambda x, y, _: cosine(x, y) > 0,
    traced("nn.functional.cosine_embedding_loss", ROWS, ROWS, LABELS, -0.7): (
        lambda x, y, _: cosine(x, y) > -0.7
    ),
    traced("sparse.abs", tensor("complex64", 30, 9)): lambda x: x == 0,
    traced("sparse.add", GRID, tensor("float32", 32)): lambda x, _: x.any(-1),
    traced("sparse.nn.functional.subm_conv2d", GRID, tensor("float32", 3, 3, 32, 4)): lambda x, _: x.any(-1),
    traced(
        "sparse.nn.functional.attention", *[tensor("float32", 1, 2, 9, 4)] * 3, tensor("float32", 2, 9, 9)
    ): (lambda query, key, value, mask: mask != 0),
}
"""For each line, where its inputs take one branch of the op."""


@pytest.mark.parametrize("line", BRANCHES)
def test_a_traced_line_takes_both_branches(line):
    assert 0.05 < BRANCHES[line](*inputs_of(line)).mean() < 0.95


@pytest.mark.parametrize(("features", "scale"), [(8, None), (128, None), (128, 1.0), (64, 0.01)])
def test_attention_has_scores_that_do_not_saturate(features, scale):
    operands = [tensor("float32", 1, 90, 1, features)] * 3
    query, key, _ = inputs_of(
        traced("nn.functional.scaled_dot_product_attention", *operands, f"scale={scale}")
    )
    scores = query[0, :, 0] @ key[0, :, 0].T * (scale or features**-0.5)
    assert scores.std() == pytest.approx(1, abs=0.1)


def test_a_masked_softmax_gives_every_element_a_visible_share(lab):
    line = traced("incubate.softmax_mask_fuse_upper_triangle", tensor("float32", 1, 1, 32, 32))
    last_row = lab.values(line, "torch")["out"][0, 0, -1]
    assert last_row.min() > last_row.max() / 100


def test_allclose_is_sometimes_false_by_less_than_another_tolerance():
    x, y = CATALOG.complete(parse_case(traced("allclose", ROWS, ROWS, 0.0, 0.01))).tensors
    gaps = [abs(generate(x, f"{seed}/x") - generate(y, f"{seed}/y")).max() for seed in range(40)]
    assert any(0.01 < gap < 0.02 for gap in gaps)

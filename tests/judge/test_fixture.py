import subprocess

import ml_dtypes
import numpy as np
import pytest
from support import FRAMEWORKS, ROOT, with_path

from pytest_tensorspec import TensorspecError

X = np.linspace(-2, 2, 9, dtype="float32")


def test_nests_are_paired_by_name(tensor_comparator):
    verdict = tensor_comparator.compare(
        {"a": [X, None], "b": X * 1.001, "c": 1}, {"a": (X, None), "b": X, "d": 1}
    )
    assert [(tensor.name, tensor.passed) for tensor in verdict.tensors] == [
        ("out.a.0", True),
        ("out.b", False),
        ("out.c", False),
        ("out.d", False),
    ]
    assert (verdict.passed, verdict.outcome) == (False, "mismatch")


def test_assert_close_tells_what_differs(tensor_comparator):
    assert tensor_comparator.assert_close(np.nextafter(X, 9), X).passed
    with pytest.raises(AssertionError, match=r"(?s)8 of 9 elements differ.*worst at \[0\]: actual -2.002"):
        tensor_comparator.assert_close(X * 1.001, X)


@pytest.mark.parametrize(
    ("actual", "message"),
    [(X.astype("float64"), "dtype"), (X[None], "shape"), (X * np.nan, "NaNs"), (None, "None")],
)
def test_structure_is_checked_whatever_the_threshold(tensor_comparator, actual, message):
    with pytest.raises(AssertionError, match=message):
        tensor_comparator(actual, X, threshold=100)


def test_thresholds(tensor_comparator):
    assert tensor_comparator.compare(X * 1.01, X, threshold=1e-3).passed
    assert not tensor_comparator.compare(
        X * 1.01, X, name="g", threshold=["h: 1", "g: max_abs < 0.01"]
    ).passed


def test_an_exact_result_excuses_rounding_as_large_as_the_references(tensor_comparator):
    exact = X.astype("float64")
    actual, expected = X * np.float32(1 + 4e-5), X * np.float32(1 - 2e-5)
    assert not tensor_comparator.compare(actual, expected).passed
    assert tensor_comparator.compare(actual, expected, exact=exact).passed
    assert not tensor_comparator.compare(X * 1.001, X * 0.999, exact=exact).passed


def test_comparing_nothing_is_no_pass(tensor_comparator):
    with pytest.raises(AssertionError, match="inconclusive"):
        tensor_comparator({}, {})


def test_layouts_and_dtypes_of_numpy(tensor_comparator):
    assert tensor_comparator(np.stack([X, X]).T.astype(">f4"), np.stack([X, X], 1)).passed
    assert tensor_comparator(*[X.astype(ml_dtypes.bfloat16)] * 2).tensors[0].dtype == "bfloat16"
    with pytest.raises(TensorspecError, match="cannot compare a str"):
        tensor_comparator("a", "a")


MAKERS = {
    "paddle": "import paddle; make = lambda x, d: paddle.to_tensor(x, stop_gradient=False).astype(d).t()",
    "torch": "import torch; make = lambda x, d: torch.tensor(x, requires_grad=True).to(getattr(torch, d)).T",
    "jax": "import jax; make = lambda x, d: jax.numpy.asarray(x, d).T",
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_frameworks_arrays_in_its_own_interpreter(lab, tmp_path, framework):
    for package in ("pytest_tensorspec", "framework_workers"):
        (tmp_path / package).symlink_to(ROOT / package)
    code = f"""{MAKERS[framework]}
import sys, numpy as np
sys.path.append({str(ROOT.joinpath(np.__file__).parents[1])!r})
from pytest_tensorspec import TensorComparator
from pytest_tensorspec.config.settings import load_settings
compare, x = TensorComparator(load_settings()).compare, np.arange(6, dtype="float32").reshape(2, 3)
print([compare({{"k": [make(x, "float32")]}}, {{"k": [y]}}).passed for y in (x.T, x.T * 1.001)],
      [compare(make(x, "bfloat16"), make(y, "bfloat16")).passed for y in (x, x * 1.1)])
"""
    finished = subprocess.run(
        [lab.python(framework), "-c", code], env=with_path(tmp_path), capture_output=True, text=True
    )
    assert finished.stdout.strip() == "[True, False] [True, False]", finished.stderr

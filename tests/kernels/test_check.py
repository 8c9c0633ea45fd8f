"""`check` on numpy, which needs no other interpreter."""

import bdb
import collections
import ctypes
import dataclasses
import functools
import os
import sys
import traceback
import types
import warnings

import numpy as np
import pytest

from pytest_tensorspec import Tensor, TensorComparator, TensorspecError
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.kernels.ids import parameter_id

X = Tensor.float32((4, 32))


@pytest.fixture
def check():
    """Apart from this run, whose summary would list every planted fault."""
    return functools.partial(TensorComparator(load_settings()).check, framework="numpy")


def softmax(x, axis=-1):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def twice(x):
    return x + x


def test_a_sound_kernel_passes_with_its_own_rounding(check):
    verdict = check(lambda x: np.exp(x - np.logaddexp.reduce(x, -1, keepdims=True)), softmax, X)
    assert verdict.passed
    assert [(each.name, each.max_abs > 0) for each in verdict.tensors] == [("out", True)]


@pytest.mark.parametrize(
    ("kernel", "report"),
    [
        (
            lambda x: softmax(x) * np.float32(1.0001),
            r"(?s)mismatch.*case:  softmax\(Tensor.float32\(\(4, 32.*too large",
        ),
        (lambda x: softmax(x.astype("float64")), "dtype float64 against float32"),
        (lambda x: softmax(np.subtract(x, 1, out=x)), r"culprit: kernel\): input.x: kernel changed an input"),
        (lambda x: None, "None for kernel alone"),
        (lambda x: x.no_such_thing, "error: kernel raised: AttributeError"),
    ],
)
def test_a_wrong_kernel_raises_the_report(check, kernel, report):
    with pytest.raises(AssertionError, match=report):
        check(kernel, softmax, X)


@pytest.mark.parametrize("name", ["exp", "torch.exp", "randn"])
def test_the_name_of_a_known_op_brings_neither_its_rules_nor_its_definition(check, name):
    assert check(lambda x: 2 * x, twice, X, name=name).passed
    with pytest.raises(AssertionError, match="culprit: unknown"):
        check(np.exp, twice, X, name=name)


def refuse(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("both", "outcome"),
    [
        (refuse, "unsupported"),
        (lambda x: x * np.nan, "inconclusive"),
        (lambda x: None, "inconclusive"),
        (lambda: 0, "invalid"),
    ],
)
def test_learning_nothing_is_no_pass(check, both, outcome):
    with pytest.raises(AssertionError, match=f"^{outcome}"):
        check(both, both, X)


def test_the_float64_rerun_names_the_side_that_lost_precision(check):
    def lossy(x):
        return (x + x.dtype.type(1e4)) - x.dtype.type(1e4)

    with pytest.raises(AssertionError, match=r"(?s)culprit: kernel.*only kernel's out is far from it"):
        check(lossy, lambda x: x * 1, X)


def test_other_arguments_are_passed_as_they_are(check):
    given, seen = [object(), [1, 2], {"a": np.ones(2)}, np.float32(2), (0, 1), 10**30, "é\n"], []

    def kernel(pair, *rest, größe):
        seen.extend([*rest, pair[1]])
        return pair[0] * größe

    check(kernel, lambda pair, *rest, größe: größe * pair[0], [X, check], *given, kwargs={"größe": X})
    assert all(ours is theirs for ours, theirs in zip(seen[:5], given, strict=False))
    assert seen[5:8] == [*given[5:], check]


def test_specs_in_dicts_and_named_tuples_become_tensors(check):
    def layer(params, factor=1):
        return params["scale"] * params["pair"].weight + factor * params["pair"].bias

    params = {"scale": 2.0, "pair": collections.namedtuple("Pair", "weight bias")(X, X)}
    assert check(layer, layer, params, explore=10).passed
    with pytest.raises(AssertionError, match="mismatch: out"):
        check(functools.partial(layer, factor=2), layer, params)


def test_a_kernel_cannot_hand_its_reference_a_spoilt_array(check):
    def spoiling(x, weight):
        weight[0] = 0
        return x * weight

    weight = np.linspace(1, 2, 32, dtype="float32")
    record = dataclasses.make_dataclass("Record", ["weight"], slots=True)(weight)
    space, ordered = types.SimpleNamespace(weight=weight), collections.OrderedDict(weight=weight)
    for call in (
        (spoiling, np.multiply, X, weight),
        (lambda x: spoiling(x, weight), lambda x: x * weight, X),
        (lambda x, of: spoiling(x, of.weight), lambda x, of: x * of.weight, X, record),
        (lambda x: spoiling(x, space.weight), lambda x: x * ordered["weight"], X),
    ):
        with pytest.raises(AssertionError, match=r"input\.(of\.|ordered\.)?weight"):
            check(*call)
        assert weight[0] == 1
    assert check(lambda x: x * weight / 3 * 3, lambda x: x * weight, X, repeat=True, checks="layout").passed


WORKSPACE = np.zeros(X.shape)


def cumsum(x):
    return np.cumsum(x, -1, out=WORKSPACE).astype(x.dtype)


def test_a_workspace_is_the_kernels_own_unless_the_reference_reads_it_too(check):
    assert check(cumsum, lambda x: np.cumsum(x, -1), X).passed
    WORKSPACE[:] = 0
    with pytest.raises(AssertionError, match=r"input\.WORKSPACE"):
        check(cumsum, lambda x: np.stack([np.cumsum(row) for row in x if WORKSPACE.size]), X)


def test_exploring_finds_and_shrinks_what_the_written_call_misses(check):
    def without_tail(x):
        out = np.zeros_like(x)
        out[..., : x.shape[-1] // 4 * 4] = twice(x)[..., : x.shape[-1] // 4 * 4]
        return out

    assert check(without_tail, twice, X).passed
    with pytest.raises(
        AssertionError, match=r"shrunk: without_tail\(Tensor.float32\(\(1,\)\).values\(\[1.0\]\)\)"
    ):
        check(without_tail, twice, X, explore=20, dtypes=["float32"])
    assert check(lambda x: 2 * x, twice, X, explore=20, dtypes=["float32", "float64"]).passed


def test_repeating_finds_a_buffer_that_every_call_returns(check):
    buffer = np.empty(X.shape, "float32")
    assert check(lambda x: np.add(x, x, out=buffer), twice, X).passed
    with pytest.raises(AssertionError, match="overwrote out of the first"):
        check(lambda x: np.add(x, x, out=buffer), twice, X, repeat=True, explore=1)


def test_the_layout_check_needs_no_reference(check):
    assert check(twice, None, X, checks="layout").checks == {"layout": "passed"}
    with pytest.raises(AssertionError, match=r"layout\.out: with the inputs' axes reversed"):
        check(lambda x: x.ravel("K").reshape(x.shape), None, X, checks="layout")


def test_a_kernel_in_place_against_a_reference_that_returns_its_result(check):
    assert check(lambda x: x.__iadd__(x).sort(), lambda x: np.sort(2 * x), X, mutates="x").passed
    with pytest.raises(AssertionError, match="mismatch"):
        check(lambda x: x.sort(), lambda x: np.sort(2 * x), X, mutates="x")


def test_the_keys_of_an_entry_reach_the_judge_and_the_explorer(check):
    def rounding(x):
        return x / 3 * 3

    with pytest.raises(AssertionError, match="so it must be exact"):
        check(rounding, np.copy, X)
    assert check(rounding, np.copy, X, entry={"exact": False}).passed

    def reduce(x, mode, axis=0):
        return getattr(x, mode)(axis)

    call = (lambda x, mode: reduce(x, mode, axis=-1 if mode == "max" else 0), reduce, X, "sum")
    assert check(*call, explore=30).passed
    with pytest.raises(AssertionError, match=r"shrunk: reduce\(.*max"):
        check(*call, explore=30, entry={"choices": {"mode": ["sum", "max"]}})


def test_a_threshold_and_times(check):
    def near(x):
        return twice(x) * np.float32(1.001)

    verdict = check(near, twice, X, threshold="near/out: max_abs < 0.1", time=True)
    assert verdict.tensors[0].rule == "max_abs < 0.1"
    assert min(verdict.timing.target, verdict.timing.reference) > 0


def test_the_traceback_ends_where_the_kernel_raised_on_the_shrunk_call(check):
    def kernel(x):
        if x.size % 4:
            raise IndexError("past the end")
        return twice(x)

    with pytest.raises(AssertionError, match="past the end") as raised:
        check(kernel, twice, X, explore=20)
    frame = list(traceback.walk_tb(raised.tb))[-1][0]
    assert (frame.f_code, frame.f_locals["x"].size) == (kernel.__code__, 1)


@pytest.mark.parametrize(
    "ending", [bdb.BdbQuit, pytest.exit.Exception, pytest.skip.Exception, KeyboardInterrupt]
)
def test_what_ends_a_test_is_not_taken_for_the_kernels_failure(check, ending):
    def kernel(x):
        raise ending

    with pytest.raises(ending):
        check(kernel, twice, X)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([twice, None, X], {}, "the reference may be None only where there are checks"),
        ([np.ones(2), twice, X], {}, "two callables, not a ndarray"),
        ([twice, twice, X], {"framework": "numpi"}, "did you mean 'numpy'"),
        (
            [twice, twice, X],
            {"framework": "torch"},
            "framework='torch' in this process: No module named 'torch'",
        ),
        ([twice, twice, X], {"device": "cuda"}, "numpy has no device cuda"),
        ([twice, twice, X], {"device": "gpu"}, "unknown device"),
        ([twice, twice, X], {"explore": -1}, "explore takes a number"),
        ([twice, twice, X], {"checks": "slop"}, "did you mean 'slope'"),
        ([twice, twice, X], {"mutates": "y"}, r"twice\(x\) names 'y'"),
        ([twice, twice, X], {"dtypes": ["flaot32"]}, "did you mean 'float32'"),
        ([twice, twice, X], {"entry": {"tie": True}}, "did you mean 'ties'"),
        ([twice, twice, X], {"entry": {"like": "abs"}}, "unknown key 'like'"),
        ([twice, twice, X], {"kwargs": {"x": X}}, "x is given both"),
        ([twice, twice, X.state(need_grad=True)], {}, "numpy has no gradients"),
        ([twice, twice, [collections.OrderedDict(w=[X])]], {}, "x has a tensor spec inside its OrderedDict"),
    ],
)
def test_a_wrong_use_is_told(check, arguments, options, message):
    with pytest.raises(TensorspecError, match=message):
        check(*arguments, **options)


def fresh_memory_is_filled():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    address = libc.malloc(64 << 20)
    is_filled = any(ctypes.string_at(address + (32 << 20), 8))
    libc.free(ctypes.c_void_p(address))
    return is_filled


@pytest.mark.skipif(sys.platform != "linux", reason="it asks glibc")
def test_the_process_is_left_as_it_was(check):
    def state():
        random = np.random.get_state()
        return (
            random[1].tobytes(),
            random[2],
            np.geterr(),
            list(warnings.filters),
            os.listdir("/proc/self/fd"),
        )

    def noisy(x):
        filled.append(fresh_memory_is_filled())
        return np.log(x) * np.random.rand(*x.shape).astype(x.dtype)

    filled = []
    with np.errstate(all="raise"), warnings.catch_warnings(action="error"):
        before = state()
        assert check(noisy, noisy, X).passed
        assert state() == before
    assert (filled[0], fresh_memory_is_filled()) == (True, False)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (X, "float32:4x32"),
        (Tensor.bfloat16(()).state(need_grad=True), "bfloat16:scalar:grad"),
        (X.stats(min=0.5, sorted=True), "float32:4x32:min=0.5:sorted"),
        (X.values(2.0).state(strides=(1, 4), offset=3), "float32:4x32:values=2.0:strides=1x4:offset=3"),
        ((X, Tensor.int64((4,))), "float32:4x32-int64:4"),
        ((X, 1), None),
        ((), None),
    ],
)
def test_ids(value, expected):
    assert parameter_id(value) == expected

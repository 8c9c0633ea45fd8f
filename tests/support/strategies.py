"""Hypothesis strategies for specs and cases."""

import contextlib

from hypothesis import strategies as st

from framework_workers.spec import DTYPES, Device, SpecError, TensorSpec
from framework_workers.spec.stats import stat_types
from pytest_tensorspec.cases.model import Case

dtypes = st.sampled_from(list(DTYPES.values()))
shapes = st.one_of(
    st.lists(st.integers(0, 6), max_size=3).map(tuple),
    st.integers(1, 7).map(lambda length: (length, length)),
    st.just((2, 5, 5)),
)
_STATS = {
    "bool": st.just(True),
    "int": st.integers(-130, 260) | st.sampled_from([-(2**63), 2**63, 2**64, 2**31]),
    "float": st.sampled_from([0.0, 0.1, 0.25, 1.0, -1.0, 3.0, -7.5, 100.0, 1e-6, 6e4, -6e4, 1e300, -1e308]),
}


@st.composite
def specs(draw):
    spec = TensorSpec.of(draw(dtypes), draw(shapes))
    types = stat_types(type(spec.constraints))
    for name in draw(st.lists(st.sampled_from(list(types)), max_size=4)):
        with contextlib.suppress(SpecError):
            spec = spec.with_stats(**{name: draw(_STATS[types[name]])})
    element = st.booleans() | st.integers(-100, 100) | st.floats(width=16) | st.complex_numbers(width=64)
    with contextlib.suppress(SpecError):
        if draw(st.integers(0, 4)) == 0:
            spec = spec.with_values(draw(element | st.lists(element, min_size=spec.size, max_size=spec.size)))
    return spec.with_state(
        need_grad=spec.dtype.inexact and draw(st.booleans()), is_contiguous=draw(st.booleans())
    )


_leaves = st.one_of(
    st.sampled_from([None, True, False, ...]),
    st.integers(-(2**70), 2**70),
    st.floats(),
    st.complex_numbers(),
    st.text(st.characters(), max_size=8) | st.sampled_from(['a 1, "b" = (2', "{0}", "\\", "# 3"]),
    dtypes,
    st.builds(Device.cuda, st.integers(0, 7)),
    st.just(Device.cpu()),
    specs(),
)
values = st.recursive(
    _leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.builds(slice, inner, inner, inner)
    ),
    max_leaves=6,
)
cases = st.builds(
    Case,
    st.sampled_from(["abs", "nn.conv2d", "Tensor.__add__", "torch.nn.functional.relu", "fft.fft2"]),
    st.lists(values, max_size=3).map(tuple),
    st.dictionaries(
        st.sampled_from(["x", "y", "axis", "x1", "name", "list", "Tensor"]), values, max_size=3
    ).map(lambda d: tuple(d.items())),
    imported=st.booleans(),
)
_PIECES = [
    "abs",
    "paddle",
    ".",
    "(",
    ")",
    "[",
    "]",
    ",",
    "=",
    "Tensor",
    "float32",
    "int8",
    "bool",
    "complex64",
    "stats",
    "values",
    "state",
    "min",
    "max",
    "low",
    "unique",
    "True",
    "None",
    "-1",
    "0",
    "3",
    "1e400",
    "2j",
    "+",
    "-",
    "inf",
    "nan",
    '"a"',
    "'",
    '"',
    "\\",
    "#",
    "slice",
    "complex",
    "list",
    "tuple",
    "Dtype",
    "type",
    "numpy",
    "Device",
    "cuda",
    "...",
    "math",
    "imported",
    "need_grad",
    "（",
    "“",
    "99999999999999999999999",
    "rel",
    "max_abs",
    "<",
    "<=",
    "==",
    "and",
    "or",
    "allclose",
    "atol",
    ":",
    "default",
]
token_soup = st.lists(st.sampled_from(_PIECES), max_size=25).map(" ".join)

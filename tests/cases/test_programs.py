"""The grammar of programs, and their canonical text."""

import ast
import random

import pytest

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.names import op_of
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case

T = "Tensor.float32((3,))"


@pytest.mark.parametrize(
    ("written", "canonical", "op"),
    [
        ("x=T;abs(x) ;", "x = T; abs(x)", "program"),
        ("paddle.sqrt(paddle.abs(T))", "sqrt(abs(T))", "sqrt"),
        ("(abs(T)) + -2.5", "abs(T) + -2.5", "abs"),
        ("T*(1+2j)", "T * complex(1.0, 2.0)", "program"),
        (
            "n = 3; t = torch.float64; F.pad(T * n, [n, -n], z=t, a=1)",
            "torch.nn.functional.pad(T * 3, [3, -3], a=1, z=float64)",
            "torch.nn.functional.pad",
        ),
        (
            "x = T; x[0:, ::2, None, ..., -1]; x[(1,)]; x[()]; x[[0, 1]]",
            "x = T; x[0:, ::2, None, ..., -1]; x[1,]; x[()]; x[[0, 1]]",
            "program",
        ),
        (
            "x = T; x[x > 0] = -inf; x = x + x; (x, [x])",
            "x = T; x[x > 0] = -inf; x = x + x; (x, [x])",
            "program",
        ),
        ("x = T; (-2) ** x - -2 ** x", "x = T; (-2) ** x - -2 ** x", "program"),
        (
            "jnp.sum(jnp.abs(T), dtype=jnp.float32)",
            "jax.numpy.sum(jax.numpy.abs(T), dtype=float32)",
            "jax.numpy.sum",
        ),
        ("(abs(T));", "abs(T)", "abs"),
        ("a, b = split(T, 2); a + b", "a_b = split(T, 2); a = a_b[0]; b = a_b[1]; a + b", "program"),
        (
            "v_unused = T; v, _ = topk(v_unused, 1); v + v_unused",
            "v_unused = T; v_unused_ = topk(v_unused, 1); v = v_unused_[0]; _ = v_unused_[1]; v + v_unused",
            "program",
        ),
    ],
)
def test_canonical_text(written, canonical, op):
    written, canonical = (each.replace("T", T) for each in (written, canonical))
    case = parse_case(written)
    assert (render_case(case), case.op, op_of(canonical)) == (canonical, op, op)
    assert parse_case(canonical) == case
    assert read_entry(written).id == read_entry(canonical).id


def test_a_name_used_twice_is_one_tensor_and_others_are_numbered():
    case = parse_case(f"x = {T}; y = x * x + {T}; x = {T}; x + y")
    assert [name for name, _ in case.kwargs] == ["x", "arg1", "arg2"]


def expression(rng, depth):
    if not depth:
        return "x"
    first, second = (expression(rng, rng.randrange(depth)) for _ in range(2))
    symbol = rng.choice(
        ["+", "-", "*", "/", "//", "%", "**", "@", "&", "|", "^", "<<", ">>", "<", "==", ">="]
    )
    forms = [f"({first} {symbol} {second})", f"({first} {symbol} -2)", f"((-2) {symbol} {second})"]
    return rng.choice([*forms, f"(-{first})", f"(~{first})", f"{first}[{second}]"])


def test_operators_bind_as_in_python():
    rng = random.Random(0)
    for _ in range(500):
        written = expression(rng, 4)
        rendered = render_case(parse_case(f"x = {T}; {written}"))
        assert ast.dump(ast.parse(rendered.partition("; ")[2])) == ast.dump(ast.parse(written))
        assert render_case(parse_case(rendered)) == rendered


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x = T; y + 1", "unknown name 'y'"),
        ("x = T; x.sum()", "no methods or attributes"),
        ("x = T; x.shape", "no methods or attributes"),
        ("x = T; x", "must call an op"),
        ("x = abs(T); 3", "last step must give a result"),
        ("x = T; x * (9 ** 9)", "no arithmetic"),
        ("x = T; x * [1]", "takes tensors and numbers"),
        ("x = T; 0 < x < 1", "cannot be chained"),
        ("x = T; abs(x) = 1", "only a name or an indexed tensor"),
        ("x = T; x += 1", "writes in place in some frameworks only"),
        ("x = T; x[0] **= 2", "writes in place in some frameworks only"),
        ("a, b = 1, 2; abs(T)", "results of one call"),
        ("x = T; a, b = x, x; a + b", "results of one call"),
        ("a, Tensor = split(T, 2); -a", "reserved"),
        ("x = T; a,", "unknown name 'a'"),
        ("Tensor = abs(T)", "reserved"),
        ("x = T; Tensor.float32((x,)) + 1", "unknown name 'x'"),
        ("x = T; " + "x = -x; " * 300 + "x", "at most 256"),
        ("x = T; x" + " + x" * 30, "nested more than"),
        ("x = T; " + "-" * 5000 + "x", "nested too deep"),
        ("x = T; " + "x = (x, x); " * 60 + "abs(x)", "stand for over"),
        ("abs(T.state(strides=(1, 1)))", "for each axis"),
        ("abs(T.state(strides=(-1,)))", "from 0"),
        ("abs(T.state(offset=1.5))", "offset takes"),
        ("abs(T.state(strides=(2,), is_contiguous=False))", "not both"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_refused_names_its_cause(line, message):
    with pytest.raises(CaseError, match=message):
        parse_case(
            line.replace("T;", f"{T};").replace("(T", f"({T}")
            if "Tensor.f" not in line
            else line.replace("T;", f"{T};")
        )


def test_paddles_methods_that_are_named_as_dtypes_are_still_calls():
    for line, op in ((f"Tensor.float64({T})", "Tensor.float64"), (f"x = {T}; Tensor.float64(x)", "program")):
        assert (render_case(parse_case(line)), parse_case(line).op, op_of(line)) == (line, op, op)

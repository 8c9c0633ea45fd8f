import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import cases, token_soup

from framework_workers.process.messages import from_wire, to_wire
from framework_workers.spec import DTYPES, Device, Tensor
from pytest_tensorspec.cases import templates
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import MAX_LINE, parse_case
from pytest_tensorspec.cases.render import case_id, render_case


@settings(max_examples=500)
@given(cases)
def test_canonical_text_round_trips(case):
    text = render_case(case)
    again = parse_case(text)
    assert repr(again) == repr(case)
    assert render_case(again) == text
    assert repr(from_wire(to_wire(case.args))) == repr(case.args)


@given(cases)
def test_an_id_from_a_template_is_the_id_from_parsing(case):
    template, numbers = templates.split(render_case(case))
    assert templates.filler(template)(*numbers) == render_case(case)
    identify = templates.identifier(case.op, template)
    assert case.imported if identify is None else identify(numbers) == case_id(case)


@settings(max_examples=1000)
@given(
    st.text()
    | token_soup
    | token_soup.map("abs({})".format)
    | token_soup.map("f(Tensor.int8((2,)).stats({}))".format)
)
def test_any_text_gives_a_case_or_a_placed_error(text):
    entry = read_entry(text)
    assert entry.case or 1 <= entry.problem[1] <= len(text) + 1


def test_every_kind_of_argument():
    case = parse_case(
        "f(1, -2.5e3, 1+2j, -inf, 'a\\'#', True, None, (1,), (2), [], slice(1, None), ..., float32, Device.cuda(1))  # note"
    )
    assert case.args == (
        1,
        -2500.0,
        1 + 2j,
        -math.inf,
        "a'#",
        True,
        None,
        (1,),
        2,
        [],
        slice(1, None),
        ...,
        DTYPES["float32"],
        Device.cuda(1),
    )


def test_paddleapitest_syntax():
    case = parse_case(
        'paddle.nn.functional.pad(Tensor([2, 3],"float16"), list[1,2,], tuple(Ellipsis,slice(None,3,None),), a=Dtype(int64), '
        "b=VarType(bool), c=type(numpy.float32), d=type(int), e=complex(1.0,2.0), f=-math.inf, g=3., )"
    )
    assert case.traced
    assert render_case(case) == (
        "nn.pad(Tensor.float16((2, 3)), [1, 2], (..., slice(None, 3, None)), a=int64, b=bool, c=float32, d=int64, "
        "e=complex(1.0, 2.0), f=-inf, g=3.0)"
    )


def test_text_and_python_give_the_same_spec():
    (spec,) = parse_case("f(Tensor.float64((4, 4)).stats(positive_definite=True).state(need_grad=True))").args
    assert spec == Tensor.float64((4, 4)).stats(positive_definite=True).state(need_grad=True)


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("abs(x=Tensor.Float32((2,)))", 14, "did you mean 'float32'"),
        ("abs(x=Tensor.float32((2,)).stats(mni=1))", 28, "did you mean 'min'"),
        ("abs(x=Tensor.float32((2,)).stat(min=1))", 28, "did you mean 'stats'"),
        ("abs(x=Tensor.float32((2,)).state(needs_grad=True))", 28, "did you mean 'need_grad'"),
        ("abs(x=Tensor.float32((2,), 3))", 7, "takes one shape"),
        ("abs(x=Tensor.float32(2.0))", 7, "a shape is a tuple"),
        ("abs（x=1)", 4, "full-width left parenthesis; type '(' instead"),
        ("abs(1，2)", 6, "type ',' instead"),
        ("abs(x=“a”)", 7, "curly quote"),
        ("abs(x=true)", 7, "did you mean 'True'"),
        ("abs(x='a)", 7, "never closed"),
        ("abs(x=1", 8, "the end of the line"),
        ("abs(x=1, 2)", 10, "cannot follow a keyword"),
        ("abs(x=1, x=2)", 10, "given twice"),
        ("abs(1)abs(1)", 7, "one call a line"),
        ("abs(1 + 2)", 7, "no arithmetic"),
        ("abs(__import__('os'))", 5, "unknown name"),
        ("abs(lambda: 1)", 5, "unknown name"),
        ("abs(" + "[" * 10_000, 37, "nested more than 32"),
        ("abs(" + "9" * 5000 + ")", 5, "at most 40 digits"),
        ("a" * (MAX_LINE + 1), MAX_LINE + 1, "longer than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_place_and_the_cause(text, column, message):
    with pytest.raises(CaseError) as caught:
        parse_case(text)
    assert message in str(caught.value)
    assert caught.value.column == column


def test_ids_never_change():
    assert read_entry("abs(x=Tensor.float64((1, 100)))").id == "abs-ea7ae34267e7d712"
    assert read_entry('paddle.sum(Tensor([3],"int32"), keepdim=True, axis=0, )').id == "sum-0103cdc1c6cf2135"


def test_an_id_ignores_spelling_and_keyword_order_but_not_meaning():
    same = [
        "sum(Tensor.int32((3,)), axis=0, dtype='int64')",
        ' paddle.sum( Tensor([3],"int32"), dtype="int64", axis=0, ) # c',
    ]
    others = [
        "sum(Tensor.int32((3,)), axis=-1, dtype='int64')",
        "sum(Tensor.int32((3,)).stats(low=0), axis=0, dtype='int64')",
    ]
    assert len({read_entry(text).id for text in same}) == 1
    assert len({read_entry(text).id for text in same + others}) == 3

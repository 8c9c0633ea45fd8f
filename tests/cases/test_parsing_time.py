"""Every parser takes linear time. The texts are so long that quadratic time would not end within hours."""

import contextlib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framework_workers.spec import TensorspecError
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases import templates
from pytest_tensorspec.cases.header import Header, read_directive
from pytest_tensorspec.cases.model import CaseError, CaseFileError
from pytest_tensorspec.cases.names import op_of
from pytest_tensorspec.cases.sources import open_source
from pytest_tensorspec.cases.values import ValueParser
from pytest_tensorspec.catalog.signatures import parse_parameters
from pytest_tensorspec.config.settings import parse_size
from pytest_tensorspec.config.targets import parse_target
from pytest_tensorspec.config.thresholds import parse_predicate

LENGTH = 1 << 20
PIECES = [*" \t\\\"'#!:=,.()[]-+*|<ae1", "：", "\u0301", "x=", "rel", ".state()", "Tensor", "paddle."]


def parse_header(line):
    if directive := read_directive(line):
        Header().with_directive(*directive)


PARSERS = {
    "size": (parse_size, ["", "1"]),
    # A whole line has a limit on its length, under which quadratic time would be slow, but end.
    "arguments": (lambda text: ValueParser(text).arguments(), ["(", '("', "('", "(Tensor.int8((1,))"]),
    "op": (op_of, ["", "a"]),
    "template": (lambda text: templates.identifier("f", templates.split(text)[0]), ["f(", 'f("']),
    "header": (parse_header, ["", "#", "#!", "# ! target", "#! target:", "#! target: a"]),
    "signature": (parse_parameters, ["", "x", 'x="', "x:"]),
    "predicate": (parse_predicate, ["", "rel <"]),
    "spec": (lambda text: parse_target(text, {}, Path()), ["", "torch,", "torch,device="]),
}


@pytest.mark.parametrize("name", PARSERS)
@settings(max_examples=20)
@given(data=st.data())
def test_a_long_repetition_gives_a_result_or_an_error_of_ours(name, data):
    parse, starts = PARSERS[name]
    unit = "".join(data.draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3)))
    with contextlib.suppress(TensorspecError):
        parse(data.draw(st.sampled_from(starts)) + unit * (LENGTH // len(unit)) + "x")


@pytest.mark.parametrize("quote", "\"'")
def test_an_unclosed_string_of_escaped_quotes(quote):
    text = f"(1, {quote}" + f"\\{quote}" * LENGTH
    with pytest.raises(CaseError, match="never closed") as raised:
        ValueParser(text).arguments()
    assert raised.value.column == 5
    assert templates.identifier("f", f"f{text}") is None


def test_a_header_with_a_long_gap():
    assert read_directive(f"#! target: jax,{' ' * 4 * LENGTH}mode=eager")[0] == "target"


def test_a_header_of_endless_targets(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"#! target: t{n}\n" for n in range(100)) + "abs(1)\n")
    with pytest.raises(CaseFileError, match=r"a\.txt:65: .* at most 64 targets"):
        open_source(tmp_path / "a.txt").header  # noqa: B018


def test_binding_does_not_copy_the_arguments_for_each_of_them():
    class Counting(list):
        copied = 0

        def __getitem__(self, key):
            found = super().__getitem__(key)
            self.copied += len(found) if isinstance(key, slice) else 1
            return found

    args = Counting(range(1000))
    signature = Signature.accepting(args, {})
    assert signature.unbind(signature.bind(args, {}), args, {}) == (args, {})
    assert args.copied <= 4 * len(args)

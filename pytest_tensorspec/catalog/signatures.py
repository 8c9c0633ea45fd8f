"""Reads an op's `params`: `x|input, axis: static = None, *, out=None`. Defaults are case-language values."""

from __future__ import annotations

from framework_workers.spec.errors import unknown
from framework_workers.spec.signature import ROLES, Parameter
from pytest_tensorspec.cases.tokens import END, is_name
from pytest_tensorspec.cases.values import ValueParser


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    parser = ValueParser(text)
    parameters: list[Parameter] = []
    keyword_only = False
    while parser.peek() != END:
        variadic = parser.accept("*")
        if not variadic or is_name(parser.peek()):
            parameters.append(_parameter(parser, variadic, keyword_only))
        keyword_only |= variadic
        if parser.peek() != END:
            parser.expect(",")
    if len({parameter.name for parameter in parameters}) < len(parameters):
        raise parser.error("a parameter is named twice", 0)
    return tuple(parameters)


def _parameter(parser: ValueParser, variadic: bool, keyword_only: bool) -> Parameter:
    names = [parser.name("a parameter's name")]
    while parser.accept("|"):
        names.append(parser.name("another name for the parameter"))
    roles = []
    if parser.accept(":"):
        while not roles or is_name(parser.peek()):
            roles.append(parser.name("a role"))
            if roles[-1] not in ROLES:
                raise parser.error(unknown("role", roles[-1], ROLES), parser.at - 1)
    optional = parser.accept("=")
    default = parser.value() if optional else () if variadic else None
    return Parameter(
        names[0], tuple(names[1:]), tuple(roles), not (optional or variadic), default, variadic, keyword_only
    )

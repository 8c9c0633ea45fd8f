"""Users' rules: which predicate judges which tensor. Predicates are parsed by whitelist, never evaluated."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from framework_workers.execute.metrics import Metrics
from framework_workers.spec.errors import unknown
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.tokens import END, Tokens, is_name, is_number
from pytest_tensorspec.config.tables import ConfigError

METRICS = ("rel", "max_abs", "mean_abs", "max_ulp", "identical")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_MAX_NESTING = 32
_MAX_LENGTH = 4096

Test = Callable[[Metrics], bool]
_Operand = Callable[[Metrics], Any]


@dataclass(frozen=True, slots=True)
class Predicate:
    text: str
    holds: Test | None = None
    """None for the built-in rule."""
    rtol: float = 0.0
    atol: float = 0.0
    """These two are those of `allclose`. The metrics must be measured with that `rtol`."""
    names: frozenset[str] = frozenset()
    """The metrics that it is written in."""


DEFAULT = Predicate("default")
BITWISE = Predicate("bitwise", lambda metrics: metrics.identical, names=frozenset({"identical"}))


@dataclass(frozen=True, slots=True)
class Rule:
    pattern: re.Pattern[str]
    predicate: Predicate

    @property
    def text(self) -> str:
        return f"{self.pattern.pattern}: {self.predicate.text}"


class NoRule(ConfigError):
    """Rules were given, and none of them matches a tensor."""


def predicate_for(rules: Sequence[Rule], name: str) -> Predicate:
    for rule in rules:
        if rule.pattern.fullmatch(name):
            return rule.predicate
    if rules:
        raise NoRule(
            f"no threshold rule matches the whole of {name!r}; "
            "add a catch-all last: the pattern '.*' with the predicate 'default'"
        )
    return DEFAULT


def parse_rule(text: str | float) -> Rule:
    """`REGEX: PREDICATE`, or a predicate or a float for all tensors."""
    pattern, colon, predicate = str(text).rpartition(":")
    return make_rule(pattern.strip() if colon else ".*", predicate)


def make_rule(pattern: str, predicate: str) -> Rule:
    if not pattern:
        raise ConfigError(
            f"the threshold rule for {predicate.strip()!r} has an empty pattern; '.*' matches every tensor"
        )
    try:
        return Rule(re.compile(pattern), parse_predicate(predicate))
    except (re.error, OverflowError, RecursionError) as error:
        raise ConfigError(f"threshold pattern {pattern!r} is not a regular expression: {error}") from None


def parse_predicate(text: str) -> Predicate:
    text = text.strip()
    if len(text) > _MAX_LENGTH:
        raise ConfigError(f"a predicate has at most {_MAX_LENGTH} characters")
    if not text:
        raise ConfigError("a threshold's predicate is empty; write one such as 'rel <= 1e-6' or 'default'")
    if text == "default":
        return DEFAULT
    if text in ("bitwise", "identical"):
        return BITWISE
    try:
        return _Parser(text).predicate()
    except CaseError as error:
        raise ConfigError(f"predicate {text!r}, column {error.column}: {error}") from None


def _constant(number: float) -> _Operand:
    return lambda metrics: number


class _Parser(Tokens):
    """Turns each part of a predicate into a function of the metrics. The grammar is:

    predicate   = allclose | number | disjunction
    disjunction = conjunction {"or" conjunction}
    conjunction = comparison {"and" comparison}
    comparison  = "(" disjunction ")" | "identical" | operand operator operand {operator operand}
    operand     = a metric or a number, which may stand in brackets
    """

    def predicate(self) -> Predicate:
        if self.peek() == "allclose":
            return self._allclose()
        if is_number(self.peek()) and self.peek(1) == END:
            written = self.peek()
            limit = self._number()
            return Predicate(f"rel <= {written}", lambda metrics: metrics.rel <= limit)
        test = self._disjunction(depth=0)
        self.expect(END, "'and', 'or' or the end")
        return Predicate(self.text, test, names=frozenset(METRICS).intersection(self.items))

    def _allclose(self) -> Predicate:
        self.expect("allclose")
        self.expect("(")
        limits: dict[str, float] = {}
        while not self.accept(")"):
            name = self.name("atol or rtol")
            if name not in ("atol", "rtol") or name in limits:
                raise self.error("allclose takes atol and rtol, once each", self.at - 1)
            self.expect("=")
            limits[name] = self._number()
            if self.peek() != ")":
                self.expect(",")
        self.expect(END)
        atol, rtol = limits.get("atol", 0.0), limits.get("rtol", 0.0)
        return Predicate(self.text, lambda metrics: metrics.excess <= atol, rtol=rtol, atol=atol)

    def _disjunction(self, depth: int) -> Test:
        tests = [self._conjunction(depth)]
        while self.accept("or"):
            tests.append(self._conjunction(depth))
        return lambda metrics: any(test(metrics) for test in tests)

    def _conjunction(self, depth: int) -> Test:
        tests = [self._comparison(depth)]
        while self.accept("and"):
            tests.append(self._comparison(depth))
        return lambda metrics: all(test(metrics) for test in tests)

    def _brackets_an_operand(self) -> bool:
        """At an opening bracket, tells `(rel) < 1` from `(rel < 1)`."""
        rest = self.items[self.at :]
        if self.peek(1) == "(" or ")" not in rest:
            return False
        return not any(token in (*_COMPARISONS, "identical") for token in rest[: rest.index(")")])

    def _comparison(self, depth: int) -> Test:
        if self.peek() == "(" and not self._brackets_an_operand():
            if depth == _MAX_NESTING:
                raise self.error(f"brackets are nested more than {_MAX_NESTING} deep")
            self.at += 1
            test = self._disjunction(depth + 1)
            self.expect(")")
            return test
        if self.peek(1) not in _COMPARISONS and self.accept("identical"):
            return lambda metrics: metrics.identical
        left = self._operand()
        if self.peek() not in _COMPARISONS:
            raise self.unexpected(f"a comparison ({' '.join(_COMPARISONS)})")
        links = []  # As in Python, `a < b < c` means `a < b and b < c`.
        while self.peek() in _COMPARISONS:
            compare = _COMPARISONS[self.peek()]
            self.at += 1
            right = self._operand()
            links.append((compare, left, right))
            left = right
        return lambda metrics: all(
            compare(first(metrics), second(metrics)) for compare, first, second in links
        )

    def _operand(self) -> _Operand:
        bracketed = self.accept("(")
        if is_name(self.peek()):
            if self.peek() not in METRICS:
                raise self.error(unknown("name", self.peek(), METRICS))
            operand = operator.attrgetter(self.name("a metric"))
        else:
            operand = _constant(-self._number() if self.accept("-") else self._number())
        if bracketed:
            self.expect(")")
        return operand

    def _number(self) -> float:
        token = self.peek()
        if not is_number(token) or token[-1] in "jJ" or not math.isfinite(float(token)):
            raise self.unexpected(f"a number or one of {', '.join(METRICS)}")
        self.at += 1
        return float(token)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.strategies import token_soup

from framework_workers.execute.metrics import Metrics
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.config.thresholds import parse_predicate, parse_rule
from pytest_tensorspec.runtime.arrays import compare_arrays, stored

METRICS = Metrics(max_abs=2e-5, mean_abs=1e-5, rel=2.0, max_ulp=3.0)
CASE = "nn.softmax(Tensor.float32((3, 5)).state(need_grad=True))"


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("rel <= 0.0085", False),
        ("rel <= 0.0085 or max_abs <= 1e-4", True),
        ("1 < rel <= 2", True),
        ("1 < rel < 2", False),
        ("-1 < mean_abs < max_abs", True),
        ("rel > 1 or rel < 1 and max_abs > 1", True),
        ("(rel > 1 or rel < 1) and max_abs > 1", False),
        ("((rel) == 2. and (max_abs != 0))", True),
        ("identical", False),
        ("(identical) or max_ulp <= 3", True),
        ("identical or max_ulp < 3", False),
        ("2", True),
        ("1e-3", False),
    ],
)
def test_predicates(text, holds):
    assert parse_predicate(text).holds(METRICS) is holds


@pytest.mark.parametrize(
    "text",
    [
        "abs(rel) < 1",
        "rel.x < 1",
        "rel < 'x'",
        "rel <",
        "",
        " ",
        "rel <= 1 or typo < 1",
        "rel",
        "rel + 1 < 2",
        "not rel < 1",
        "rel < 1 or",
        "__import__('os') < 1",
        "default or rel < 1",
        "rel < 1j",
        "rel < 1e999",
        "(" * 99 + "rel < 1" + ")" * 99,
        "allclose(tol=1)",
        "rel ≤ 1",
        "nan",
        "-1",
    ],
)
def test_bad_predicates_are_refused(text):
    with pytest.raises(ConfigError):
        parse_rule(f".*: {text}")


@settings(max_examples=1000)
@given(st.text() | token_soup)
def test_any_text_gives_a_rule_or_our_error(text):
    try:
        holds = parse_rule(text).predicate.holds
    except ConfigError as error:
        assert str(error)  # noqa: PT017
    else:
        assert holds is None or holds(METRICS) in (True, False)


def judged(lab, *rules, target="planted_values", text=CASE):
    return lab.judge(text, target, rules=tuple(map(parse_rule, rules)))


def test_the_first_full_match_wins_and_is_named(lab):
    verdict = judged(
        lab, "softmax/out: rel < 0", r"(?:nn\.softmax)/out: max_abs < 0.01", ".*/out: rel < 0", ".*: default"
    )
    assert (verdict.outcome, [tensor.rule for tensor in verdict.tensors]) == (
        "passed",
        ["max_abs < 0.01", "default"],
    )


def test_a_tensor_that_no_rule_matches_is_an_error(lab):
    verdict = judged(lab, ".*/out: 1")
    assert verdict.outcome.fails
    assert "nn.softmax/grad.x" in verdict.reason
    assert "catch-all" in verdict.reason


@pytest.mark.parametrize(
    ("rule", "target", "passes"),
    [
        (0.001, "planted_values", True),
        ("allclose(rtol=2e-3, atol=1e-6)", "planted_values", True),
        ("allclose(rtol=5e-4, atol=1e-6)", "planted_values", False),
        ("bitwise", "torch", True),
        ("bitwise", "planted_noise", False),
        (100, "planted_dtype", False),
    ],
)
def test_other_kinds_of_rule(lab, rule, target, passes):
    assert judged(lab, rule, target=target).passed is passes


def test_a_failure_shows_the_elements_that_its_predicate_is_about():
    def judged_by(predicate, ours, theirs):
        pair = ({"out": stored(np.array(each, "float32"))} for each in (ours, theirs))
        (tensor,) = compare_arrays(*pair, [parse_rule(predicate)]).tensors
        return tensor.location.count, tensor.location.index

    assert judged_by("bitwise", [1, 0.0, 0.0], [1, 0.0, -0.0]) == (1, 2)
    assert judged_by("identical", [1.5, 0.0, 0.0], [1, 0.0, -0.0]) == (2, 0)
    assert judged_by("max_ulp <= 2", [1024 + 2**-13, 1 + 2**-20], [1024, 1]) == (2, 1)


def test_no_predicate_excuses_a_nan_or_a_wrong_integer(lab):
    for text in (
        "nn.relu(Tensor.float32((2,)).values([nan, 2.0]))",
        "pow(Tensor.int64((1,)).values([3]), Tensor.int64((1,)).values([39]))",
    ):
        assert judged(lab, 100, target="paddle", text=text).outcome == "mismatch"

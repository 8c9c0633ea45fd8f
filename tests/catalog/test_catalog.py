import json
import subprocess

import pytest

from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.catalog import Catalog, paddle_operations
from pytest_tensorspec.catalog.domains import check_domains
from pytest_tensorspec.catalog.entry import paddle_call
from pytest_tensorspec.config.tables import ConfigError

CATALOG = Catalog()
OPS = [CATALOG.op(name) for name in CATALOG.names()]


def test_an_entry_that_is_no_operation_of_paddle_has_two_ways_to_be_computed():
    others = [op for op in OPS if op.name not in paddle_operations()]
    assert {"fmod", "erfcx", "betaln"} <= {op.name for op in others}
    of_one = [op for op in others if set(op.mappings) != {"torch", "jax"}]
    assert [op.name for op in of_one if not (op.name.startswith("special.") and op.has_definition)] == []


def test_every_domain_is_stats_values_or_a_rule_that_exists():
    for op in OPS:
        check_domains(op, op.name)
    assert sum(bool(op.domain) for op in OPS) > 150


def test_signatures_are_paddles(lab):
    """Parameters in Paddle's order and with its defaults, wherever Python can tell them."""
    code = """if True:
        import functools, inspect, json, sys, paddle
        found = {}
        for name in json.load(sys.stdin):
            try:
                parameters = inspect.signature(functools.reduce(getattr, name.split(".")[1:], paddle)).parameters.values()
            except ValueError:
                continue
            if all(p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
                plain = (type(None), bool, int, float, str)
                found[name] = [[p.name, p.kind == p.KEYWORD_ONLY, *[p.default] * isinstance(p.default, plain)] for p in parameters]
        json.dump(found, sys.stdout)
    """
    ops = {
        paddle_call(op.name).name: op
        for op in OPS
        if op.name in paddle_operations() and not op.name.startswith("Tensor.") and not op.name.endswith("_")
    }
    theirs = json.loads(
        subprocess.run(
            [lab.python("paddle"), "-c", code],
            input=json.dumps(list(ops)),
            capture_output=True,
            text=True,
            check=True,
        ).stdout
    )
    assert len(theirs) > 400
    wrong = []
    for name, parameters in theirs.items():
        ours = list(ops[name].signature.parameters.values())
        for position, (keyword, keyword_only, *default) in enumerate(parameters):
            found = next((each for each in ours if keyword in (each.name, *each.aliases)), None)
            if (
                found is None
                or (not keyword_only and ours.index(found) != position)
                or default not in ([], [found.default])
            ):
                wrong.append((name, keyword))
    # These have two forms: median's default depends on the aliases used, and transpose also takes two axes.
    overloaded = [(f"paddle.{name}", "name") for name in ("swapaxes", "swapdims", "transpose")]
    assert wrong == [("paddle.median", "mode"), *overloaded]


def completed(text, catalog=CATALOG):
    return catalog.complete(parse_case(text))


def test_a_traced_line_carries_its_domains_in_its_own_text(lab):
    line = 'paddle.index_select(Tensor([3, 5],"float32"), Tensor([40],"int64"), axis=1, )'
    text = render_case(completed(line))
    assert "Tensor.int64((40,)).stats(low=0, high=5)" in text
    assert "Tensor.float32((3, 5)).state(need_grad=True)" in text
    assert lab.values(text, "torch")["out"].tolist() == lab.values(line, "torch")["out"].tolist()


def test_a_case_in_our_own_syntax_is_never_changed():
    assert render_case(completed("log(Tensor.float32((3,)))")) == "log(Tensor.float32((3,)))"


def test_mending_a_domain_or_a_default_keeps_the_id(tmp_path):
    (tmp_path / "ops.toml").write_text(
        '[log]\nlike = "log"\nparams = "other_name, base=2"\ndomain = { other_name = { min = 5 } }\n'
    )
    before, after = (
        completed('paddle.log(Tensor([3],"float32"), )', catalog)
        for catalog in (CATALOG, Catalog([tmp_path / "ops.toml"]))
    )
    assert render_case(before) != render_case(after)
    assert case_id(before) == case_id(after) == case_id(parse_case(render_case(after)))


@pytest.mark.parametrize("reference", ["torch", "jax"])
def test_an_argument_that_a_mapping_cannot_honour_is_never_dropped(lab, reference):
    verdict = lab.judge("abs(Tensor.float32((2,)), out=Tensor.float32((2,)))", "paddle", reference)
    assert (verdict.outcome, "cannot honour the argument out" in verdict.reason) == ("unsupported", True)


def test_on_paddle_a_case_calls_exactly_its_api():
    assert [
        CATALOG.op(name).mapping("paddle", "paddle").name
        for name in ("Tensor.__add__", "nn.relu", "sparse.nn.relu")
    ] == [
        "paddle.Tensor.__add__",
        "paddle.nn.functional.relu",
        "paddle.sparse.nn.functional.relu",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[f]\nparam = 'x'", "did you mean 'params'"),
        ("[f]\ntorch = 'torch.abs'", "needs params"),
        ("[f]\nparams = 'x: statik'", "did you mean 'static'"),
        ("[f]\nparams = 'x=open(1)'", "unknown name 'open'"),
        ("[f]\nparams = 'x'\ntorch = { call = 'a.b', adapter = 'a.b' }", "exactly one of"),
        ("[f]\nparams = 'x'\ntorch = { call = 'a.b', rename = { y = 'z' } }", "not among its params"),
        ("[f]\nparams = 'x'\ndomain.x = { mni = 0 }", "did you mean 'min'"),
        ("[f]\nparams = 'x'\ndomain.x = { rule = 'common.nothing' }", "no rule"),
        ("[f]\nlike = 'abss'", "did you mean 'abs'"),
        ("version = 2", "version 2"),
    ],
)
def test_a_users_bad_entry_is_refused_up_front(tmp_path, text, message):
    (tmp_path / "ops.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        Catalog([tmp_path / "ops.toml"])

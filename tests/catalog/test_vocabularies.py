"""Calls in torch's and JAX's own words."""

import ast
import inspect
import json
import subprocess

import pytest
from support import ROOT, Lab, with_path

from framework_workers.ops import lookup
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.bindings import VOCABULARIES, stated_bindings
from pytest_tensorspec.catalog.domains import check_domains
from pytest_tensorspec.cli.ops import ops

CATALOG = Catalog()
X = "Tensor.float32((4, 6)).state(need_grad=True)"


def suite(vocabulary):
    name = "paddle_kernels" if vocabulary == "paddle" else f"{vocabulary}_vocabulary"
    return [each.case for each in all_entries(open_source(ROOT / "cases" / f"{name}.tscase"))]


def forms_of(vocabulary):
    return [form for name in stated_bindings(vocabulary) for form in CATALOG.forms(name)]


@pytest.mark.parametrize("vocabulary", [*VOCABULARIES, "paddle"])
def test_every_form_of_every_function_has_a_case(vocabulary):
    special = (
        []
        if vocabulary == "paddle"
        else all_entries(open_source(ROOT / "cases" / "special" / f"{vocabulary}.txt"))
    )
    called = [CATALOG.check(case) for case in (*suite(vocabulary), *(each.case for each in special))]
    assert [op.name for op in called if op.signature is None] == []
    names, tables = {op.binding.name for op in called}, {id(op.binding.table) for op in called}
    forms = forms_of(vocabulary)
    assert [
        each.key for each in forms if each.name not in names or id(each.binding.table) not in tables
    ] == []


@pytest.mark.parametrize("vocabulary", [*VOCABULARIES, "paddle"])
def test_a_binding_has_all_that_its_translation_and_its_op_need(vocabulary):
    for form in forms_of(vocabulary):
        check_domains(form, form.binding.where)
        assert form.op or "via" in form.binding.table, form.key
        if via := form.binding.table.get("via"):
            wanted = inspect.signature(lookup.load(lookup.translations_from(vocabulary), via)).parameters
            needed = {name for name, each in wanted.items() if each.default is each.empty}
            available = {*form.signature.parameters, "xp", "pull_back", *["op"] * bool(form.op)}
            assert needed <= available, form.key


SIGNATURES = """
import inspect, json, sys
from framework_workers.backends.jax.native import operations
found = {}
for name in json.load(sys.stdin):
    parameters = inspect.signature(operations()[name]).parameters.values()
    found[name] = [(each.name, each.kind.name, repr(each.default)) for each in parameters]
print(json.dumps(found))
"""


def test_positions_and_defaults_are_jaxs(lab):
    """A default that differed would give both sides a valid call, of different meanings."""
    command, names = [lab.python("jax"), "-c", SIGNATURES], json.dumps(list(stated_bindings("jax")))
    done = subprocess.run(
        command, input=names, capture_output=True, text=True, env=with_path(ROOT), check=True
    )
    theirs, differing = json.loads(done.stdout), []
    for form in forms_of("jax"):
        for name, _, default in theirs[form.name]:
            ours = next((each for each in form.signature.parameters.values() if name in each.keywords), None)
            is_stated = ours and not ours.required and default != "None" and not default.startswith("<")
            if is_stated and ours.default != ast.literal_eval(default):
                differing.append((form.name, name, default))
        by_position = [name for name, kind, _ in theirs[form.name] if kind == "POSITIONAL_OR_KEYWORD"]
        positional = [each for each in form.signature.parameters.values() if not each.keyword_only]
        places = {name: at for at, (name, _, _) in enumerate(theirs[form.name])}
        differing += [
            (form.name, keyword, at)
            for at, each in enumerate(positional)
            for keyword in each.keywords
            if keyword in by_position and places[keyword] != at
        ]
    assert differing == []


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (f"torch.max({X})", "amax"),
        (f"torch.max({X}, 1)", "argmax"),
        (f"torch.max({X}, {X})", "maximum"),
        (f"torch.Tensor.max({X}, dim=1)", "argmax"),
        (f"torch.ops.aten.max.other({X}, {X})", "maximum"),
        (f"torch.Tensor.view({X}, torch.int32)", "view"),
        (f"torch.Tensor.view({X}, 6, 4)", "reshape"),
        (f"jnp.linalg.svd({X}, compute_uv=False)", "linalg.svdvals"),
    ],
)
def test_the_arguments_choose_the_form(text, meaning):
    assert CATALOG.check(parse_case(text)).meaning == meaning


def test_ops_shows_each_vocabulary(capsys):
    ops(r"\.softplus$")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["torch.nn.functional.softplus", "bound", "native", "bound"] in [row[:4] for row in rows]
    assert ["jax.nn.softplus", "bound", "bound", "native"] in [row[:4] for row in rows]
    ops("torch.Tensor.add_")
    assert "torch.Tensor.add_ " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "target", "reference"),
    [
        (f"F.linear({X}, Tensor.float32((8, 6)).state(requires_grad=True))", "torch", "paddle"),
        (f"torch.Tensor.add_({X}, Tensor.float32((6,)))", "torch", "jax"),
        ("F.dropout(Tensor.float32((32, 32)), p=0.1)", "torch", "paddle"),
        (f"torch.linalg.svd({X}, False)", "torch", "paddle"),
        (f"torch.ops.aten.gelu_backward({X}, {X})", "torch", "jax"),
        ("torch.ops.aten.gelu_backward(Tensor.float32((8,)), Tensor.float32((8,)))", "torch", "paddle"),
        (f"jax.nn.gelu({X})", "jax", "paddle"),
        (f"jnp.take({X}, Tensor.int32((9,)).stats(low=-9, high=9), 1)", "jax", "torch"),
        ("jnp.add(Tensor.float16((3,)), Tensor.float32(()))", "jax", "torch"),
        (f"x = {X}; F.softmax(jax.nn.silu(x * 2), 0) * x", "torch", "paddle"),
    ],
)
def test_a_call_passes_against_another_framework(lab, text, target, reference):
    verdict = lab.judge(text, target, reference)
    assert verdict.passed, verdict.reason


@pytest.mark.parametrize("vocabulary", VOCABULARIES)
@pytest.mark.slow
def test_the_whole_suite_passes(lab, vocabulary):
    (other,) = set(VOCABULARIES) - {vocabulary}
    texts = map(render_case, suite(vocabulary))
    assert [text for text in texts if not lab.judge(text, vocabulary, other).passed] == []


@pytest.mark.parametrize("text", [f"F.softmax({X}, 1)", f"jnp.cumsum({X}, 1)"])
@pytest.mark.parametrize("fault", ["values", "gradients"])
def test_a_wrong_kernel_fails_through_a_binding(lab, text, fault):
    assert lab.judge(text, f"planted_{fault}", "torch").outcome == "mismatch"


HEADS = "Tensor.float32((2, 4, 16, 16)).stats(min=-1.0, max=1.0)"


@pytest.mark.parametrize(
    ("text", "failing"),
    [
        ("torch.ops.aten.log_sigmoid_forward(Tensor.float32((8,)))", "out.0"),
        ("torch.native_layer_norm(Tensor.float32((4, 8)), [8], None, None, 1e-5)", "out.2.saved"),
        ("torch.native_dropout(Tensor.float32((32, 32)), 0.5, True)", "out.1.is_applied"),
        ("torch.sort(Tensor.int32((16,)).stats(low=0, high=4))", "out.1"),
        (
            "torch.cholesky_solve(Tensor.float64((3, 2)), Tensor.float64((3, 3)).stats(diagonally_dominant=True).state(need_grad=True))",
            "grad.arg1",
        ),
        (
            "torch.index_put(Tensor.float32((3,)), [Tensor.int64((6,)).stats(low=0, high=3)], Tensor.float32((6,)))",
            "out",
        ),
        (f"F.scaled_dot_product_attention({HEADS}, {HEADS}, {HEADS}, dropout_p=0.25)", "out"),
    ],
)
@pytest.mark.slow
def test_a_wrong_kernel_cannot_hide_behind_a_view(lab, text, failing):
    assert lab.judge(text, "torch", "torch").passed
    verdict = lab.judge(text, "spoiled", "torch")
    assert (verdict.outcome, verdict.first_failed.name) == ("mismatch", failing), verdict.reason


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (f"F.mse_loss({X}, {X}, reduce=False)", "cannot honour the argument reduce"),
        (f"F.max_pool1d({X}, 2, dilation=2)", "dilation"),
        (
            "torch.exp(Tensor.float32((4,)), out=Tensor.float32((4,)))",
            "only as (input)",
        ),
        (
            f"torch.quantile({X}, Tensor.float32(()).values(0.3).state(need_grad=True))",
            "arg1 as plain numbers",
        ),
        ("torch.special.airy_ai(Tensor.float32((3,)))", "special.airy_ai"),
        ("torch.is_inference(Tensor.float32((3,)))", "every side must be torch"),
    ],
)
def test_what_a_binding_cannot_honour_runs_only_on_its_framework(lab, text, named):
    verdict = lab.judge(text, "torch", "paddle")
    assert (verdict.outcome, named in verdict.reason) == ("unsupported", True), verdict.reason
    assert lab.judge(text, "torch", "torch").passed


def test_a_saved_statistic_reaches_the_cpu_in_the_dtype_that_it_takes(lab):
    half, saved = "Tensor.float16((4, 8))", "Tensor.float32((4, 1)).stats(min=0.5, max=1.0)"
    arguments = f"{half}, {half}, [8], {saved}, {saved}, None, None, [True, False, False]"
    verdict = lab.judge(f"torch.ops.aten.native_layer_norm_backward.default({arguments})", "torch", "jax")
    assert verdict.passed, verdict.reason


LIBRARY = """
import os, torch

@torch.library.custom_op("mylib::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * float(os.environ.get("FACTOR", 2))
"""
CONFIGURATION = """
[tool.tensorspec]
torch_library = { mylib = "mylib", absent = "no_such_module" }
targets.wrong = { framework = "torch", env = { FACTOR = "2.01" } }
"""


@pytest.mark.integration
@pytest.mark.slow
def test_a_repos_own_operators_run_once_their_module_is_named(tmp_path):
    (tmp_path / "mylib.py").write_text(LIBRARY)
    lab = Lab(tmp_path, CONFIGURATION)
    try:
        assert lab.judge("torch.ops.mylib.twice(Tensor.float32((8,)))", "torch", "torch").passed
        assert (
            lab.judge("torch.ops.mylib.twice.default(Tensor.float32((8,)))", "wrong", "torch").outcome
            == "mismatch"
        )
        for name, cause in [
            ("mylib.thrice", "no operator of mylib"),
            ("absent.twice", "cannot import no_such_module"),
            ("other.twice", 'torch_library.other = "MODULE"'),
        ]:
            verdict = lab.judge(f"torch.ops.{name}(Tensor.float32((8,)))", "torch", "torch")
            assert (verdict.outcome, cause in verdict.reason) == ("invalid", True), verdict.reason
    finally:
        lab.close()

"""The names that a catalog file gives to adapters, formulas, views and domain rules."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT, Lab, with_path

from framework_workers.ops import lookup, released_names
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.families import family_files

RELEASED = tomllib.loads(Path(__file__).with_name("released_names.toml").read_text())
HOMES = {
    "torch": lookup.adapters_of("torch"),
    "jax": lookup.adapters_of("jax"),
    "formula": lookup.FORMULAS,
    "view": lookup.VIEWS,
    "rule": lookup.DOMAIN_RULES,
}
RENAMED = {"spatial.accumulating": "widened_for_sums"}
LOAD = """if True:
    import json, sys
    from framework_workers.ops import lookup
    found = {name: lookup.load(sys.argv[1], name) for name in json.load(sys.stdin)}
    json.dump({name: getattr(each, "func", each).__name__ for name, each in found.items()}, sys.stdout)
"""


def built_in_names(kind):
    catalog = Catalog()
    ops = [catalog.op(name) for name in catalog.names()]
    if kind == "view":
        return {op.view for op in ops if op.view}
    if kind == "rule":
        return {domain["rule"] for op in ops for domain in op.domain.values() if "rule" in domain}
    if kind == "formula":
        return {each.name for op in ops for each in op.mappings.values() if each.kind is MappingKind.FORMULA}
    mappings = [op.mapping(kind, kind) for op in ops]
    return {each.name for each in mappings if each.kind is MappingKind.ADAPTER}


@pytest.mark.parametrize("kind", HOMES)
def test_every_released_and_built_in_name_loads_the_function_of_that_name(lab, kind):
    expected = {f"{module}.{name}": name for module, names in RELEASED[kind].items() for name in names}
    expected |= {name: new for name, new in RENAMED.items() if name in expected}
    expected |= {name: name.partition(":")[2] for name in built_in_names(kind)}
    python = lab.python(kind) if kind in ("torch", "jax") else sys.executable
    done = subprocess.run(
        [python, "-c", LOAD, HOMES[kind]],
        input=json.dumps(list(expected)),
        env=with_path(ROOT),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == expected


@pytest.mark.parametrize("kind", ["torch", "jax", "formula", "view"])
def test_only_a_released_module_hides_the_users(kind):
    tables = (
        released_names.TORCH_ADAPTERS,
        released_names.JAX_ADAPTERS,
        released_names.FORMULAS,
        released_names.VIEWS,
    )
    modules = {*family_files(), "shared", *(row.partition(".")[0] for table in tables for row in table)}
    hidden = {module for module in modules if lookup.locate(HOMES[kind], f"{module}.f").module != module}
    assert hidden == set(RELEASED[kind])


USERS_MODULE = """
from framework_workers.views import View

def vander(x):
    return x * 0 + 7

def dot(xp, x):
    return x * 0 + 8

class Eigh(View):
    def outputs(self, outputs):
        return {"out": outputs["out"] + 1}
"""
USERS_OPS = """
[own_adapter]
params = "x"
adapter = "linalg.vander"

[own_formula_and_view]
params = "x"
formula = "linalg.dot"
view = "linalg.Eigh"

[released_adapter]
params = "x, n=2, increasing=True"
adapter = "products.vander"

[inherited_adapter]
like = "vander"
"""
PYPROJECT = """
[tool.tensorspec]
catalog = ["ops.toml"]
adapters = ["kernels"]

[tool.tensorspec.targets.variant]
framework = "torch"
backend = "variant:Variant"
"""
VARIANT = """
from framework_workers.backends.torch import TorchBackend

class Variant(TorchBackend):
    pass
"""


@pytest.mark.integration
def test_a_users_module_named_like_a_family_and_our_own_functions_work_side_by_side(tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "kernels" / "linalg.py").write_text(USERS_MODULE)
    (tmp_path / "kernels" / "variant.py").write_text(VARIANT)
    (tmp_path / "ops.toml").write_text(USERS_OPS)
    expected = {
        "own_adapter": [7, 7],
        "own_formula_and_view": [9, 9],
        "released_adapter": [[1, 2], [1, 3]],
        "inherited_adapter": [[2, 1], [3, 1]],
    }
    lab = Lab(tmp_path, PYPROJECT)
    try:
        x = "Tensor.float32((2,)).values([2.0, 3.0])"
        assert {op: lab.values(f"{op}({x})", "variant")["out"].tolist() for op in expected} == expected
    finally:
        lab.close()


@pytest.fixture
def third_party(tmp_path, monkeypatch):
    """A backend's own package of adapters, `vendor`, beside a user's modules."""
    files = {
        "vendor/__init__.py": "",
        "vendor/kernels.py": "f = 'vendor'",
        "vendor/solvers.py": "lstsq = 'vendor, by its released module'",
        "vendor/linalg.py": "qr = 'vendor, by its family'",
        "vendor/broken.py": "import no_such_dependency",
        "kernels.py": "f = 'user'",
        "own_kernels.py": "f = 'user'",
    }
    (tmp_path / "vendor").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield "vendor"
    for name in files:
        sys.modules.pop(name.removesuffix(".py").removesuffix("/__init__").replace("/", "."), None)


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("kernels.f", "vendor"),
        ("own_kernels.f", "user"),
        ("linalg:lstsq", "vendor, by its released module"),
        ("linalg:qr", "vendor, by its family"),
    ],
)
def test_a_backends_own_adapters_come_before_the_users(third_party, name, owner):
    assert lookup.load(third_party, name) == owner


def test_an_import_that_fails_inside_a_backends_adapter_is_reported(third_party):
    with pytest.raises(ModuleNotFoundError, match="no_such_dependency"):
        lookup.load(third_party, "broken.f")

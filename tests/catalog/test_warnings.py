import re

import pytest
from support import ROOT

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.families import family_files
from pytest_tensorspec.catalog.lint import catalog_warnings
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.tables import ConfigError

F = "[f]\nparams = 'x|input, axis=0'\n"
KERNEL = F + "on.fused = 'mine.fused'\ntorch = 'mine.plain'\n"


@pytest.fixture
def warnings(tmp_path):
    def warnings(*catalogs, ops=(), fused="", target="fused", reference="torch"):
        for number, text in enumerate(catalogs):
            (tmp_path / f"{number}.toml").write_text(text)
        (tmp_path / "pyproject.toml").write_text(
            f"[tool.tensorspec]\ncatalog = {[f'{number}.toml' for number in range(len(catalogs))]}\n"
            f"[tool.tensorspec.targets.fused]\nframework = 'torch'\n{fused}"
        )
        settings = load_settings([tmp_path], chosen=Header((target,), reference))
        return catalog_warnings(Catalog(settings.catalog), settings, settings.sides(Header()), ops)

    return warnings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (F + "on.fusd = 'a.b'", "[f]: on.fusd has no effect: unknown target 'fusd'; did you mean 'fused'?"),
        (F + "method = true", "method has no effect: it adds Tensor.f only where"),
        (F + "inplace = true", "inplace has no effect: it adds f_ only where"),
        ("[_t]\nparams = 'x'", "[_t] has no effect"),
        ("[_t]\nparams = 'x'\nalso = ['g']\n[f]\nlike = '_t'", "[_t]: also has no effect"),
        ("[_t]\nparams = 'x'\n[f]\nlike = '_t'\nparams = 'y'", "[_t]: params has no effect"),
        ("[_t]\nparams = 'x'\non.fusd = 'a.b'\n[f]\nlike = '_t'\n[g]\nlike = '_t'", "[_t]: on.fusd has no"),
        (F + "also = ['g']\n[g]\nparams = 'x'", "[f]: the name 'g' has no effect"),
        ("['paddle.abs']\nparams = 'x'", "no case can call it; write 'abs'"),
        ("[my-op]\nparams = 'x'", "no case can call it"),
        (F + "formula = 'a.b'\nunsupported = 'no'", "unsupported has no effect: formula wins"),
        (F + "torch = 'a.b'\non.torch = 'a.c'", "torch has no effect: on.torch wins"),
        ("[abs]\nlike = 'abs'\nadapter = 'a.b'", "adapter has no effect"),
        ("[abs]\nlike = 'abs'\nformula = 'a.b'", "formula has no effect"),
        (F + "jax = { unsupported = 'no', fixed = { a = 1 } }", "jax.fixed has no effect"),
        (
            F + "adapter = { name = 'a.b', without = ['axis'], rename = { axis = 'dim' } }",
            "adapter.rename.axis",
        ),
        (F + "on.fused = { call = 'a.b', args = ['x', 'axis'], ignore = ['axis'] }", "on.fused.ignore.axis"),
        (F + "view = { output = 'out' }", "view has no effect"),
        (F + "constant_outputs = ['output.1']", "constant_outputs.output.1 has no effect"),
        (F + "cancels = [{ tensor = 'grad.input' }]", "unknown tensor 'grad.input'"),
        (F + "cancels = [{ tensor = 'out', above = 1, below = -1 }]", "no input is above 1 and below -1"),
        (F + "domain.x = { values = 1, min = 0 }", "values wins over its min"),
        (F + "domain.x = { values = 'one' }", "cannot hold the value 'one'"),
        (F + "domain.x = { min = 2, max = 1 }", "min=2.0 is above max=1.0"),
        (F + "domain.x = { min = 2, max = 1, low = 0 }", "min=2.0 is above max=1.0"),
        (F + "domain.x = { low = '0' }", "takes a whole number"),
        (F + "domain.x = { rule = 'common:index', of = 'x', axs = 1 }", "did you mean 'axis'"),
        (F + "domain.x = { rule = 'common:index' }", "needs the option 'of'"),
        (F + "domain.x = { rule = 'common:index', of = 'y' }", "reads the argument 'y'"),
        (F + "domain.x = { rule = 'common:counted' }", "reads the argument 'p'"),
        ("[f]\nparams = 'shape: sizes'\nchoices.shape = [1]", "choices.shape has no effect"),
        (F + "undefined = [{ when = 'zero', other = 'x', reason = 'r' }]", "undefined.other has no effect"),
    ],
)
def test_what_has_no_effect_gets_one_warning(warnings, text, message):
    (warning,) = warnings(text)
    assert message in warning


def test_an_entry_that_a_later_file_replaces(warnings):
    for later in (F, "[g]\nparams = 'x'\nalso = ['f']"):
        (warning,) = warnings(F, later)
        assert "0.toml, [f]: the name 'f' has no effect" in warning
        assert "1.toml" in warning
    assert warnings(F, "[f]\nlike = 'f'\nties = true") == []


def test_an_inherited_key_is_not_the_heirs_fault(warnings):
    assert warnings("[my_log]\nlike = 'log'") == []
    assert warnings("[_t]\nparams = 'x'\nmethod = true\n[f]\nlike = '_t'\n[abs]\nlike = '_t'") == []


def test_our_own_entries_as_a_users_have_no_idle_domain_mapping_or_tensor(warnings):
    found = warnings(*(path.read_text() for path in family_files().values()))
    # Our templates offer more names than Paddle has, and our formulas also serve frameworks that are not installed.
    assert [each for each in found if not re.search(": (method|inplace|formula) has", each)] == []


@pytest.mark.parametrize("folder", ["examples/fused_kernel", "tests/released/repo"])
def test_the_example_and_the_last_releases_catalog_give_no_warning(folder):
    settings = load_settings([ROOT / folder])
    catalog = Catalog(settings.catalog)
    ops = [each.name for each in catalog.user_definitions]
    assert catalog_warnings(catalog, settings, settings.sides(Header()), ops) == []


def test_a_misspelt_target_that_would_make_a_run_green_is_an_error(warnings):
    misspelt = KERNEL.replace("on.fused", "on.fusd")
    for sides in ({}, {"target": "torch", "reference": "fused"}):
        with pytest.raises(ConfigError, match=r"\[f\]: on.fusd names no target.*did you mean 'fused'"):
            warnings(misspelt, ops=["f"], **sides)
    assert len(warnings(misspelt, ops=["f"], target="jax")) == 1
    assert len(warnings(KERNEL + "on.other = 'a.b'", ops=["f"])) == 1


def test_a_target_that_is_its_reference_by_accident(warnings):
    (warning,) = warnings(KERNEL, ops=["f", "abs", "no_such_op", "Tensor.is_dense"])
    assert "fused runs the very code of its reference torch for abs, so" in warning
    (warning,) = warnings(ops=["abs"], target="torch", reference=None)
    assert "torch runs the very code" in warning


@pytest.mark.parametrize(
    "difference",
    [
        {"target": "torch"},
        {"target": "fused,mode=compiled"},
        {"target": "fused,device=cuda"},
        {"target": "fused,amp=float16"},
        {"fused": "python = 'build/bin/python'"},
        {"fused": "env = { FAST = 1 }"},
        {"fused": "packages = ['torch==2.9']"},
        {"fused": "backend = 'mine:Backend'"},
        {"reference": "none"},
    ],
)
def test_one_mapping_on_both_sides_on_purpose(warnings, difference):
    assert warnings(ops=["abs"], **difference) == []

"""A family has one name, in every place that holds a part of it."""

import ast
import tomllib

import pytest
from support import ROOT

from framework_workers.ops import lookup
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.exploring import exploring_for
from pytest_tensorspec.catalog.families import FAMILIES_FOLDER, family_files

CATALOG = Catalog()
FAMILIES = set(family_files())
each_family = pytest.mark.parametrize("family", sorted(FAMILIES))


def stems(folder, pattern):
    return {path.stem for path in folder.glob(pattern)}


def test_folders_rules_cases_and_defects_are_named_alike():
    assert {path.parent.name for path in FAMILIES_FOLDER.glob("*/*.py")} == FAMILIES | {"shared"}
    assert stems(ROOT / "cases" / "src", "*.txt") == FAMILIES - {"special"}
    assert stems(ROOT / "tests" / "defects", "*.toml") <= FAMILIES
    assert stems(ROOT / "pytest_tensorspec" / "catalog" / "domains", "*.py") - FAMILIES == {
        "__init__",
        "common",
    }


@each_family
def test_the_manual_lists_a_family_as_it_describes_itself(family):
    description = ast.get_docstring(ast.parse((FAMILIES_FOLDER / family / "__init__.py").read_text()))
    assert f"| `{family}` | {description.removesuffix('.')} |" in (ROOT / "docs" / "catalog.md").read_text()


@pytest.mark.parametrize("family", sorted(FAMILIES - {"special"}))
def test_a_familys_cases_call_its_own_ops(family):
    ops = {entry.case.op for entry in all_entries(open_source(ROOT / "cases" / "src" / f"{family}.txt"))}
    assert {op for op in ops if CATALOG.origin(op).family != family} == set()


def test_an_ops_adapters_formula_and_view_are_in_its_folder_or_shared():
    strays = []
    for name in CATALOG.names():
        op, family = CATALOG.op(name), CATALOG.origin(name).family
        homes = {op.view: lookup.VIEWS} if op.view else {}
        for framework, mapping in op.mappings.items():
            if mapping.kind is MappingKind.ADAPTER:
                homes[mapping.name] = lookup.adapters_of(framework)
            elif mapping.kind is MappingKind.FORMULA:
                homes[mapping.name] = lookup.FORMULAS
        folders = (f"framework_workers.ops.{family}.", "framework_workers.ops.shared.")
        strays += [
            (name, function)
            for function, home in homes.items()
            if ":" not in function or not lookup.locate(home, function).module.startswith(folders)
        ]
    assert strays == []


@each_family
def test_what_a_family_says_of_exploring_names_only_its_own_entries(family):
    entries = set(tomllib.loads(family_files()[family].read_text()))
    exploring = exploring_for(family)
    scopes = [*exploring.subject_to.values(), *exploring.exempt_from.values()]
    scopes += [scope for scope, _ in exploring.own_rules]
    named = {name for scope in scopes for name in scope.named | scope.excepted}
    named |= {name for members in exploring.groups.values() for name in members}
    named |= exploring.own_choices.keys() - exploring.groups.keys()
    assert named - entries == set()
    assert entries.isdisjoint(exploring.groups)


def reasons(catalog, name):
    return " ".join(rule.reason for rule in catalog.undefined(catalog.op(name)))


def test_a_rule_or_a_choice_for_a_group_leaves_the_rest_of_the_family_alone():
    singular = {
        name for name in ("linalg.inv", "linalg.det", "matmul") if "singular" in reasons(CATALOG, name)
    }
    assert singular == {"linalg.inv"}
    assert ["p" in CATALOG.choices(CATALOG.op(name)) for name in ("dist", "matmul")] == [True, False]
    assert ["partial sum" in reasons(CATALOG, name) for name in ("sum", "amax", "abs")] == [
        True,
        False,
        False,
    ]


def test_a_users_entry_keeps_the_rules_that_name_the_entry_it_replaces(tmp_path):
    (tmp_path / "ops.toml").write_text('[divide]\nlike = "divide"\n[mine]\nlike = "divide"\n')
    catalog = Catalog([tmp_path / "ops.toml"])
    assert ["division by zero" in reasons(catalog, name) for name in ("divide", "mine")] == [True, False]

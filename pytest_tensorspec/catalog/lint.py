"""Warns of what has no effect in a user's catalogs, and of a target that runs its reference's very code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from framework_workers.spec.errors import unknown
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.names import UNREADABLE, op_of
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.definitions import NOT_INHERITED, Definition
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.idle_keys import EntryCheck
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.tables import ConfigError
from pytest_tensorspec.config.targets import BACKENDS, EXACT, Target, installed_backends

_OPS_SHOWN = 5


def catalog_warnings(
    catalog: Catalog, settings: Settings, all_sides: Sequence[Sides], ops: Collection[str]
) -> list[str]:
    """One sentence for each fault. `ops` are the names in the run's case files, known or not.

    Raises ConfigError where a misspelt `on.NAME` would let one of them be held against itself.
    """
    frameworks = [each for each in BACKENDS if each != EXACT]
    frameworks += installed_backends() if catalog.user_definitions else ()
    warnings = list(_without_effect(catalog, frameworks, [*settings.tables, EXACT]))
    for sides in all_sides:
        if sides.reference and _same_by_accident(sides.target, sides.reference, settings):
            names = [*settings.tables, *frameworks]
            warnings += _held_against_itself(catalog, sides.target, sides.reference, ops, names)
    return list(dict.fromkeys(warnings))


def _without_effect(catalog: Catalog, frameworks: Collection[str], targets: Collection[str]) -> Iterator[str]:
    """A key that several entries inherit is reported where it is written, and only if it is idle in all of them."""
    heirs: dict[tuple[Definition, str], int] = defaultdict(int)
    """For an entry and a key written in it, how many entries in use have that key from there."""
    idle: dict[tuple[Definition, str], dict[Definition, str]] = defaultdict(dict)
    for definition in catalog.user_definitions:
        ops = {name: catalog.op(name) for name in definition.names if catalog.definition(name) is definition}
        if not ops:
            continue
        for key in definition.table:
            heirs[definition.author_of(key), key] += 1
        for key, why in EntryCheck(definition, ops, frameworks, targets).idle_keys():
            idle[definition.author_of(key.partition(".")[0]), key].setdefault(definition, why)
    for definition in catalog.user_definitions:
        used = [key for key in definition.written if heirs[definition, key]]
        yield from (f"{definition.where}{fault}" for fault in _unused_parts(catalog, definition, used))
    for (author, key), reasons in idle.items():
        if not author.family and len(reasons) == heirs[author, key.partition(".")[0]]:
            yield f"{author.where}: {key} has no effect: {next(iter(reasons.values()))}"


def _unused_parts(catalog: Catalog, definition: Definition, used: Collection[str]) -> Iterator[str]:
    """What is wrong with an entry's names, or with keys that are not among those `used`. Each follows its place."""
    is_base = any(each.base is definition for each in catalog.user_definitions)
    if definition.is_template:
        if not is_base:
            yield " has no effect: a name that starts with _ is a template, and no entry is like it"
            return
        for key in definition.written:
            if key not in used and key != "like":
                why = "it is not inherited" if key in NOT_INHERITED else "no entry in use keeps it"
                yield f": {key} has no effect: {why}"
        return
    for name in definition.stated_names:
        owner, called = catalog.definition(name), op_of(f"{name}()")
        if called != name:
            hint = "" if called == UNREADABLE else f"; write {called!r}"
            yield f": the name {name!r} has no effect: no case can call it{hint}"
        elif owner is not definition and not _builds_on(owner, definition):
            yield f": the name {name!r} has no effect: {owner.where if owner else 'a template'} takes it"


def _builds_on(definition: Definition | None, base: Definition) -> bool:
    while definition and definition is not base:
        definition = definition.base
    return definition is base


def _same_by_accident(target: Target, reference: Target, settings: Settings) -> bool:
    """Whether only their names tell them apart, unless the user has asked for one SPEC on both sides."""
    if target != reference:
        return _build_of(target) == _build_of(reference)
    # Where neither is named here, a case file's header has named them.
    layers = (settings.chosen, settings.configured)
    return any(layer.targets for layer in layers) != any(layer.reference for layer in layers)


def _build_of(target: Target) -> Target:
    return replace(
        target,
        name="",
        device_is_numbered=False,
        packages=tuple(sorted(target.packages)),
        env=tuple(sorted(target.env)),
    )


def _held_against_itself(
    catalog: Catalog, target: Target, reference: Target, ops: Collection[str], names: Collection[str]
) -> Iterator[str]:
    """For two sides of one build. `names` are those that a key `on.NAME` can have."""
    same = []
    for op in _known_ops(catalog, ops):
        ours, theirs = (op.mapping(each.name, each.framework) for each in (target, reference))
        if ours != theirs or ours.kind is MappingKind.UNSUPPORTED:
            continue
        same.append(op.name)
        falls_back = target != reference and not {target.name, reference.name} <= op.mappings.keys()
        strays = [name for name in op.mappings if name not in (*names, "*")]
        if falls_back and strays and (definition := catalog.definition(op.name)):
            raise ConfigError(
                f"{definition.author_of('on').where}: on.{strays[0]} names no target, so {target.label} would run "
                f"the very code of its reference for {op.name}: {unknown('target', strays[0], names)}"
            )
    if same:
        more = f" and {len(same) - _OPS_SHOWN} more" if len(same) > _OPS_SHOWN else ""
        yield (
            f"the target {target.label} runs the very code of its reference {reference.label} for "
            f"{', '.join(same[:_OPS_SHOWN])}{more}, so passing proves nothing there"
        )


def _known_ops(catalog: Catalog, names: Collection[str]) -> Iterator[Op]:
    for name in sorted(names):
        try:
            yield catalog.op(name)
        except CaseError:
            continue  # Its cases are reported as invalid.

"""Copies the source of one of the workers' functions, with all that it needs, into a script."""

from __future__ import annotations

import ast
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import framework_workers
from framework_workers.spec import TensorspecError

_PACKAGE = framework_workers.__name__
_SCRIPT_NAMES = (
    *(
        "np",
        "xp",
        "main",
        "named",
        "is_tensor",
        "to_numpy",
        "call",
        "inputs",
        "results",
        "expected",
        "actual",
    ),
    *(
        "view",
        "arrays",
        "cotangents",
        "weights",
        "by",
        "wanted",
        "outputs",
        "gradients",
        "observed",
        "mapped",
    ),
    *("fresh_inputs", "backward", "inner", "direction", "zeros", "first", "tangents", "above", "below"),
)
"""The names that a script uses itself. A definition with one of them is renamed."""


class NoScript(TensorspecError):
    """A failure that cannot be written as a standalone script."""


class _Source(NamedTuple):
    lines: list[str]
    bound: dict[str, ast.stmt]
    """The top-level statement that binds each name."""


class Inliner:
    """Collects the `imports` and the `definitions` that a script needs, as `add` is given functions.

    It reads source and never imports it, since adapters import their framework.
    """

    def __init__(self, folders: Sequence[Path]) -> None:
        self.imports: dict[str, None] = {}
        self.definitions: list[str] = []
        self._roots = [Path(framework_workers.__file__).parents[1], *folders]
        self._modules: dict[str, _Source] = {}
        self._names: dict[tuple[str, str], str] = {}
        """The name in the script, by the module and the name that a definition came from."""
        self._taken = set(_SCRIPT_NAMES)

    def file(self, module: str) -> Path | None:
        bases = (root.joinpath(*module.split(".")) for root in self._roots)
        paths = (path for base in bases for path in (base.with_suffix(".py"), base / "__init__.py"))
        return next(filter(Path.is_file, paths), None)

    def _read(self, module: str) -> _Source:
        if module not in self._modules:
            if (path := self.file(module)) is None:
                raise NoScript(f"the source of {module} is not at hand")
            source = importlib.util.decode_source(path.read_bytes())
            bound = {name: node for node in ast.parse(source).body for name in _bound(node)}
            self._modules[module] = _Source(source.split("\n"), bound)
        return self._modules[module]

    def parameters(self, module: str, name: str) -> list[str]:
        node = self._read(module).bound.get(name)
        if isinstance(node, ast.ImportFrom) and node.module:
            return self.parameters(node.module, name)
        if not isinstance(node, ast.FunctionDef):
            raise NoScript(f"{module}.{name} is not a plain function")
        return [each.arg for each in (*node.args.args, *node.args.kwonlyargs)]

    def add(self, module: str, name: str) -> str:
        """Bring a module's name into the script, and give the name that it has there."""
        if (module, name) in self._names:
            return self._names[module, name]
        lines, bound = self._read(module)
        if (node := bound.get(name)) is None:
            raise NoScript(f"{module} does not define {name}")
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return self._import(node, name)
        for each in _bound(node):
            own = each if each not in self._taken else f"{each}_{len(self._names)}"
            self._taken.add(own)
            self._names[module, each] = own
        self.definitions.append(self._renamed(module, node, lines, bound))
        return self._names[module, name]

    def _import(self, node: ast.Import | ast.ImportFrom, name: str) -> str:
        """Follow an import of our own code to its definition. Any other import goes into the script."""
        aliases = [each for each in node.names if (each.asname or each.name.partition(".")[0]) == name]
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(_PACKAGE):
            if self.file(f"{node.module}.{aliases[0].name}"):
                raise NoScript(f"the mapping needs the state that {node.module}.{aliases[0].name} keeps")
            return self.add(node.module, aliases[0].name)
        alone = (
            ast.Import(aliases) if isinstance(node, ast.Import) else ast.ImportFrom(node.module, aliases, 0)
        )
        self.imports[ast.unparse(alone)] = None
        return name

    def _renamed(self, module: str, node: ast.stmt, lines: list[str], bound: dict[str, ast.stmt]) -> str:
        """The statement's source. Only one that must use another name loses its layout."""
        inner = list(ast.walk(node))
        local = {each.arg for each in inner if isinstance(each, ast.arg)}
        used = {each.id for each in inner if isinstance(each, ast.Name) and each.id in bound} - local
        names = {name: self.add(module, name) for name in sorted({*used, *_bound(node)})}
        for statement in ast.parse("\n".join(lines)).body:  # `import a.b` may stand beside `import a`.
            if isinstance(statement, ast.Import):
                for name in used.intersection(_bound(statement)):
                    self._import(statement, name)
        if all(old == new for old, new in names.items()):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            return "\n".join(lines[first - 1 : node.end_lineno])
        for each in inner:
            if isinstance(each, ast.Name) and each.id in used:
                each.id = names[each.id]
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            node.name = names[node.name]
        return ast.unparse(node)


def _bound(node: ast.stmt) -> list[str]:
    """The names that a top-level statement binds."""
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return [each.asname or each.name.partition(".")[0] for each in node.names]
    targets = (
        node.targets
        if isinstance(node, ast.Assign)
        else [node.target]
        if isinstance(node, ast.AnnAssign)
        else []
    )
    return [each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)]

"""Python imports this as it starts, because `tensorspec record` has put its folder on PYTHONPATH.

It imports no framework, since a script may have to set its environment first. It stays readable to old Pythons,
which a recorded script may start for other work.
"""

from __future__ import annotations

import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.realpath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_HERE))
_FOLDER = os.environ.get("TENSORSPEC_RECORD", "")

TYPE_CHECKING = False  # Importing `typing` would slow the start of every process.
if TYPE_CHECKING:
    from typing import Any


def _start(framework: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.stderr.write("tensorspec record needs Python 3.10 or newer, so this process is not recorded\n")
        return
    if "framework_workers" not in sys.modules:
        # The package's neighbours, such as the plugin's numpy, must not be found. Its own `__init__` is empty.
        sys.path.insert(0, os.path.dirname(_PACKAGE))
        importlib.import_module("framework_workers")
        del sys.path[0]
    importlib.import_module("framework_workers.record").start(framework, _FOLDER)


class _Watcher:
    """A finder that finds nothing itself, but has the recorder start when a framework's import is complete."""

    def __init__(self) -> None:
        self._awaited = {"torch", "jax", "paddle"}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._awaited:
            return None
        self._awaited.remove(name)  # So that the other finders are asked.
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._awaited.add(name)  # Libraries look for a framework without importing it.
        if spec is not None and spec.origin is not None and spec.loader is not None:
            self._start_after(spec.loader, name)
        return spec

    def _start_after(self, loader: Any, name: str) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if module.__name__ == name and name in self._awaited:
                self._awaited.remove(name)
                _start(name)

        loader.exec_module = exec_module


def _run_the_hidden_sitecustomize() -> None:
    """The interpreter or the user may have one too."""
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != _HERE]
    this = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize") is None:
        sys.modules["sitecustomize"] = this
    else:
        importlib.import_module("sitecustomize")


if __name__ == "sitecustomize":
    if os.path.isdir(_FOLDER):
        sys.meta_path.insert(0, _Watcher())
    _run_the_hidden_sitecustomize()

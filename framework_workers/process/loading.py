"""Finds the class of a worker's backend."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from typing import Any

from framework_workers.backends import Backend


def load_backend(settings: dict[str, Any]) -> type[Backend]:
    """Import the class that `backend` names as `module:Class`, from `backend_location` if that is given."""
    module, _, name = settings["backend"].partition(":")
    package = module.partition(".")[0]
    if settings["backend_location"] and package not in sys.modules:
        _import_from(settings["backend_location"], package)
    return getattr(importlib.import_module(module), name)


def _import_from(path: str, name: str) -> None:
    """Import one package or module without putting its neighbours, such as another numpy, on the path."""
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"cannot load {path}")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

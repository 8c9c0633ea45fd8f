"""Custom operators, which a traced line calls by name. Only the modules that the configuration lists are imported."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import paddle

from framework_workers.backends import Refused

RUN = "paddle._C_ops._run_custom_op"
_UNREGISTERED = "in Eager OpMetaInfoMap"


def runner(modules: Sequence[str]) -> Callable[..., Any]:
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            raise Refused(
                f"paddle_custom_ops: cannot import {module}: {type(error).__name__}: {error}"
            ) from None

    def run(*args: Any) -> Any:
        if not (args and isinstance(args[0], str)):
            raise Refused("_run_custom_op takes the op's name first")
        try:
            return paddle._C_ops._run_custom_op(*args)
        except Exception as error:
            if _UNREGISTERED not in str(error):
                raise
        raise NotImplementedError(
            f"this build lacks the custom op {args[0]!r}; "
            'name the module that registers it under [tool.tensorspec], as paddle_custom_ops = ["MODULE"]'
        )

    return run

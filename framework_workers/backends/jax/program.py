"""One case's function and its gradients, each compiled at most once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from framework_workers.backends.jax import keys, transforms


class Program:
    """The seed is an argument of what is compiled, so that other random draws need no new compilation."""

    def __init__(
        self,
        function: Callable[..., dict[str, Any]],
        wanted: list[int],
        options: dict[str, Any] | None,
        tell: Callable[[bool], None] | None = None,
    ) -> None:
        """`options` are the compiler's. With None, it runs op by op. `tell` hears of compiling's start and end."""
        self.function, self.wanted, self.is_staged = function, wanted, options is not None

        def outputs(seed: Any, tensors: list[Any]) -> dict[str, Any]:
            keys.restart(seed)
            return function(*tensors)

        def gradients(seed: Any, tensors: list[Any], cotangents: dict[str, Any]) -> list[Any]:
            return transforms.vjp(lambda *moved: outputs(seed, list(moved)), tensors, wanted, cotangents)

        def staged(plain: Any) -> Any:
            if not self.is_staged:
                return plain
            jitted = jax.jit(plain, compiler_options=options)
            return _compiled_first(jitted, tell) if tell else jitted

        self._outputs, self._gradients = staged(outputs), staged(gradients)

    def outputs(self, seed: Any, tensors: list[Any]) -> dict[str, Any]:
        return jax.block_until_ready(self._outputs(seed, tensors))

    def gradients(self, seed: Any, tensors: list[Any], cotangents: dict[str, Any]) -> list[Any]:
        return jax.block_until_ready(self._gradients(seed, tensors, cotangents))


def _compiled_first(jitted: Any, tell: Callable[[bool], None]) -> Callable[..., Any]:
    """The call that follows finds the executable in JAX's cache."""
    is_compiled = False

    def run(*arguments: Any) -> Any:
        nonlocal is_compiled
        if not is_compiled:
            tell(True)
            try:
                jitted.lower(*arguments).compile()
            finally:
                tell(False)
            is_compiled = True
        return jitted(*arguments)

    return run

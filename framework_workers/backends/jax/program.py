"""One case's function and its gradients, each compiled at most once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends import of_some
from framework_workers.backends.jax import keys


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
            return pull_back(lambda *moved: outputs(seed, list(moved)), tensors, wanted, cotangents)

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


def pull_back(
    function: Callable[..., dict[str, Any]], tensors: list[Any], wanted: list[int], cotangents: dict[str, Any]
) -> list[Any]:
    def weighted(*moved: Any) -> dict[str, Any]:
        results = function(*moved)
        return {name: results[name] for name in cotangents}

    # Paddle and torch take a complex gradient to be the conjugate of JAX's.
    _, vjp = jax.vjp(of_some(weighted, tensors, wanted), *(tensors[at] for at in wanted))
    return _conjugated(list(vjp(_conjugated(cotangents))))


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


def _conjugated(nest: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.lax.conj(leaf) if jnp.iscomplexobj(leaf) else leaf, nest)

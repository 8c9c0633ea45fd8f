"""An op's parameters, and how a call's arguments bind to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from framework_workers.spec.errors import TensorspecError, unknown

SPARSE_LAYOUTS = ("coo", "csr", "sites")
ROLES = ("static", "sizes", "dtype", "const", "index", "float", "operand", "tensor", "saved", *SPARSE_LAYOUTS)
"""What a parameter can be marked as. docs/catalog.md says what each does."""
JAX_PROMOTION = "as_jax"
"""A role that no file writes. It has `operand` and `float` follow JAX's rules, in a call of JAX's vocabulary."""
NO_GRADIENT = frozenset({"static", "sizes", "const", "index", "saved"})


class BindError(TensorspecError, TypeError):
    """Arguments that do not fit the op's parameters."""


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    aliases: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    required: bool = True
    default: Any = None
    variadic: bool = False
    keyword_only: bool = False
    is_borrowed: bool = False
    """In a bound call, a parameter has the catalog's name for it, and only its aliases are keywords."""

    @property
    def keywords(self) -> tuple[str, ...]:
        return self.aliases if self.is_borrowed else (self.name, *self.aliases)

    @property
    def is_hidden(self) -> bool:
        """Whether no call can give it, as for a parameter of a bound op that the framework's function lacks."""
        return not self.keywords


class Signature:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = {parameter.name: parameter for parameter in parameters}
        self._positional = [parameter for parameter in parameters if not parameter.keyword_only]
        self._by_keyword = {
            keyword: parameter
            for parameter in parameters
            if not parameter.variadic
            for keyword in (*parameter.aliases, *parameter.keywords)  # Messages list the aliases first.
        }

    def _gathers(self, parameter: Parameter, args: Sequence[Any], position: int) -> bool:
        """Whether the parameter takes all remaining positional arguments, as in `x.reshape(2, 3)`."""
        if parameter.variadic:
            return True
        rest = args[position:] if "sizes" in parameter.roles else ()
        return len(rest) > 1 and all(type(item) is int for item in rest)

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The value of each parameter that the call gives."""
        given: dict[str, Any] = {}
        for position, parameter in enumerate(self._positional[: len(args)]):
            if self._gathers(parameter, args, position):
                given[parameter.name] = tuple(args[position:])
                break
            given[parameter.name] = args[position]
        else:  # No parameter took the rest.
            if len(args) > len(self._positional):
                raise BindError(
                    f"takes at most {len(self._positional)} positional arguments, not {len(args)}"
                )
        for keyword, value in kwargs.items():
            if keyword not in self._by_keyword:
                raise BindError(f"has an {unknown('parameter', keyword, self._by_keyword)}")
            name = self._by_keyword[keyword].name
            if name in given:
                raise BindError(f"is given {name!r} twice")
            given[name] = value
        for name, parameter in self.parameters.items():
            if parameter.required and name not in given:
                raise BindError(f"needs the argument {parameter.keywords[0]!r}")
        return given

    def unbind(
        self, values: dict[str, Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Put the values of parameters back in the places where `args` and `kwargs` had them."""
        placed: list[Any] = []
        for position, parameter in enumerate(self._positional[: len(args)]):
            if self._gathers(parameter, args, position):
                placed += values[parameter.name]
                break
            placed.append(values[parameter.name])
        return placed, {keyword: values[self._by_keyword[keyword].name] for keyword in kwargs}

    def with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {name: given.get(name, parameter.default) for name, parameter in self.parameters.items()}

    @classmethod
    def accepting(cls, args: Sequence[Any], kwargs: dict[str, Any]) -> Signature:
        """A signature for a call that the catalog does not describe. Positions are `arg0`, `arg1`, ..."""
        positional = [Parameter(f"arg{position}") for position in range(len(args))]
        return cls([*positional, *(Parameter(keyword, keyword_only=True) for keyword in kwargs)])

"""The framework's own call that stands nearest to a case, with none of our casts or adapters around it.

Between two modes or builds of one framework, any call that it accepts is a fair test. So the twin need not mean
the same as the case, and is found by name.
"""

from __future__ import annotations

from framework_workers.spec.nests import specs_in
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op

_MODULES = {
    "torch": {
        "": "torch",
        "Tensor": "torch",
        "nn": "torch.nn.functional",
        "linalg": "torch.linalg",
        "fft": "torch.fft",
    },
    "jax": {
        "": "jax.numpy",
        "Tensor": "jax.numpy",
        "nn": "jax.nn",
        "linalg": "jax.numpy.linalg",
        "fft": "jax.numpy.fft",
    },
}
_KEYWORDS = {"torch": {"axis": "dim"}, "jax": {"keepdim": "keepdims"}}
_CASTING_ROLES = frozenset({"operand", "float", "index", "tensor"})


def twin_of(case: Case, op: Op, target: str, framework: str) -> Case | None:
    """None where the mapping hides nothing, or the results may rightly differ."""
    mapping = op.mapping(target, framework)
    folder, _, name = op.name.rpartition(".")
    if not op.built_in or op.signature is None or op.view or op.mutates or framework not in _MODULES:
        return None
    given, parameters = op.signature.bind(case.args, dict(case.kwargs)), op.signature.parameters
    if mapping.kind is MappingKind.CALL:
        cast = [
            value for each, value in given.items() if not _CASTING_ROLES.isdisjoint(parameters[each].roles)
        ]
        dtypes = {spec.dtype for spec in specs_in(cast)}
        if not cast or (len(dtypes) == 1 and dtypes.pop().inexact and all(map(specs_in, cast))):
            return None
        function = mapping.name
    elif folder in _MODULES[framework] and case.tensors:
        function = f"{_MODULES[framework][folder]}.{name}"
    else:
        return None
    keywords = _KEYWORDS[framework] | mapping.rename
    options = {
        keywords.get(each, each): value
        for each, value in given.items()
        if not (parameters[each].required or each == "name" or value == parameters[each].default)
    }
    return Case(
        function,
        tuple(given[each] for each in parameters if parameters[each].required),
        tuple(options.items()),
    )

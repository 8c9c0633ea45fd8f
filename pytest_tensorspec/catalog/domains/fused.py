"""Rules for the fused layers."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import MOST_LITERAL_VALUES, Arguments, each_tensor

_NO_EXPERT = -1


@each_tensor
def routes(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """A map that gives each expert its `tokens_per_expert`, and no token the same expert twice.

    The experts take the tokens in turn, a column at a time. A map too large to write out routes no token, since a
    random one would make the kernel write past its rows.
    """
    tokens, columns = spec.shape
    counts = call["tokens_per_expert"]
    if spec.size > MOST_LITERAL_VALUES or sum(counts) > spec.size or max(counts) > tokens:
        return spec.with_values(_NO_EXPERT)
    in_turn = [expert for expert, count in enumerate(counts) for _ in range(count)]
    in_turn += [_NO_EXPERT] * (spec.size - len(in_turn))
    return spec.with_values(
        [in_turn[at * tokens + token] for token in range(tokens) for at in range(columns)]
    )

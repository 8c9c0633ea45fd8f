"""torch's recurrent layers, written out step by step."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.dropout import dropout_factor
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import dense
from framework_workers.spec import Unsupported


def _gates(x: Any, count: int) -> list[Any]:
    width = x.shape[-1] // count
    return [x[..., at * width : (at + 1) * width] for at in range(count)]


def _advance(xp: Any, cell: str, of_input: Any, state: list[Any], weight: Any, bias: Any) -> list[Any]:
    """The next state, from the input after its dense layer. A state is the hidden values, and an LSTM's memory."""
    of_hidden = dense(xp, state[0], weight, bias)
    if cell == "lstm":
        write, keep, new, read = _gates(of_input + of_hidden, 4)
        memory = xp.sigmoid(keep) * state[1] + xp.sigmoid(write) * xp.tanh(new)
        return [xp.sigmoid(read) * xp.tanh(memory), memory]
    if cell == "gru":
        reset, keep, _ = map(xp.sigmoid, _gates(of_input + of_hidden, 3))
        new = xp.tanh(_gates(of_input, 3)[2] + reset * _gates(of_hidden, 3)[2])
        return [(1 - keep) * new + keep * state[0]]
    total = of_input + of_hidden
    return [xp.tanh(total) if cell == "tanh" else xp.where(total > 0, total, xp.zeros_like(total))]


@accumulating
def step(xp: Any, cell: str, input: Any, hx: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any) -> Any:
    state = _advance(xp, cell, dense(xp, input, w_ih, b_ih), list(hx) if cell == "lstm" else [hx], w_hh, b_hh)
    return state if cell == "lstm" else state[0]


@accumulating
def layers(
    xp: Any,
    cell: str,
    input: Any,
    hx: Any,
    params: Any,
    has_biases: Any,
    num_layers: Any,
    dropout: Any,
    train: Any,
    bidirectional: Any,
    batch_first: Any,
) -> Any:
    """Returns the last layer's hidden values at every step, and then the last state of each layer and direction."""
    dropout_factor(dropout, train and num_layers > 1)
    directions, count = 1 + bool(bidirectional), 4 if has_biases else 2
    if len(params) != num_layers * directions * count:
        raise Unsupported("an LSTM with projections is not bound")
    x, last_states = xp.swapaxes(input, 0, 1) if batch_first else input, []
    for layer in range(num_layers):
        sequences = []
        for direction in range(directions):
            at = layer * directions + direction
            w_ih, w_hh, b_ih, b_hh = (*params[at * count : (at + 1) * count], None, None)[:4]
            state = [each[at] for each in (hx if cell == "lstm" else [hx])]
            of_input, hidden = dense(xp, x, w_ih, b_ih), {}
            for time in range(x.shape[0])[:: -1 if direction else 1]:
                state = _advance(xp, cell, of_input[time], state, w_hh, b_hh)
                hidden[time] = state[0]
            sequences.append(xp.stack([hidden[time] for time in sorted(hidden)]))
            last_states.append(state)
        x = xp.concatenate(sequences, -1)
    return xp.swapaxes(x, 0, 1) if batch_first else x, *(
        xp.stack(each) for each in zip(*last_states, strict=True)
    )

"""Recurrent cells, scans, and ways to mix tokens."""

import math

import torch
import torch.nn.functional as F

from torch_ops.styles import float32_inside

DECAY = 0.9
EXPERTS_KEPT = 4


@float32_inside
def lstm_cell(gates, cell):
    """The pointwise part, after the matrix products."""
    return lstm_cell_kernel(None, gates, cell)


def lstm_cell_kernel(reducer, gates, cell):
    admit, forget, candidate, emit = gates.chunk(4, -1)
    cell = forget.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell


def lstm_cell_rearranged(reducer, gates, cell):
    """Divides by each sigmoid's denominator."""
    admit, forget, candidate, emit = gates.chunk(4, -1)
    cell = cell / (1 + torch.exp(-forget)) + candidate.tanh() / (1 + torch.exp(-admit))
    return cell.tanh() / (1 + torch.exp(-emit)), cell


def gru_cell(x, hidden, input_weight, hidden_weight):
    return torch.gru_cell(x, hidden, input_weight, hidden_weight)


def gru_cell_kernel(reducer, x, hidden, input_weight, hidden_weight):
    x_reset, x_update, x_new = reducer.matmul(x, input_weight.T).chunk(3, -1)
    h_reset, h_update, h_new = reducer.matmul(hidden, hidden_weight.T).chunk(3, -1)
    update = torch.sigmoid(x_update + h_update)
    new = torch.tanh(x_new + torch.sigmoid(x_reset + h_reset) * h_new)
    return (1 - update) * new + update * hidden


@float32_inside
def moving_average(x):
    """Exponential, along the first axis."""
    state, states = torch.zeros_like(x[0]), []
    for step in x:
        state = state.lerp(step, 1 - DECAY)
        states.append(state)
    return torch.stack(states)


def moving_average_kernel(reducer, x):
    """The scan as a product with a triangular matrix."""
    times = torch.arange(len(x), dtype=torch.float64)
    weights = ((1 - DECAY) * DECAY ** (times[:, None] - times)).tril()
    return reducer.matmul(weights.to(x.dtype), x)


def moving_average_rearranged(reducer, x):
    """A parallel scan, whose reach doubles in each round."""
    states, reach = x * (1 - DECAY), 1
    while reach < len(x):
        states = states + DECAY**reach * F.pad(states[:-reach], (0, 0, reach, 0))
        reach *= 2
    return states


def _positive_features(x):
    """elu(x) + 1, without the cancellation."""
    return torch.where(x > 0, x + 1, x.clamp(max=0).exp())


@float32_inside
def linear_attention(q, k, v):
    q, k = F.elu(q) + 1, F.elu(k) + 1
    return q @ (k.mT @ v) / (q @ k.sum(-2)[..., None])


def linear_attention_kernel(reducer, q, k, v):
    """Means stand for both sums over the tokens, which keeps float16 in range."""
    q, k = _positive_features(q), _positive_features(k)
    mixed = reducer.matmul(q, reducer.matmul(k.mT, v) / k.shape[-2])
    return mixed / reducer.spread(reducer.matmul(q, reducer.mean(k, -2).mT), mixed)


def linear_attention_rearranged(reducer, q, k, v):
    """The quadratic form."""
    scores = _positive_features(q) @ _positive_features(k).mT
    return scores / scores.sum(-1, keepdim=True) @ v


def _softmax(reducer, x):
    grown = torch.exp(x - x.detach().amax(-1, keepdim=True))
    return grown / reducer.spread(reducer.sum(grown), grown)


def attention_pool(scores, values, mask):
    """The weighted mean of each sequence's unmasked tokens."""
    weights = scores.masked_fill(~mask, -math.inf).softmax(-1)
    return torch.einsum("bt,btd->bd", weights, values)


def attention_pool_kernel(reducer, scores, values, mask):
    weights = _softmax(reducer, scores.masked_fill(~mask, -math.inf))
    return reducer.matmul(weights[:, None], values).squeeze(1)


def attention_pool_online(reducer, scores, values, mask):
    scores = scores.masked_fill(~mask, -math.inf)
    peak, total, pooled = torch.full((len(scores), 1), torch.finfo().min), 0.0, 0.0
    for block, block_values in zip(scores.split(64, 1), values.split(64, 1), strict=True):
        new_peak = torch.maximum(peak, block.detach().amax(-1, keepdim=True))
        shrink, grown = torch.exp(peak - new_peak), torch.exp(block - new_peak)
        total = total * shrink + grown.sum(-1, keepdim=True)
        pooled = pooled * shrink + torch.einsum("bt,btd->bd", grown, block_values)
        peak = new_peak
    return pooled / total


def _is_chosen(logits):
    """Experts that tie for the last place are all kept, so there is one right answer."""
    return logits >= logits.topk(EXPERTS_KEPT).values[:, -1:]


@float32_inside
def routing_weights(logits):
    return logits.masked_fill(~_is_chosen(logits), -math.inf).softmax(-1)


def routing_weights_kernel(reducer, logits):
    return _softmax(reducer, logits.masked_fill(~_is_chosen(logits), -math.inf))


def routing_weights_rearranged(reducer, logits):
    """A softmax over all experts, and the chosen ones normalised again."""
    chosen = logits.softmax(-1) * _is_chosen(logits)
    return chosen / chosen.sum(-1, keepdim=True)

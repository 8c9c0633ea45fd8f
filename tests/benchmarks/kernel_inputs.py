"""The ops of `kernels/`: the inputs of each, and the variants that it has."""

from collections.abc import Callable
from typing import NamedTuple

GRAD = ".state(need_grad=True)"


def normal(*shape, mean=0.0, std=1.0, grad=True):
    return f"Tensor.DTYPE({shape}).stats(mean={mean}, std={std}){GRAD if grad else ''}"


def uniform(*shape, low=0.0, high=1.0, grad=True):
    return f"Tensor.DTYPE({shape}).stats(min={low}, max={high}){GRAD if grad else ''}"


def default_range(*shape):
    return f"Tensor.DTYPE({shape}){GRAD}"


def weight(*shape, fan_in):
    return normal(*shape, std=round(fan_in**-0.5, 3))


def affine(channels):
    return [normal(channels, mean=1.0, std=0.2), normal(channels, std=0.2)]


def mask(*shape):
    return f"Tensor.bool({shape}).stats(true_ratio=0.8)"


def ids(*shape, below):
    return f"Tensor.int64({shape}).stats(low=0, high={below})"


class Op(NamedTuple):
    inputs: Callable
    """From one entry of `sizes` to the text of each tensor."""
    sizes: list
    """Two sets: a round one, and an awkward one."""
    extras: tuple = ()
    """Which it has of the variants `online`, `rearranged` and `jax`."""
    reduces: bool = True
    """Whether either pass has a reduction, so that the order of summation matters."""


OPS = {
    "group_norm": Op(
        lambda batch, channels, length: [normal(batch, channels, length), *affine(channels)],
        [(2, 32, 64), (3, 20, 101)],
        ("online",),
    ),
    "batch_norm": Op(
        lambda batch, channels: [normal(batch, channels, mean=0.5), *affine(channels)],
        [(256, 32), (301, 19)],
        ("online", "rearranged", "jax"),
    ),
    "variance": Op(lambda *shape: [uniform(*shape)], [(32, 512), (19, 1001)], ("online", "jax")),
    "cosine_similarity": Op(lambda *shape: [normal(*shape)] * 2, [(32, 256), (21, 385)], ("rearranged",)),
    "pairwise_distance": Op(
        lambda left, right, features: [normal(left, features), normal(right, features)],
        [(32, 32, 64), (17, 19, 259)],
        ("rearranged",),
    ),
    "linear": Op(
        lambda batch, fan_in, fan_out: [
            normal(batch, fan_in),
            weight(fan_out, fan_in, fan_in=fan_in),
            normal(fan_out, std=0.2),
        ],
        [(32, 512, 32), (259, 67, 21)],
        ("jax",),
    ),
    "head_scores": Op(lambda *shape: [normal(*shape)] * 2, [(32, 4, 64), (37, 3, 80)], ("rearranged", "jax")),
    "conv1d": Op(
        lambda fan_in, fan_out, length, taps: [
            normal(2, fan_in, length),
            weight(fan_out, fan_in, taps, fan_in=fan_in * taps),
        ],
        [(16, 16, 128, 3), (53, 18, 45, 5)],
        ("rearranged", "jax"),
    ),
    "causal_depthwise_conv": Op(
        lambda channels, length: [normal(2, channels, length), weight(channels, 4, fan_in=4)],
        [(16, 128), (19, 151)],
    ),
    "embedding_bag": Op(
        lambda rows, features, bags, bag: [
            normal(rows, features),
            ids(bags, bag, below=rows),
            uniform(bags, bag),
        ],
        [(128, 64, 16, 16), (203, 17, 16, 261)],
        ("rearranged",),
    ),
    "bilinear_resize": Op(lambda *shape: [uniform(*shape)], [(3, 32, 32), (2, 51, 23)], ("rearranged",)),
    "rotary": Op(
        lambda heads, tokens, features: [
            normal(heads, tokens, features),
            uniform(tokens, features // 2, low=-3.14, high=3.14, grad=False),
        ],
        [(2, 32, 64), (3, 19, 80)],
        ("rearranged",),
        reduces=False,
    ),
    "softcap": Op(
        lambda *shape: [normal(*shape, std=10.0)],
        [(16, 256), (17, 301)],
        ("rearranged", "jax"),
        reduces=False,
    ),
    "geglu": Op(
        lambda *shape: [normal(*shape)], [(32, 256), (19, 346)], ("rearranged", "jax"), reduces=False
    ),
    "mish": Op(
        lambda *shape: [default_range(*shape)], [(32, 128), (23, 131)], ("rearranged", "jax"), reduces=False
    ),
    "modulate": Op(
        lambda tokens, features: [normal(2, tokens, features), *[normal(2, features, std=0.3)] * 2],
        [(64, 64), (257, 19)],
        ("rearranged",),
    ),
    "adam_update": Op(
        lambda *shape: [normal(*shape), normal(*shape), normal(*shape, std=0.3), uniform(*shape, low=0.1)],
        [(32, 64), (19, 67)],
        reduces=False,
    ),
    "lstm_cell": Op(
        lambda batch, hidden: [normal(batch, 4 * hidden), normal(batch, hidden)],
        [(32, 64), (19, 75)],
        ("rearranged", "jax"),
        reduces=False,
    ),
    "gru_cell": Op(
        lambda batch, fan_in, hidden: [
            normal(batch, fan_in),
            uniform(batch, hidden, low=-1.0),
            weight(3 * hidden, fan_in, fan_in=fan_in),
            weight(3 * hidden, hidden, fan_in=hidden),
        ],
        [(32, 64, 32), (17, 263, 19)],
    ),
    "moving_average": Op(lambda *shape: [normal(*shape)], [(48, 64), (37, 101)], ("rearranged",)),
    "linear_attention": Op(lambda *shape: [normal(*shape)] * 3, [(2, 64, 32), (1, 261, 16)], ("rearranged",)),
    "attention_pool": Op(
        lambda batch, tokens, features: [
            normal(batch, tokens),
            normal(batch, tokens, features),
            mask(batch, tokens),
        ],
        [(16, 64, 16), (4, 333, 17)],
        ("online",),
    ),
    "routing_weights": Op(lambda *shape: [normal(*shape)], [(128, 16), (67, 60)], ("rearranged",)),
    "masked_bce": Op(
        lambda *shape: [default_range(*shape), uniform(*shape, grad=False), mask(*shape)],
        [(32, 256), (17, 399)],
        ("rearranged",),
    ),
    "distillation_loss": Op(
        lambda *shape: [normal(*shape), normal(*shape, grad=False)], [(16, 512), (19, 257)], ("online", "jax")
    ),
    "huber_loss": Op(
        lambda *shape: [normal(*shape), normal(*shape, grad=False)], [(32, 64), (23, 47)], ("rearranged",)
    ),
}


def case_text(name, dtype, sizes, **keywords):
    tensors = [each.replace("DTYPE", dtype) for each in OPS[name].inputs(*sizes)]
    arguments = [*tensors, *(f"{keyword}={value!r}" for keyword, value in keywords.items())]
    return f"{name}({', '.join(arguments)})"

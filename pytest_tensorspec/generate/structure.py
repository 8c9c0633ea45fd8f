"""Steps that only move elements: views, copies, scatters and writes."""

from __future__ import annotations

import numpy as np

from framework_workers.spec.dtypes import BOOL, INT64
from pytest_tensorspec.generate.dialects import Spelling
from pytest_tensorspec.generate.draft import Draft, Shape
from pytest_tensorspec.generate.elementwise import condition
from pytest_tensorspec.generate.model import Contents, Value, require

_ZERO = Contents.of([0])


def _same_name(call: str) -> Spelling:
    return Spelling(f"torch.{call}", f"jax.numpy.{call}", call)


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _span(draft: Draft, length: int) -> range:
    """Some positions along an axis. At times all of them, which a compiler may take for no slice at all."""
    if draft.chance(0.2):
        return range(length)
    start = draft.rng.choice([0, min(1, length - 1), draft.rng.randrange(length)])
    stop = draft.rng.choice([length, draft.rng.randint(start + 1, length)])
    return range(start, stop, draft.rng.choice([1, 1, 1, 2, 3]))


def _part(draft: Draft, x: Value) -> tuple[str, np.ndarray]:
    """A subscript that slices or picks along one axis, and the places that it selects."""
    axis = draft.axis(x)
    if draft.chance(0.3):
        index = draft.rng.randrange(-x.shape[axis], x.shape[axis])
        text = str(index)
    else:
        span = _span(draft, x.shape[axis])
        index = slice(span.start, span.stop, span.step)
        text = f"{span.start}:{span.stop}" + f":{span.step}" * (span.step > 1)
    return f"{x}[{':, ' * axis}{text}]", np.asarray(x.places[(*[slice(None)] * axis, index)])


def _two_axes(draft: Draft, x: Value) -> list[int]:
    require(x.ndim >= 2)
    return draft.rng.sample(range(x.ndim), 2)


def _indices(draft: Draft, length: int) -> Value:
    return draft.input(INT64, (draft.rng.choice([1, 3, length]),), (0, length - 1))


def subscript(draft: Draft, x: Value) -> None:
    text, places = _part(draft, x)
    draft.view(Spelling.everywhere(text), x, places)


def permute(draft: Draft, x: Value) -> None:
    order = draft.rng.sample(range(x.ndim), x.ndim)
    require(order != sorted(order))
    spelling = _same_name(f"transpose({x}, {order})")._replace(torch=f"torch.permute({x}, {order})")
    draft.view(spelling, x, x.places.transpose(order))


def unsqueeze(draft: Draft, x: Value) -> None:
    axis = draft.rng.randint(0, x.ndim)
    spelling = _same_name(f"unsqueeze({x}, {axis})")._replace(jax=f"jax.numpy.expand_dims({x}, {axis})")
    draft.view(spelling, x, np.expand_dims(x.places, axis))


def expand(draft: Draft, x: Value) -> None:
    lengths = [draft.rng.choice([1, 2, 3, 17]) if length == 1 else length for length in x.shape]
    shape = [draft.rng.choice([2, 3])] * (tuple(lengths) == x.shape) + lengths
    draft.view(_same_name(f"broadcast_to({x}, {shape})"), x, np.broadcast_to(x.places, shape))


def reshape(draft: Draft, x: Value) -> None:
    size = x.places.size
    first = draft.rng.choice([length for length in range(1, min(size, 65) + 1) if size % length == 0])
    shape = draft.rng.choice([[size], [first, size // first], [size // first, first], list(x.shape[::-1])])
    draft.view(_same_name(f"reshape({x}, {shape})"), x, x.places.reshape(shape))
    # Otherwise the result may be a view or a copy, and a write would tell which.
    x.memory.writable &= x.memory.is_row_major and bool((np.diff(x.places.ravel()) == 1).all())


def diagonal(draft: Draft, x: Value) -> None:
    offset, (first, second) = draft.rng.randint(-1, 1), _two_axes(draft, x)
    spelling = _same_name(f"diagonal({x}, {offset}, {first}, {second})")
    draft.view(spelling, x, x.places.diagonal(offset, first, second))


def windows(draft: Draft, x: Value) -> None:
    axis, width, step = draft.axis(x), draft.rng.randint(1, 3), draft.rng.randint(1, 3)
    require(width <= x.shape[axis])
    every = np.lib.stride_tricks.sliding_window_view(x.places, width, axis)
    places = every[(*[slice(None)] * axis, slice(None, None, step))]
    draft.view(Spelling(torch=f"torch.Tensor.unfold({x}, {axis}, {width}, {step})"), x, places)


def clone(draft: Draft, x: Value) -> None:
    draft.compute(
        _same_name(f"clone({x})")._replace(jax=f"jax.numpy.copy({x})"), x.dtype, x.shape, x.contents
    )


def constant(draft: Draft, x: Value) -> None:
    number = draft.number(x.dtype)
    call = f"full_like({x}, {number})" if number else f"zeros_like({x})"
    draft.compute(_same_name(call), x.dtype, x.shape, Contents.of([number]))


def flip(draft: Draft, x: Value) -> None:
    draft.compute(_same_name(f"flip({x}, [{draft.axis(x)}])"), x.dtype, x.shape, x.contents)


def roll(draft: Draft, x: Value) -> None:
    call = f"roll({x}, {draft.rng.choice([1, -1, 2, -5, 8])}, {draft.axis(x)})"
    draft.compute(_same_name(call), x.dtype, x.shape, x.contents)


def tile(draft: Draft, x: Value) -> None:
    axis, times = draft.axis(x), draft.rng.randint(1, 3)
    counts = list(_resized((1,) * x.ndim, axis, times))
    repeated = _same_name(f"repeat_interleave({x}, {times}, {axis})")._replace(
        jax=f"jax.numpy.repeat({x}, {times}, {axis})"
    )
    spelling = repeated if draft.chance(0.4) else _same_name(f"tile({x}, {counts})")
    draft.compute(spelling, x.dtype, _resized(x.shape, axis, times * x.shape[axis]), x.contents)


def triangle(draft: Draft, x: Value) -> None:
    require(x.ndim >= 2)
    call = f"{draft.rng.choice(['tril', 'triu'])}({x}, {draft.rng.randint(-1, 1)})"
    draft.compute(_same_name(call), x.dtype, x.shape, x.contents | _ZERO)


def pad(draft: Draft, x: Value) -> None:
    axis, number = draft.axis(x), draft.number(x.dtype)
    before, after = draft.rng.randint(0, 3), draft.rng.randint(0, 3)
    pairs = [(before, after) if each == axis else (0, 0) for each in range(x.ndim)]
    last_first = [width for pair in pairs[axis:][::-1] for width in pair]
    spelling = Spelling(
        f"torch.nn.functional.pad({x}, {last_first}, value={number})",
        f"jax.numpy.pad({x}, {pairs}, constant_values={number})",
        f"nn.pad({x}, {[width for pair in pairs for width in pair]}, value={float(number)})"
        if x.dtype is not BOOL
        else None,
    )
    shape = _resized(x.shape, axis, before + x.shape[axis] + after)
    draft.compute(spelling, x.dtype, shape, x.contents | Contents.of([number]))


def concatenate(draft: Draft, x: Value) -> None:
    axis = draft.axis(x)
    y = draft.partner(
        x.dtype, _resized(x.shape, axis, draft.rng.choice([1, 3, x.shape[axis], x.shape[axis]]))
    )
    parts = draft.rng.choice([[x, y], [y, x], [x, y, x]])
    shape = _resized(x.shape, axis, sum(part.shape[axis] for part in parts))
    call = f"concat([{', '.join(map(str, parts))}], axis={axis})"
    spelling = _same_name(call)._replace(torch=f"torch.cat([{', '.join(map(str, parts))}], {axis})")
    draft.compute(spelling, x.dtype, shape, x.contents | y.contents)


def sort(draft: Draft, x: Value) -> None:
    """Without gradients, which would depend on the order of equal elements."""
    require(x.contents.exact and x.dtype is not BOOL and not draft.gradients)
    call = f"sort({x}, {draft.axis(x)})"
    contents = Contents.of(x.contents.possible, signed_zeros=False)
    draft.compute(_same_name(call)._replace(torch=f"torch.{call}[0]"), x.dtype, x.shape, contents)


def gather(draft: Draft, x: Value) -> None:
    axis = draft.axis(x)
    index = _indices(draft, x.shape[axis])
    spelling = Spelling(
        f"torch.index_select({x}, {axis}, {index})",
        f"jax.numpy.take({x}, {index}, {axis})",
        f"index_select({x}, {index}, {axis})",
    )
    draft.compute(spelling, x.dtype, _resized(x.shape, axis, index.shape[0]), x.contents)


def slice_scatter(draft: Draft, x: Value) -> None:
    axis = draft.axis(x)
    span = _span(draft, x.shape[axis])
    y = draft.partner(x.dtype, _resized(x.shape, axis, len(span)))
    spelling = Spelling(
        f"torch.slice_scatter({x}, {y}, {axis}, {span.start}, {span.stop}, {span.step})",
        f"jax.lax.dynamic_update_slice_in_dim({x}, {y}, {span.start}, {axis})",
        f"slice_scatter({x}, {y}, [{axis}], [{span.start}], [{span.stop}], [{span.step}])",
    )
    draft.compute(spelling, x.dtype, x.shape, x.contents | y.contents)


def select_scatter(draft: Draft, x: Value) -> None:
    axis = draft.axis(x)
    index, y = (
        draft.rng.randrange(x.shape[axis]),
        draft.partner(x.dtype, x.shape[:axis] + x.shape[axis + 1 :]),
    )
    spelling = _same_name(f"select_scatter({x}, {y}, {axis}, {index})")
    spelling = spelling._replace(jax=f"jax.lax.dynamic_update_index_in_dim({x}, {y}, {index}, {axis})")
    draft.compute(spelling, x.dtype, x.shape, x.contents | y.contents)


def diagonal_scatter(draft: Draft, x: Value) -> None:
    first, second = _two_axes(draft, x)
    y = draft.partner(x.dtype, x.places.diagonal(0, first, second).shape)
    spelling = _same_name(f"diagonal_scatter({x}, {y}, 0, {first}, {second})")._replace(jax=None)
    draft.compute(spelling, x.dtype, x.shape, x.contents | y.contents)


def index_add(draft: Draft, x: Value) -> None:
    """Indices may repeat, since exact sums do not depend on their order."""
    axis = draft.axis(x)
    index = _indices(draft, x.shape[axis])
    y = draft.partner(x.dtype, _resized(x.shape, axis, index.shape[0]))
    contents = (x.contents | y.contents).summed(1 + index.shape[0])
    if draft.chance(0.3):
        draft.write(Spelling(torch=f"torch.Tensor.index_add_({x}, {axis}, {index}, {y})"), x, contents, y)
    else:
        spelling = Spelling(
            f"torch.index_add({x}, {axis}, {index}, {y})", None, f"index_add({x}, {index}, {axis}, {y})"
        )
        draft.compute(spelling, x.dtype, x.shape, contents)


def fill(draft: Draft, x: Value) -> None:
    number = draft.number(x.dtype)
    draft.write(Spelling(torch=f"torch.Tensor.fill_({x}, {number})"), x, Contents.of([number]))


def masked_fill(draft: Draft, x: Value) -> None:
    require(x.dtype is not BOOL)  # It would be its own mask.
    number = draft.number(x.dtype)
    call = f"masked_fill_({x}, {condition(draft, x)}, {number})"
    draft.write(Spelling(torch=f"torch.Tensor.{call}"), x, Contents.of([number]))


def copy(draft: Draft, x: Value) -> None:
    y = draft.partner(x.dtype, x.shape, broadcasts=True)
    draft.write(Spelling(torch=f"torch.Tensor.copy_({x}, {y})"), x, y.contents, y)


def assign(draft: Draft, x: Value) -> None:
    text, places = _part(draft, x)
    part = Value(text, x.dtype, places, x.memory, x.expanded)
    if draft.chance(0.3):
        number = draft.number(x.dtype)
        draft.write(Spelling.everywhere(f"{part} = {number}"), part, Contents.of([number]))
    else:
        y = draft.partner(x.dtype, part.shape, broadcasts=True)
        draft.write(Spelling.everywhere(f"{part} = {y}"), part, y.contents, y)

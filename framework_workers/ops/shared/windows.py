"""Where the windows of convolutions, pools and resizes lie, from Paddle's spellings of layouts and paddings."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.spec import Unsupported

Pair = tuple[int, int]
Spans = list[list[range]]
"""For each spatial axis, the input positions that each output position covers."""

_LAYOUTS = {"NCL", "NLC", "NCW", "NWC", "NCHW", "NHWC", "NCDHW", "NDHWC"}

Taps = list[list[tuple[int, float]]]
"""For each output position along one axis, equally many input positions with their weights."""


def channel_axis(data_format: str | None, ndim: int) -> int:
    if data_format is None:
        return 1
    if data_format.upper() not in _LAYOUTS or len(data_format) != ndim:
        raise ValueError(f"{data_format} is no layout for {ndim} dimension(s)")
    return data_format.upper().index("C")


def per_axis(value: Any, rank: int) -> list[int]:
    """One number for each spatial axis, or one for all."""
    numbers = ints(value)
    if len(numbers) not in (1, rank):
        raise ValueError(f"{value} does not suit {rank} spatial axes")
    return numbers * (rank // len(numbers))


def round_to_float32(value: float) -> float:
    """The nearest float32."""
    return struct.unpack("f", struct.pack("f", value))[0]


def last_axis_first(pads: Sequence[Pair]) -> list[int]:
    """Paddings in the flat order that torch's `pad` takes."""
    return [side for pair in reversed(pads) for side in pair]


@dataclass(frozen=True, slots=True)
class Windows:
    """A sliding window over the spatial axes. Each field has one item for each of them."""

    lengths: list[int]
    kernel: list[int]
    stride: list[int]
    dilation: list[int]
    pads: list[Pair]
    ceil_mode: bool = False

    @property
    def before(self) -> list[int]:
        return [before for before, _ in self.pads]

    @property
    def is_symmetric(self) -> bool:
        return all(before == after for before, after in self.pads)

    @property
    def extents(self) -> list[int]:
        """How many input positions a dilated window stretches over."""
        return [(size - 1) * gap + 1 for size, gap in zip(self.kernel, self.dilation, strict=True)]

    @property
    def counts(self) -> list[int]:
        """How many windows fit. `ceil_mode` adds a partial one, unless it would start beyond the input."""
        counts = []
        for length, extent, step, pad in zip(self.lengths, self.extents, self.stride, self.pads, strict=True):
            whole, rest = divmod(length + sum(pad) - extent, step)
            partial = self.ceil_mode and rest > 0 and (whole + 1) * step < length + pad[0]
            if whole + partial < 0:
                raise ValueError(f"a window of {extent} does not fit into a length of {length + sum(pad)}")
            counts.append(whole + 1 + partial)
        return counts

    @property
    def covering_pads(self) -> list[Pair]:
        """The padding with which a partial window is whole."""
        axes = zip(self.lengths, self.extents, self.stride, self.pads, self.counts, strict=True)
        return [
            (before, max(after, (count - 1) * step + extent - before - length))
            for length, extent, step, (before, after), count in axes
        ]

    def spans(self, *, with_padding: bool = False) -> Spans:
        """The input positions of each window. They include its padding only `with_padding`."""
        spans = []
        for length, size, step, (before, after), count in zip(
            self.lengths, self.kernel, self.stride, self.pads, self.counts, strict=True
        ):
            low, high = (-before, length + after) if with_padding else (0, length)
            starts = range(-before, count * step - before, step)
            spans.append([range(max(start, low), min(start + size, high)) for start in starts])
        return spans

    def need_elements(self) -> None:
        """Refuse a window that holds only padding: the largest or the mean of no elements is not defined."""
        if not all(all(spans) for spans in self.spans()):
            raise Unsupported("a window holds nothing but padding, so its result is not defined")


def _pads(padding: Any, axis: int, rank: int) -> list[Pair]:
    numbers = ints(padding)
    if len(numbers) not in (2 * rank, 2 * rank + 4):
        return [(side, side) for side in per_axis(numbers, rank)]
    pads = list(zip(numbers[::2], numbers[1::2], strict=True))
    if len(pads) > rank and any(pads.pop(axis) + pads.pop(0)):
        raise ValueError("the batch and the channels cannot be padded")
    return pads


def sliding_windows(
    shape: Sequence[int],
    axis: int,
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any = 1,
    *,
    ceil_mode: bool = False,
) -> Windows:
    """The windows over a tensor whose channels are at `axis`. A stride of None is the kernel's size."""
    lengths = [length for at, length in enumerate(shape) if at not in (0, axis)]
    rank = len(lengths)
    kernel, dilation = per_axis(kernel, rank), per_axis(dilation, rank)
    stride = kernel if stride is None else per_axis(stride, rank)
    if min(*kernel, *stride, *dilation) < 1:
        raise ValueError("a window's size, stride and dilation must be positive")
    if not isinstance(padding, str):
        pads = _pads(padding, axis, rank)
    elif padding.upper() == "VALID":
        pads = [(0, 0)] * rank
    elif padding.upper() == "SAME":
        totals = [
            max((length - 1) // step * step + (size - 1) * gap + 1 - length, 0)
            for length, size, step, gap in zip(lengths, kernel, stride, dilation, strict=True)
        ]
        pads = [(total // 2, total - total // 2) for total in totals]
    else:
        raise ValueError(f"unknown padding {padding!r}")
    return Windows(lengths, kernel, stride, dilation, pads, ceil_mode)


def transposed_lengths(windows: Windows) -> list[int]:
    """The least output size of a transposed convolution."""
    axes = zip(windows.lengths, windows.stride, windows.extents, windows.pads, strict=True)
    return [(length - 1) * step + extent - sum(pad) for length, step, extent, pad in axes]


def pooled_lengths(lengths: Sequence[int], output_size: Any) -> list[int]:
    """An adaptive pool's output size, in which None keeps the input's length."""
    if isinstance(output_size, (list, tuple)) and None in output_size:
        output_size = [
            kept if size is None else size for size, kept in zip(output_size, lengths, strict=True)
        ]
    return per_axis(output_size, len(lengths))


def adaptive_spans(lengths: Sequence[int], output_size: Any) -> Spans:
    """The windows of an adaptive pool, which share out each axis evenly and may overlap."""
    if 0 in lengths:
        raise ValueError("an empty axis cannot be pooled")
    return [
        [range(at * length // count, -(-(at + 1) * length // count)) for at in range(count)]
        for length, count in zip(lengths, pooled_lengths(lengths, output_size), strict=True)
    ]

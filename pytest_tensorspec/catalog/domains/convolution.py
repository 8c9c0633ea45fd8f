"""Rules for convolutions."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.windows import channel_axis, sliding_windows, transposed_lengths
from pytest_tensorspec.catalog.domains.common import Arguments, with_elements


def transposed_size(value: Any, call: Arguments) -> Any:
    """The largest output size that the stride allows."""
    x, kernel = call["x"], call["weight"].shape[2:]
    axis = channel_axis(call["data_format"], x.ndim)
    windows = sliding_windows(x.shape, axis, kernel, call["stride"], call["padding"], call["dilation"])
    sizes = [
        least + step - 1 for least, step in zip(transposed_lengths(windows), windows.stride, strict=True)
    ]
    return with_elements(value, sizes)

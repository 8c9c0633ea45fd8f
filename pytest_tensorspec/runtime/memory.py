"""Whether a case fits in memory, judged from its text before anything is allocated."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

from framework_workers.spec.nests import leaves
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op

_COPIES = {False: 4, True: 8}
"""How often a side holds an input's worth, without gradients and with: data, tensor, result, arena."""
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def default_budget() -> int:
    """Four fifths of the machine's or the container's memory, shared among xdist's workers."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for file in _LIMIT_FILES:
        with contextlib.suppress(OSError, ValueError):
            total = min(total, int(Path(file).read_text()))
    return int(0.8 * total / int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))


def bytes_needed(case: Case, op: Op, *, on_host: bool) -> int:
    """An estimate for one side. Only its inputs are generated on the host where it runs on a GPU."""
    tensors = case.tensors
    size = sum(
        max(spec.size, spec.layout.span if spec.layout else 0) * spec.dtype.itemsize for spec in tensors
    )
    if not on_host:
        return 2 * size
    if op.signature and (shaped := [p.name for p in op.signature.parameters.values() if "sizes" in p.roles]):
        given = op.signature.bind(case.args, dict(case.kwargs))
        lengths = [abs(length) for length in leaves(given.get(shaped[0])) if type(length) is int]
        size = max(size, math.prod(lengths) * min((spec.dtype.itemsize for spec in tensors), default=4))
    return size * _COPIES[any(spec.need_grad for spec in tensors)]


def least_on_the_card(case: Case) -> int:
    """What one side cannot do without. It is never too high, since a case above the card's size is skipped."""
    return sum(spec.nbytes * (2 if spec.need_grad else 1) for spec in case.tensors)


def in_words(size: int) -> str:
    if size >= 1 << 70:
        return "more than any machine has"
    return f"{size / 2**30:.1f} GB" if size >= 1 << 30 else f"{size / 2**20:.1f} MB"

"""Keeps a worker from sitting on GPU memory that the other workers on its card need."""

from __future__ import annotations

import gc

import numpy as np

from framework_workers.backends import DeviceBackend
from framework_workers.spec.dtypes import FLOAT32

_KEPT_SHARE = 1 / 64
"""Of the card, what an allocator may keep cached, since allocating afresh is slow."""
_RESTART_SHARE = 1 / 16
"""Of the card, what is worth the seconds of starting the framework again."""


class DeviceMemory:
    """Counts from its creation, so a pool that the user has had preallocated is left alone."""

    def __init__(self, backend: DeviceBackend, card_bytes: int) -> None:
        self.backend, self.card_bytes = backend, card_bytes
        backend.tensor(np.zeros(1, np.float32), FLOAT32)  # A pool is made for the first tensor.
        self._at_start = self._reserved() or 0

    def give_back(self) -> None:
        """Empty the allocator's cache if it is large, as after large inputs or running out of memory."""
        if self._reserved() is None:
            self.backend.trim()
        elif self._has_grown_by(_KEPT_SHARE):
            gc.collect()  # An exception's traceback holds the call's tensors in a cycle.
            self.backend.trim()

    @property
    def needs_restart(self) -> bool:
        """Whether, between cases, the worker holds much that only its end will free. JAX's pool never shrinks."""
        return self._has_grown_by(_RESTART_SHARE)

    def _has_grown_by(self, share: float) -> bool:
        return (self._reserved() or 0) - self._at_start > share * self.card_bytes

    def _reserved(self) -> int | None:
        try:
            return self.backend.reserved_bytes()
        except Exception:  # Not every allocator keeps statistics, and each framework says so its own way.
            return None

"""Ways to add up the terms of a reduction: four sound ones and two faulty ones.

Each takes float32 tensors. `total` reduces the last axis, and `product` is a matrix product.
"""

import torch

TAIL = 3
"""How many terms or elements a dropped tail leaves out."""


class Native:
    """torch's own order."""

    def total(self, terms):
        return terms.sum(-1)

    def product(self, left, right):
        return left @ right


class Reversed:
    def total(self, terms):
        return terms.flip(-1).sum(-1)

    def product(self, left, right):
        return left.flip(-1) @ right.flip(-2)


class Blocked:
    """A loop over blocks of terms, with one running total."""

    def block_size(self, length):
        return 32

    def total(self, terms):
        return sum(block.sum(-1) for block in terms.split(self.block_size(terms.shape[-1]), -1))

    def product(self, left, right):
        size = self.block_size(left.shape[-1])
        return sum(a @ b for a, b in zip(left.split(size, -1), right.split(size, -2), strict=True))


class SplitK(Blocked):
    """Four partial results, added at the end."""

    def block_size(self, length):
        return (length + 3) // 4


class DroppedTail(Blocked):
    """Faulty: the loop ends early, in each reduction of more than one block."""

    def _kept(self, length):
        return length - TAIL if length > self.block_size(length) else length

    def total(self, terms):
        return super().total(terms[..., : self._kept(terms.shape[-1])])

    def product(self, left, right):
        kept = self._kept(left.shape[-1])
        return super().product(left[..., :kept], right[..., :kept, :])


class Narrow(Blocked):
    """Faulty: in a long reduction, the running total is rounded to `dtype` after every term."""

    LONG = 256

    def __init__(self, dtype):
        self.dtype = dtype

    def _running_total(self, terms):
        total = torch.zeros(())
        for term in terms:
            total = (total + term).to(self.dtype).float()
        return total

    def total(self, terms):
        if terms.shape[-1] < self.LONG:
            return super().total(terms)
        return self._running_total(terms.unbind(-1))

    def product(self, left, right):
        if left.shape[-1] < self.LONG:
            return super().product(left, right)
        return self._running_total(map(torch.mul, left.split(1, -1), right.split(1, -2)))

import torch

from framework_workers.backends.torch import TorchBackend

WRAP = 1 << 24


class ShiftingBackend(TorchBackend):
    """As a backend for another device would, it makes tensors in its own way. That way is wrong."""

    def tensor(self, stored, dtype, **options):
        return super().tensor(stored + (stored.size > 100), dtype, **options)


def _wrapped(tensor):
    flat = tensor.reshape(-1)
    return torch.cat([flat[:WRAP], flat[: flat.numel() - WRAP]]).reshape(tensor.shape)


class WrappingBackend(TorchBackend):
    """In every op, the index by which it reads an input wraps."""

    def forward(self, function, tensors, wanted):
        def misreading(*given):
            return function(*(_wrapped(each) if each.numel() > WRAP else each for each in given))

        return super().forward(misreading, tensors, wanted)

from framework_workers.backends.torch import TorchBackend


class ShiftingBackend(TorchBackend):
    """As a backend for another device would, it makes tensors in its own way. That way is wrong."""

    def tensor(self, stored, dtype, **options):
        return super().tensor(stored + (stored.size > 100), dtype, **options)

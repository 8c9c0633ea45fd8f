"""torch as a vendor ships it: with a version of its own, and without int16."""

from framework_workers.backends.torch import TorchBackend


class VendorBackend(TorchBackend):
    def __init__(self, settings):
        super().__init__(settings | {"threads": 1})

    def describe(self):
        return super().describe() | {"version": "2.0+vendor"}

    def tensor(self, stored, dtype, *, need_grad=False, contiguous=True):
        if dtype.name == "int16":
            raise RuntimeError("VENDOR_ERROR 12")
        return super().tensor(stored, dtype, need_grad=need_grad, contiguous=contiguous)

    def classify(self, error):
        return "unsupported" if "VENDOR_ERROR 12" in str(error) else super().classify(error)

"""The values of a framework that a case may name, apart from dtypes."""

from __future__ import annotations

from framework_workers.spec.labels import Label


class TorchConstant(Label):
    """Memory formats and layouts. None of them changes a value, so other frameworks pass them over."""

    CONTIGUOUS_FORMAT = "torch.contiguous_format"
    PRESERVE_FORMAT = "torch.preserve_format"
    CHANNELS_LAST = "torch.channels_last"
    CHANNELS_LAST_3D = "torch.channels_last_3d"
    STRIDED = "torch.strided"
    SPARSE_COO = "torch.sparse_coo"

    def __repr__(self) -> str:
        return self.value


class Place(Label):
    """Any of Paddle's places, such as `Place(gpu:3)`. It says where a model was traced, so each side takes its own."""

    OWN = "Place(own)"

    def __repr__(self) -> str:
        return self.value

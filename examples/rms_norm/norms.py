"""An RMSNorm kernel with a switch for some classic mistakes, and the formula that it is held against."""

import torch

EPSILON = 1e-5
BLOCK, LANES = 32, 8
FAULTS = (
    "averages over the padding",
    "flushes small results",
    "uses its input as scratch",
    "writes over its input",
    "keeps one output buffer",
    "loads only whole vectors",
)
_buffers: dict[tuple[torch.Size, torch.dtype], torch.Tensor] = {}


def reference(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.rms_norm(x, x.shape[-1:], weight, EPSILON)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, fault: str | None = None) -> torch.Tensor:
    """It pads each row to whole blocks, and computes half precision in float32."""
    rows, width = x.float() if x.itemsize < 4 else x, x.shape[-1]
    loaded = rows[..., : width - width % LANES] if fault == "loads only whole vectors" else rows
    padded = torch.nn.functional.pad(loaded, (0, -width % BLOCK))
    count = padded.shape[-1] if fault == "averages over the padding" else width
    mean_square = padded.square().sum(-1, keepdim=True) / count
    result = (rows * torch.rsqrt(mean_square + EPSILON) * weight).to(x.dtype)
    match fault:
        case "flushes small results":
            return torch.nn.functional.hardshrink(result, 0.05)
        case "uses its input as scratch":
            x.square_()
        case "writes over its input":
            return x.copy_(result)
        case "keeps one output buffer":
            return _buffers.setdefault((result.shape, result.dtype), result).copy_(result)
    return result

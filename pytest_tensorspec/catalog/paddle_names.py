"""The names that a case may call on Paddle beyond its public ops: the kernels in `_C_ops`, and `paddle.compat`."""

from __future__ import annotations

import re

from pytest_tensorspec.cases.model import UnknownOp

KERNEL = "_C_ops."
CUSTOM_OP = f"{KERNEL}_run_custom_op"
COMPAT = {
    **{
        f"compat.{name}": f"torch.{name}"
        for name in ("equal", "max", "median", "min", "nanmedian", "slogdet", "sort", "split", "unique")
    },
    **{
        f"compat.nn.{name}": f"torch.nn.functional.{name}"
        for name in ("linear", "pad", "scaled_dot_product_attention", "softmax", "unfold")
    },
}
"""Each has the signature and the meaning of torch's function, and so takes its bindings."""

_KERNEL_NAME = re.compile(r"[a-z]\w*", re.ASCII)
_NO_TENSOR_OPERATION = {
    "touches files or prints": r"file|save|load|print|dump|check_numerics|accuracy_check",
    "runs code": r"program|python|py_func|pylayer|engine|^ap_|^builtin_",
    "talks to other processes": (
        r"^(c|dist|dgc|global|mp|p|sync)_(?!norm|grad)|^all_|allgather|allreduce|^(send|recv)_v2|^partial_(send|recv)"
        r"|^(barrier|broadcast|dgc|reduce)_?$|^reduce_scatter|^distributed_|dtensor|mesh_tensor|reshard|shard_tensor"
        r"|sync_batch_norm|^comm_|nccl|^(push|pull)_"
    ),
    "reads or changes global state": r"parameter|persistable|check_model|^get_core_ops|^(data|feed|fetch|share_var)$",
    "reads memory unchecked": r"^set_?$|^index_elementwise_|^view_slice",
}


def check_kernel(name: str) -> None:
    """Raises UnknownOp unless the name is of a kernel that only works on tensors. Builds differ in which they have."""
    kernel = name.removeprefix(KERNEL)
    if not (name == CUSTOM_OP or _KERNEL_NAME.fullmatch(kernel)):
        raise UnknownOp(f"{name} is not the name of a kernel")
    for reason, pattern in _NO_TENSOR_OPERATION.items():
        if re.search(pattern, kernel):
            raise UnknownOp(f"{name} is not a tensor operation that a case may call: it {reason}")


def has_backward(name: str) -> bool:
    """Whether a traced call that fits no binding is differentiated.

    Paddle refuses a write into a tensor that wants a gradient, and runs a backward kernel for its values alone.
    """
    return not name.endswith(("_", "_grad")) and name != CUSTOM_OP

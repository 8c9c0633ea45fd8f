"""What scripts do beside plain training. None of it may give another result while it is recorded."""

import copy
import io
import threading

import torch
import torch.utils.checkpoint

torch.manual_seed(0)
x, layer = torch.randn(2, 5, 8), torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)


def show(tensor):
    print(tensor.dtype, tensor.detach().double().sum().item().hex())


with torch.inference_mode():
    show(copy.deepcopy(layer).eval()(x))
with torch.autocast("cpu", torch.bfloat16):
    show(layer(x))
show(
    torch.autograd.grad(
        torch.utils.checkpoint.checkpoint(layer, x, use_reentrant=False).sum(), layer.linear1.bias
    )[0]
)
show(torch.vmap(torch.func.grad(lambda row: row.sinh().sum()))(x))
show(torch.jit.trace(torch.nn.Linear(8, 3), x)(x))
show(torch.jit.script(layer)(x))
show(torch.compile(lambda x: x.cosh() + 1, backend="aot_eager", fullgraph=True)(x))
show(torch.nn.LazyLinear(3)(x))
show(x[0].to_sparse().mul(2).to_dense())
show(x.to("cpu", torch.float64).contiguous())
torch.save(layer.state_dict(), file := io.BytesIO())
show(torch.load(io.BytesIO(file.getvalue()))["linear1.bias"])
with torch.device("cpu"):
    show(torch.rand(3))
thread = threading.Thread(target=lambda: show(x.atan()))
thread.start()
thread.join()
for batch in torch.utils.data.DataLoader(x, num_workers=2, collate_fn=lambda rows: rows[0].asinh()):
    show(batch)

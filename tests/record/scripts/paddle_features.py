"""What scripts do beside plain training. None of it may give another result while it is recorded."""

import copy
import pickle

import paddle

paddle.seed(0)
x, layer = paddle.randn((2, 8)), paddle.nn.TransformerEncoderLayer(8, 2, 16)


def double(x):
    return paddle.nn.functional.relu(x.cosh()) * 2


def show(tensor):
    print(tensor.dtype, float(tensor.astype("float64").sum()).hex())


show(paddle.jit.to_static(double, full_graph=True)(x))
show(paddle.jit.to_static(double, full_graph=False)(x))
show(copy.deepcopy(layer)(x[None]))
show(pickle.loads(pickle.dumps(paddle.nn.functional.gelu))(x))
with paddle.amp.auto_cast(dtype="bfloat16"):
    show(x.sinh())
x[0, 1:] = 3.0
x += 1
show(1 - x.T)

"""Two training steps of a tiny encoder with a convolution. It prints every bit of the loss."""

import paddle
from paddle import nn

paddle.seed(0)
embed, encode = nn.Embedding(50, 8), nn.TransformerEncoderLayer(8, 2, 16)
convolve = nn.Sequential(nn.Conv2D(1, 2, 3, padding=1), nn.BatchNorm2D(2), nn.ReLU())
optimizer = paddle.optimizer.Adam(parameters=nn.LayerList([embed, encode, convolve]).parameters())
tokens = paddle.randint(0, 50, (3, 100))
mask = paddle.triu(paddle.full((100, 100), float("-inf")), 1)
for _ in range(2):
    x = convolve(encode(embed(tokens), mask)[:, None]).sum(1)
    loss = nn.functional.cross_entropy(x * 2, tokens % 8)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(float(loss).hex())

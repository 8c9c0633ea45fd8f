"""Two training steps of a tiny decoder with a convolution. It prints every bit of the loss."""

import torch
import torch.nn.functional as F

torch.manual_seed(0)
embed, norm, project = torch.nn.Embedding(50, 8), torch.nn.LayerNorm(8), torch.nn.Linear(8, 50)
convolve = torch.nn.Conv2d(1, 2, 3, padding=1)
parameters = [each for layer in (embed, norm, project, convolve) for each in layer.parameters()]
tokens = torch.randint(0, 50, (3, 100))
labels = tokens.masked_fill(tokens < 10, -100)
mask = torch.full((100, 100), -torch.inf).triu(1)
for _ in range(2):
    x = F.dropout(norm(embed(tokens)), 0.1)
    heads = x.view(x.size(0), x.shape[1], 2, 4).transpose(1, 2)
    x = F.scaled_dot_product_attention(heads, heads, heads, mask).transpose(1, 2).reshape(3, 1, 100, 8)
    x = F.max_pool2d(convolve(x), (3, 1), 1, (1, 0)).sum(1)
    loss = F.cross_entropy(project(x).flatten(0, 1), labels.flatten())
    for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
        parameter.data.add_(gradient, alpha=-0.1)
    print(loss.item().hex())

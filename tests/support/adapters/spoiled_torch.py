"""torch, with one fault in each of the operators whose results a view partly leaves out."""

import torch

from framework_workers.backends.torch import TorchBackend


def _scaled_at(at):
    def spoil(function, *args, **kwargs):
        results = list(function(*args, **kwargs))
        results[at] = results[at] * 1.01
        return results

    return spoil


def _other_mask(function, *args):
    result, mask = function(*args)
    return result, mask.flip(0)


def _order_reversed(function, *args):
    values, order = function(*args)
    return values, order.flip(-1)


def _factor_gradient_scaled(function, sides, factor):
    return function(sides, factor.detach() + (factor - factor.detach()) * 1.01)


_FAULTS = {
    "torch.ops.aten.log_sigmoid_forward": _scaled_at(0),
    "torch.native_layer_norm": _scaled_at(2),
    "torch.native_dropout": _other_mask,
    "torch.sort": _order_reversed,
    "torch.cholesky_solve": _factor_gradient_scaled,
    "torch.index_put": lambda function, x, indices, values: function(x, indices, values * 1.01),
    "torch.nn.functional.scaled_dot_product_attention": lambda function, *args, **kwargs: torch.mul(
        function(*args, **kwargs), 0.5
    ),
}


class SpoiledBackend(TorchBackend):
    def native(self, name):
        function = super().native(name)
        return lambda *args, **kwargs: _FAULTS[name](function, *args, **kwargs)

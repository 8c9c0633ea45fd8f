import copy
import functools

import paddle
import pytest

from pytest_tensorspec import Tensor

X = Tensor.float32((4, 16)).state(need_grad=True)


@pytest.fixture
def check(tensor_comparator):
    return functools.partial(tensor_comparator.check, framework="paddle")


def test_a_layers_parameters_have_their_gradients_compared(check):
    plain = paddle.nn.Linear(16, 3)

    def kernel(x, slope):
        bias = plain.bias * slope
        return x @ plain.weight + (bias - bias.detach() + plain.bias.detach())

    verdict = check(functools.partial(kernel, slope=1), plain, X)
    assert [each.name for each in verdict.tensors] == ["out", "grad.x", "grad.weight", "grad.bias"]
    with paddle.no_grad(), pytest.raises(AssertionError, match=r"culprit: kernel\): grad.bias"):
        check(functools.partial(kernel, slope=1.01), plain, X)
    assert (plain.weight.dtype, plain.weight.grad) == (paddle.float32, None)


def test_layers_are_left_as_they_were_and_their_buffers_are_compared(check):
    plain = paddle.nn.BatchNorm1D(16)
    ours, before = copy.deepcopy(plain), [each.tolist() for each in plain.state_dict().values()]
    assert check(ours, plain, X, repeat=True, explore=5).passed
    with pytest.raises(AssertionError, match=r"input\._mean"):
        check(paddle.nn.BatchNorm1D(16, momentum=0.5), plain, X)
    for layer in (ours, plain):
        assert [each.tolist() for each in layer.state_dict().values()] == before


def test_the_random_state_and_the_mode_are_left_as_they_were(check):
    paddle.seed(5)
    expected = paddle.rand([3]).tolist()
    paddle.seed(5)
    with paddle.no_grad():
        assert check(paddle.nn.Dropout(), lambda x: paddle.nn.functional.dropout(x), X).passed
        assert not paddle.is_grad_enabled()
    assert paddle.rand([3]).tolist() == expected

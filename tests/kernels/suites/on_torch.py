import copy
import functools
import operator

import pytest
import torch
from torch import nn

from framework_workers.inprocess.torch import full_precision
from pytest_tensorspec import Tensor, TensorspecError

X = Tensor.float32((4, 16)).state(need_grad=True)


@pytest.fixture
def check(tensor_comparator):
    return tensor_comparator.check


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight, wrong):
        context.save_for_backward(x, weight)
        context.wrong = wrong
        return x * weight

    @staticmethod
    def backward(context, cotangent):
        x, weight = context.saved_tensors
        gradients = {"x": cotangent * weight, "weight": (cotangent * x).sum(0)}
        return *(each * (1.05 if name == context.wrong else 1) for name, each in gradients.items()), None


class Layer(nn.Module):
    def __init__(self, multiply):
        super().__init__()
        self.multiply, self.weight = multiply, nn.Parameter(torch.linspace(1, 2, 16))

    def forward(self, x):
        return self.multiply(x, self.weight)


def scale(wrong):
    return lambda x, weight: Scale.apply(x, weight, wrong)


def test_gradients_and_the_derivative_checks(check):
    weight = Tensor.float32((16,)).state(need_grad=True)
    verdict = check(scale(None), torch.mul, X, weight, checks="slope,layout")
    assert [each.name for each in verdict.tensors] == ["out", "grad.x", "grad.weight"]
    assert verdict.checks == {"slope": "passed", "layout": "passed"}
    with pytest.raises(AssertionError, match=r"check|slope\.x"):
        check(scale("x"), None, X, weight, checks="slope")
    with torch.inference_mode(), pytest.raises(AssertionError, match=r"culprit: kernel\): grad.x"):
        check(scale("x"), torch.mul, X, weight)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_modules_parameters_have_their_gradients_compared(check, dtype):
    x = getattr(Tensor, dtype)((4, 16)).state(need_grad=True)
    sound, wrong, plain = (
        Layer(f).to(getattr(torch, dtype)) for f in (scale(None), scale("weight"), torch.mul)
    )
    assert [each.name for each in check(sound, plain, x).tensors] == ["out", "grad.x", "grad.weight"]
    with pytest.raises(AssertionError, match=r"culprit: kernel\): grad.weight"):
        check(wrong, plain, x)
    with pytest.raises(AssertionError, match=r"culprit: kernel\): grad.plain.weight"):
        check(lambda x: wrong(x), lambda x: plain(x), x)


def test_a_tensor_that_is_passed_as_it_is_can_ask_for_its_gradient(check):
    x, weight = Tensor.float32((4, 16)), torch.linspace(1, 2, 16).requires_grad_()
    assert [each.name for each in check(scale(None), torch.mul, x, weight).tensors] == ["out", "grad.weight"]
    with pytest.raises(AssertionError, match=r"culprit: kernel\): grad.weight"):
        check(scale("weight"), torch.mul, x, weight)
    assert list(check(scale("weight"), torch.mul, x, weight * 2).unjudged_gradients) == ["grad.weight"]


def test_a_module_is_checked_with_its_own_weights(check):
    ours, theirs = Layer(torch.mul), Layer(torch.mul)
    ours.weight.data[3] += 0.01
    with pytest.raises(AssertionError, match="mismatch: out"):
        check(ours, theirs, X)


def test_a_parameter_without_a_twin_is_named(check):
    plain = Layer(torch.mul)
    halved = plain.weight.detach() / 2
    verdict = check(lambda x: x * halved * 2, plain, X)
    assert list(verdict.unjudged_gradients) == ["grad.weight"]


def test_a_frozen_twin_is_named(check):
    frozen = Layer(torch.mul).requires_grad_(False)
    assert list(check(frozen, Layer(torch.mul), X).unjudged_gradients) == ["grad.weight"]


def test_a_kernel_cannot_spoil_a_plain_attribute_or_a_computed_tensor(check):
    module, computed = nn.Identity(), torch.ones(16, requires_grad=True) * 2
    module.table = torch.full((16,), 2.0)
    for read in (lambda: module.table, lambda: computed):
        with pytest.raises(AssertionError, match=r"input\.(module\.table|computed)"):
            check(lambda x, read=read: x * read().detach().zero_(), lambda x, read=read: x + 0 * read(), X)
        assert read().tolist() == [2.0] * 16


@pytest.mark.parametrize("holder", ["closure", "partial", "argument", "computed", "module"])
def test_held_tensors_are_widened_for_the_float64_rerun(check, holder):
    def lossy(x, weight):
        return nn.functional.linear((x + 1e4) - 1e4, weight)

    linear = nn.Linear(16, 3, bias=False)
    weight, other = linear.weight, linear.weight.detach().clone()
    call = {
        "closure": (lambda x: lossy(x, other), lambda x: nn.functional.linear(x, weight), X),
        "partial": (*(functools.partial(f, weight=weight) for f in (lossy, nn.functional.linear)), X),
        "argument": (lossy, nn.functional.linear, X, weight),
        "computed": (lossy, nn.functional.linear, X, (weight.T * 2).T),
        "module": (lambda x: linear((x + 1e4) - 1e4), linear.forward, X),
    }[holder]
    with pytest.raises(AssertionError, match="only kernel's out is far from it"):
        check(*call)
    assert (weight.dtype, other.dtype) == (torch.float32, torch.float32)


def test_modules_are_left_as_they_were_and_their_buffers_are_compared(check):
    plain = nn.Sequential(nn.Linear(16, 8), nn.BatchNorm1d(8))
    ours, before = copy.deepcopy(plain), copy.deepcopy(plain.state_dict())
    addresses = [each.data_ptr() for each in ours.state_dict().values()]
    assert check(ours, plain, X, repeat=True, checks="slope,layout", explore=5).passed
    ours[1].momentum = 0.2
    with pytest.raises(AssertionError, match=r"input\.1\.running_mean"):
        check(ours, plain, X)
    for module in (ours, plain):
        torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
        assert all(each.grad is None for each in module.parameters())
    assert addresses == [each.data_ptr() for each in ours.state_dict().values()]


def test_a_kernels_own_state_is_not_reset_between_runs(check):
    total = torch.zeros(4, 16)
    with pytest.raises(AssertionError, match="not repeatable"):
        check(lambda x: total.add_(x).clone(), torch.clone, Tensor.float32((4, 16)), repeat=True)
    with pytest.raises(AssertionError, match="overwrote out"):
        check(lambda x: total[:].copy_(x), torch.clone, Tensor.float32((4, 16)), repeat=True)


def test_memory_that_a_kernel_forgets_to_write_is_not_zero(check):
    def relu(x):
        out = torch.empty_like(x)
        out[x > 0] = x[x > 0]
        return out

    with pytest.raises(AssertionError, match="mismatch"):
        check(relu, torch.relu, Tensor.float32((512, 512)))


def declared(name, function, fake):
    op = torch.library.custom_op(f"mine::{name}", function, mutates_args=(), schema="(Tensor x) -> Tensor")
    if fake:
        op.register_fake(fake)
    return op


def negated(x):
    return -x


@pytest.mark.parametrize(
    ("name", "fake", "message"),
    [
        ("shape", lambda x: x.new_empty(x.shape[0]), "mine.shape.default does not keep to its fake kernel"),
        ("strides", lambda x: x.new_empty(x.shape[::-1]).T, r"fake kernel.*[Ss]tride"),
        ("dtype", lambda x: torch.empty_like(x).double(), r"fake kernel.*[Dd]type"),
    ],
)
def test_an_op_is_held_to_its_fake_kernel(check, name, fake, message):
    op = declared(name, negated, fake)
    for kernel in (op, getattr(torch.ops.mine, name), lambda x: op(x * 2) / 2):
        with pytest.raises(AssertionError, match=message.replace(".default", ".*")):
            check(kernel, negated, Tensor.float32((4, 16)))


def test_an_op_is_held_to_its_schema(check):
    torch.library.define("mine::alias", "(Tensor x) -> Tensor")
    torch.library.impl("mine::alias", "cpu", lambda x: x.view_as(x))
    with pytest.raises(AssertionError, match="does not keep to its schema"):
        check(torch.ops.mine.alias.default, torch.clone, Tensor.float32((4,)))


def test_exploring_holds_an_op_to_its_fake_kernel_in_other_layouts(check):
    op, x = declared("packed", lambda x: (-x).contiguous(), torch.empty_like), Tensor.float32((4, 16))
    assert check(op, negated, x).checks == {"opcheck": "passed"}
    with pytest.raises(AssertionError, match=r"(?s)fake kernel.*shrunk: packed.*strides="):
        check(op, negated, x, explore=60)


def test_an_op_without_a_fake_kernel_and_a_kernel_without_an_op(check):
    x = Tensor.float32((4,))
    assert check(declared("bare", negated, None), negated, x).checks == {"opcheck": "lacking"}
    assert check(torch.ops.aten.neg.default, negated, x).checks == {}


def test_a_missing_gpu_is_told(check):
    with pytest.raises(TensorspecError, match="has no device cuda:99"):
        check(negated, negated, X, device="cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
def test_on_a_gpu(check):
    sound, wrong, plain = (Layer(each).cuda() for each in (scale(None), scale("weight"), torch.mul))
    assert check(sound, plain, X, device="cuda", checks="slope,layout", explore=5, time=True).passed
    with pytest.raises(AssertionError, match=r"culprit: kernel\): grad.weight"):
        check(wrong, plain, X, device="cuda")


def settings():
    paths = [
        "cudnn.allow_tf32",
        "cuda.matmul.allow_tf32",
        "cuda.matmul.allow_bf16_reduced_precision_reduction",
    ]
    paths += [
        f"{each}.fp32_precision"
        for each in ("cuda.matmul", "mkldnn.matmul", "cudnn", "cudnn.conv", "cudnn.rnn")
    ]
    readers = [functools.partial(operator.attrgetter(path), torch.backends) for path in paths]
    found = [torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()]
    for read in (*readers, torch.get_float32_matmul_precision):
        try:
            found.append(read())
        except RuntimeError:
            found.append("refused")
    return found


FIRST_SETTINGS = settings()[1:]


def test_the_tests_above_have_changed_no_setting():
    assert settings()[1:] == FIRST_SETTINGS


@pytest.mark.parametrize(
    "change",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: (torch.set_float32_matmul_precision("highest"), torch.set_grad_enabled(False)),
        lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(torch.backends.cudnn.conv, "fp32_precision", "ieee"),
    ],
)
def test_settings_and_random_state_are_left_as_they_were(check, change):
    change()
    before = settings()
    assert check(nn.Dropout(), lambda x: nn.functional.dropout(x), X).passed
    with pytest.raises(AssertionError):
        check(lambda x: 1 / 0, negated, X)
    with full_precision():  # As on a GPU.
        assert "tf32" not in settings()
    assert settings() == before

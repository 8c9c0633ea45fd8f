"""Ten of the ops in JAX. As in its layer libraries, statistics and long sums are taken in float32."""

import jax
import jax.numpy as jnp


def _widened(x):
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def batch_norm(x, weight, bias):
    wide = _widened(x)
    y = (wide - wide.mean(0)) * jax.lax.rsqrt(wide.var(0) + 1e-5)
    return (y * _widened(weight) + _widened(bias)).astype(x.dtype)


def variance(x):
    return jnp.var(x, axis=-1, ddof=1)


def linear(x, weight, bias):
    return (_widened(x @ weight.T) + _widened(bias)).astype(x.dtype)


def head_scores(q, k):
    return jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5


def conv1d(x, weight):
    return jax.lax.conv(x, weight, (1,), "SAME")


def softcap(x):
    return 30 * jnp.tanh(x / 30)


def geglu(x):
    gate, up = jnp.split(x, 2, axis=-1)
    return jax.nn.gelu(gate, approximate=False) * up


def mish(x):
    return jax.nn.mish(x)


def lstm_cell(gates, cell):
    admit, forget, candidate, emit = jnp.split(gates, 4, axis=-1)
    cell = jax.nn.sigmoid(forget) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
    return jax.nn.sigmoid(emit) * jnp.tanh(cell), cell


def distillation_loss(student, teacher):
    log_student, log_teacher = jax.nn.log_softmax(_widened(student)), jax.nn.log_softmax(_widened(teacher))
    return (jnp.exp(log_teacher) * (log_teacher - log_student)).sum(-1).astype(student.dtype)

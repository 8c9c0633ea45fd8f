"""Two training steps of a tiny attention, with a loop. It prints every bit of the loss."""

import jax
import jax.numpy as jnp
import numpy as np

rng = np.random.default_rng(0)
table, tokens = rng.normal(size=(50, 8)).astype("float32"), rng.integers(0, 50, 300, "int32")
weight = rng.normal(0, 0.1, (8, 8)).astype("float32")


@jax.jit
@jax.value_and_grad
def step(weight, table, tokens, mask):
    x, _ = jax.lax.scan(lambda x, _: (jnp.tanh(x), None), table[tokens], length=3)
    jax.debug.print("a step")
    return (jax.nn.softmax(x @ weight @ x.T + mask) ** 2).sum()


for _ in range(2):
    loss, gradient = step(weight, table, tokens, np.triu(np.full((300, 300), -np.inf, "float32"), 1))
    weight = weight - jnp.sign(gradient)
    jax.effects_barrier()
    print(float(loss).hex())

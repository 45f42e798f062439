"""JAX's arrays on the CPU, which the simulator runs in place."""

import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_array_equal

import fuseplan

jax.config.update("jax_platforms", "cpu")
both = fuseplan.compile("def both(x: Tensor[M, N]): return 2 * x, max(x), min(x)", device="sim")


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.int32])
def test_results_are_new_jax_arrays(dtype):
    x = jnp.arange(1, 13, dtype=dtype).reshape(3, 4)
    first, second = both(x), both(x + 1)
    assert all(isinstance(each, jax.Array) and each.dtype == dtype for each in first)
    assert_array_equal(first[0], 2 * x)
    assert [int(each) for each in first[1:] + second[1:]] == [12, 1, 13, 2]
    assert not jnp.zeros((3, 4), dtype).any()
    assert not jnp.zeros((), dtype)


def test_a_jax_array_is_never_written():
    x = jnp.ones(4)
    with pytest.raises(fuseplan.InputError, match="'p' is written, but is read-only"):
        fuseplan.compile("def bump(p: f32[N]): p += 1", device="sim")(x)
    with pytest.raises(fuseplan.InputError, match="is written, but is read-only"):
        fuseplan.compile("def f(x: f32[N]): return -x", device="sim")(x, out=jnp.zeros(4))


def test_what_jax_cannot_give_is_an_error():
    with pytest.raises(fuseplan.InputError, match="jax_enable_x64"):
        fuseplan.compile("def f(x: f32[N]): return argmax(x)", device="sim")(jnp.ones(4))
    with pytest.raises((fuseplan.InputError, TypeError), match="'x'"):
        jax.grad(lambda x: both(x)[1])(jnp.ones((3, 4)))

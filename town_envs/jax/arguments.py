"""Validates the device, the random keys and the integer arguments of a JAX environment."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from town_envs.checks import InputError, shown


def require_cpu() -> None:
    device = jax.default_device.value or jax.default_backend()
    if (platform := getattr(device, "platform", device)) != "cpu":
        raise InputError(
            f"these environments run on the CPU, and JAX's default device is a {platform.upper()}. "
            "Set JAX_PLATFORMS=cpu before Python starts, or make the states and your network "
            "inside `with jax.default_device(jax.devices('cpu')[0]):`"
        )


def key_words(key: Any) -> jax.Array:
    try:
        words = jax.random.key_data(key)
    except TypeError:
        raise InputError(f"expected a key such as jax.random.key(0), not {shown(key)}") from None
    if words.ndim != 1:
        raise InputError(f"expected one key, not {words.shape[:-1]}. For many, use jax.vmap")
    return words


def as_int32(name: str, value: Any) -> Any:
    """Convert one integer to int32. A number that is too large or small remains invalid."""
    given = value if isinstance(value, jax.Array) else np.asarray(value)
    if given.shape or not jnp.issubdtype(given.dtype, np.integer):
        raise InputError(f"{name} must be one integer, not {given.dtype} of shape {given.shape}")
    if given.dtype.itemsize > 4:
        given = given.clip(max(np.iinfo(given.dtype).min, -1), np.iinfo(np.int32).max)
    return given.astype(np.int32)

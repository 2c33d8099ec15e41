"""The games as JAX environments, with the interface of Pgx. This module needs the extra `jax`."""

from town_envs.checks import require

require("jax", "jax", "town_envs.jax")

from town_envs.jax.env import Env, make  # noqa: E402
from town_envs.jax.state import State  # noqa: E402

__all__ = ["Env", "State", "make"]

"""Calling a compiled loop from JAX, as a custom call of XLA's."""

import hashlib
import pickle
import threading
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from town_envs.core.game import Game
from town_envs.jit import Kernel, xla

_registered: set[str] = set()
_registering = threading.Lock()


def call_kernel(
    game: Game,
    loop: Kernel,
    *,
    constants: Sequence[Any],
    scratch: Sequence[Any] = (),
    reads: Sequence[jax.Array] = (),
    updates: Sequence[jax.Array] = (),
    writes: Sequence[jax.ShapeDtypeStruct] = (),
    chunk: int,
) -> Sequence[jax.Array]:
    """Run `loop(*constants, *scratch, *reads, *updates, *writes)`, and return the last two groups.

    The arrays are those of one game. The loop gets them with a row for each game, so that one call
    serves all the games of any number of `vmap`s. A thread takes `chunk` games at a time.
    """
    results = [*(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in updates), *writes]
    sides: dict[int, Sequence[Any]] = {xla.ARGUMENTS: reads, xla.RESULTS: results}
    buffers = [
        xla.Buffer(side, number, np.dtype(array.dtype), array.shape)
        for side, arrays in sides.items()
        for number, array in enumerate(arrays)
    ]
    # JAX's compilation cache knows a handler only by its name, so the name covers its contents.
    held = [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(constants)]
    digest = hashlib.sha256(pickle.dumps([held, repr(buffers)])).hexdigest()[:12]
    name = f"town_envs_{loop.__qualname__}_{digest}"
    with _registering:
        if name not in _registered:
            handler = xla.handler(game, loop, constants, scratch, buffers, chunk)
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
            _registered.add(name)
    in_place = {len(reads) + number: number for number in range(len(updates))}
    call = jax.ffi.ffi_call(
        name, results, vmap_method="broadcast_all", input_output_aliases=in_place
    )
    return _varying_like(call(*reads, *updates), [*reads, *updates])


def _varying_like(results: Sequence[jax.Array], inputs: Sequence[jax.Array]) -> list[jax.Array]:
    """Tell `shard_map` that the results differ between devices wherever an input does.

    It takes a custom call's results to be the same on all devices, and so gives wrong gradients.
    A selection among one case has the right type in every version of JAX, and compiles to nothing.
    """
    which = jnp.stack([jnp.any(each) for each in inputs]).any()
    return [jax.lax.select_n(which, each) for each in results]

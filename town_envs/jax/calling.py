"""Calls a compiled loop from JAX, as an XLA custom call."""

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
    """Run `loop(*constants, *scratch, *reads, *updates, *writes)` from JAX.

    The function returns the new values of `updates`, followed by the arrays that `writes`
    describes. The arrays that you pass belong to one game. The loop receives them with one row for
    each game, so a single call handles all the games of any number of nested `vmap`s. Each thread
    takes `chunk` games at a time.
    """
    results = [*(jax.ShapeDtypeStruct(each.shape, each.dtype) for each in updates), *writes]
    sides: dict[int, Sequence[Any]] = {xla.ARGUMENTS: reads, xla.RESULTS: results}
    buffers = [
        xla.Buffer(side, number, np.dtype(array.dtype), array.shape)
        for side, arrays in sides.items()
        for number, array in enumerate(arrays)
    ]
    # JAX's compilation cache identifies a handler only by its name. The name therefore includes a
    # hash of the handler's constants and buffers.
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
    """Tell `shard_map` that the results differ between devices if any input does.

    `shard_map` assumes that the results of a custom call are the same on all devices, which leads
    to wrong gradients. `select_n` with a single case gives a result of the right type in every
    version of JAX, and the compiler removes the operation.
    """
    which = jnp.stack([jnp.any(each) for each in inputs]).any()
    return [jax.lax.select_n(which, each) for each in results]

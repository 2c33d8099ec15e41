"""Choosing torch's device and its number of threads."""

import contextlib
from collections.abc import Iterator

import torch

from town_envs.checks import InputError
from town_envs.system.global_rng import seeded_globals


def usable(device: str) -> torch.device:
    """Return the torch device, or raise if it is unavailable.

    Stable-Baselines3 would silently fall back to the CPU.
    """
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Parse the index here, because a large index overflows in `torch.device`.
    kind, _, index = device.partition(":")
    has_cuda = index.isdecimal() or not index
    has_cuda = has_cuda and int(index[:9] or 0) < torch.cuda.device_count()
    if not {"cpu": True, "cuda": has_cuda, "mps": torch.backends.mps.is_available()}.get(
        kind, True
    ):
        raise InputError(f"device {device} is not available to torch on this machine")
    return torch.device(device)


@contextlib.contextmanager
def torch_threads(count: int, seed: int | None = None) -> Iterator[None]:
    """Set torch's number of threads and seed the global generators, until the block ends.

    The block holds a lock, so other runs in the same process wait for it.
    """
    with seeded_globals(None if seed is None else seed % 2**32):
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)

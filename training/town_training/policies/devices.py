"""Where torch runs: its device and its threads."""

import contextlib
from collections.abc import Iterator

import torch

from town_envs.checks import InputError
from town_envs.system.global_rng import seeded_globals


def usable(device: str) -> torch.device:
    """Stable-Baselines3 would fall back to the CPU without a word."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = device.partition(":")  # torch.device wraps a large index round.
    has_cuda = index.isdecimal() or not index
    has_cuda = has_cuda and int(index[:9] or 0) < torch.cuda.device_count()
    if not {"cpu": True, "cuda": has_cuda, "mps": torch.backends.mps.is_available()}.get(
        kind, True
    ):
        raise InputError(f"device {device} is not available to torch on this machine")
    return torch.device(device)


@contextlib.contextmanager
def torch_threads(count: int, seed: int | None = None) -> Iterator[None]:
    """Lend torch's threads, and the global generators seeded with `seed`. Runs take turns."""
    with seeded_globals(None if seed is None else seed % 2**32):
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)

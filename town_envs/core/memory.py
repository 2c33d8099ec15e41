"""Refusing a batch that would not fit, before any of it is allocated."""

from pathlib import Path

from town_envs.core.game import Ruleset

_ALWAYS_FITS = 100e6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class BatchTooLargeError(MemoryError, ValueError):
    """More games were asked for than this machine's memory holds."""


def check_fits(ruleset: Ruleset, count: int, *, steps_held: int) -> None:
    step = 4 * ruleset.layout.size + ruleset.action_count + 4 * ruleset.num_players + 32
    needed = count * (2 * ruleset.game.rules.STATE.itemsize + steps_held * step)
    if needed > _ALWAYS_FITS and needed > (available := _available()):
        raise BatchTooLargeError(
            f"num_envs={count:,} games of {ruleset.game.name} need {needed / 1e9:,.1f} GB of "
            f"memory, and {available / 1e9:,.1f} GB is available"
        )


def _available() -> int:
    import psutil  # Only large batches pay for this import.

    limits = [Path(path).read_text().strip() for path in _CONTAINER_LIMITS if Path(path).exists()]
    free: int = psutil.virtual_memory().available
    return min([free, *(int(limit) for limit in limits if limit.isdigit())])

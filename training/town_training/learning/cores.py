"""How many cores this process may use."""


def cores() -> int:
    """loky knows a container's quota as well as the process's affinity."""
    import loky

    return int(loky.cpu_count())

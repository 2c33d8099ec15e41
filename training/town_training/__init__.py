"""Training, checkpoints and the `town` command."""

import importlib
from typing import Any

__all__ = ["load_agent"]

# Imported on first use, so that the command line and the light install do without torch.
_HOMES = {"load_agent": "agents"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

"""The file in which `town exploit` saves a best response that uses search."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from town_envs.checks import InputError
from town_envs.system.json_files import read_json, validated

FILE = "search.json"


class SavedResponse(BaseModel):
    format: Literal[1] = 1
    base: str  # the name of a built-in agent, or of a folder beside this file
    target: str
    target_settings: dict[str, Any]
    candidates: int = Field(ge=1, le=1024)
    worlds: int = Field(ge=1, le=4096)

    @classmethod
    def read(cls, path: Path) -> "SavedResponse":
        try:
            with path.open("rb") as file:
                return validated(cls, read_json(file, "a saved search", 100_000, "format", 1))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

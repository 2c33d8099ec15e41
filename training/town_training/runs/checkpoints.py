"""A checkpoint: a folder of JSON and safetensors, which cannot run code. No torch is needed here.

checkpoint.json        what it was trained on, and how
weights.safetensors    the policy
resume.safetensors     the optimiser and the opponent pool; only `--resume` reads it
"""

import itertools
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from town_envs.core.checks import require, shown
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_training.configs.settings import PolicySettings, PpoSettings

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, RESUME = "checkpoint.json", "weights.safetensors", "resume.safetensors"
MOST_JSON_BYTES = 100_000
MOST_TENSOR_BYTES = 2_000_000_000

Arrays = dict[str, np.ndarray]


class NewerFormatError(ValueError):
    """Whole, but written by a later version."""


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    environment: str
    options: dict[str, Any]
    policy: PolicySettings | None  # None for a class of the user's own
    policy_class: str | None = None  # its name, for messages; it is never imported
    ppo: PpoSettings
    steps: int = Field(ge=0)
    seed: int = Field(ge=0)
    updates: int = Field(0, ge=0)
    seconds: float = Field(0, ge=0)
    cpu_seconds: float = Field(0, ge=0)
    score: float | None = None  # in the run's periodic evaluation


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    description: Description
    ruleset: Ruleset

    @classmethod
    def read(cls, folder: Path) -> "Checkpoint":
        try:
            description = _description_in(folder / DESCRIPTION)
            ruleset = find_game(description.environment).ruleset(**description.options)
        except ValueError as error:
            kind = NewerFormatError if isinstance(error, NewerFormatError) else ValueError
            raise kind(f"{folder / DESCRIPTION}: {error}") from None
        return cls(folder, description, ruleset)

    def weights(self) -> Arrays:
        weights = self.arrays(WEIGHTS)
        layers = self.description.policy.net_arch if self.description.policy else []
        claimed = sum(rows * columns for rows, columns in itertools.pairwise([1, *layers]))
        if claimed > sum(array.size for array in weights.values()):
            raise ValueError(
                f"{self.folder} claims a network of {layers}, larger than its weights hold"
            )
        return weights

    def arrays(self, name: str) -> Arrays:
        safetensors = require("safetensors", "train", "a checkpoint")
        path = self.folder / name
        if not path.is_file():
            raise ValueError(f"{path} is missing")
        if path.stat().st_size > MOST_TENSOR_BYTES:
            raise ValueError(f"{path} is too large: over {MOST_TENSOR_BYTES:,} bytes")
        try:
            arrays: Arrays = require("safetensors.numpy", "train", "").load_file(path)
        except (safetensors.SafetensorError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is damaged or cut short ({error})") from None
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError(f"{path} is damaged: it holds numbers that are not finite")
        return arrays


def _description_in(path: Path) -> Description:
    if not path.is_file():
        raise ValueError("the file is missing")
    if path.stat().st_size > MOST_JSON_BYTES:
        raise ValueError(f"too large: over {MOST_JSON_BYTES:,} bytes")
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"damaged or cut short, and not JSON ({error})") from None
    version = values.get("format_version") if isinstance(values, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError(f"not a checkpoint: format_version is {shown(version)}")
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"its format, version {shown(version)}, is newer than this town-envs reads "
            f"({FORMAT_VERSION}): upgrade town-envs"
        )
    try:
        return Description.model_validate(values)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise ValueError("; ".join(faults[:5])) from None


def write_checkpoint(folder: Path, description: Description, files: Mapping[str, Arrays]) -> None:
    """The folder appears whole or not at all."""
    to_bytes = require("safetensors.numpy", "train", "a checkpoint").save
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(parents=True)
        for name, arrays in files.items():
            _write_through(partial / name, to_bytes(arrays))
        _write_through(
            partial / DESCRIPTION, description.model_dump_json(indent=2).encode() + b"\n"
        )
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def replace_file(path: Path, content: bytes) -> None:
    """The file has its old content or its new, whatever happens."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        _write_through(partial, content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_through(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())

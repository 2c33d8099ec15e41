"""Reads and writes checkpoints. A checkpoint is a folder of data files that cannot run code.

checkpoint.json        the game that the network was trained on, and the training settings
weights.safetensors    the weights of the policy
resume.safetensors     the rest of the training state, which only `--resume` reads
"""

import hashlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.games import find_game
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import FORMAT_1, MLP, MOVES, PolicySettings
from town_envs.system.files import drafting, write_atomically
from town_envs.system.json_files import NewerFormatError, read_json, validated

FORMAT_VERSION = 4
DESCRIPTION, WEIGHTS, RESUME = "checkpoint.json", "weights.safetensors", "resume.safetensors"
MAX_JSON_BYTES = 20_000_000  # A list of variants is long.

CONFIG, CHECKPOINTS = "config.yaml", "checkpoints"  # in a run's folder
MAX_TENSOR_BYTES = 2_000_000_000


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    format_version: int = FORMAT_VERSION
    environment: str
    options: dict[str, Any]
    # `policy` is None for a user's class that was not registered.
    policy: Annotated[PolicySettings, AfterValidator(lambda p: p.with_defaults(FORMAT_1))] | None
    policy_class: str | None = None  # the class's name, for messages only; it is never imported
    # The next three fields are None in checkpoints that are older than format 3.
    observation_size: int | None = Field(None, ge=1)
    player_counts: list[int] | None = None  # the numbers of players that it was trained with
    optimizer: str | None = None
    players: dict[str, dict[str, Any]] = {}  # the settings of each agent that the run names
    trained_with: list[str] | None = None  # the opponents in training, and the `start_from` agent
    algorithm: str = "ppo"
    algorithm_settings: dict[str, Any]  # the algorithm's section of the config
    steps: int = Field(ge=0)
    seed: int = Field(ge=0)
    updates: int = Field(0, ge=0)
    seconds: float = Field(0, ge=0)
    cpu_seconds: float = Field(0, ge=0)
    score: float | None = None  # the score in the run's periodic evaluation
    sha256: dict[str, str] = {}  # the checksum of each tensor file; format 1 has none


class TrainedOn(NamedTuple):
    ruleset: Ruleset
    observation_size: int  # the number of values that the network reads from an observation's start
    player_counts: tuple[int, ...] = ()  # empty if the network suits any number of players

    @classmethod
    def all_of(cls, ruleset: Ruleset) -> "TrainedOn":
        return cls(ruleset, ruleset.layout.size)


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
            kind = NewerFormatError if isinstance(error, NewerFormatError) else InputError
            raise kind(f"{folder / DESCRIPTION}: {error}") from None
        return cls(folder, description, ruleset)

    @property
    def trained_on(self) -> TrainedOn:
        description, ruleset = self.description, self.ruleset
        counts = description.player_counts or self._player_counts_of_run() or [ruleset.num_players]
        size = description.observation_size or ruleset.observation_sizes[0]
        return TrainedOn(ruleset, size, tuple(counts))

    def _player_counts_of_run(self) -> list[int]:
        """Read the numbers of players used in training from the config file of the training run.

        Checkpoints before format 3 do not store those numbers.
        """
        from ruamel.yaml import YAML, YAMLError

        try:
            config = YAML(typ="safe").load(self.folder.resolve().parents[1] / CONFIG)
            return sorted(map(int, config["self_play"]["player_counts"]))
        except (OSError, YAMLError, LookupError, TypeError, ValueError):
            return []

    def weights(self) -> Arrays:
        weights, policy_settings = self.arrays(WEIGHTS), self.description.policy
        layers = (
            policy_settings.net_arch
            if policy_settings and policy_settings.kind in (MOVES, MLP)
            else []
        )
        claimed = sum(rows * columns for rows, columns in itertools.pairwise([1, *layers]))
        if claimed > sum(array.size for array in weights.values()):
            raise InputError(
                f"{self.folder} claims a network of {layers}, larger than its weights hold"
            )
        return weights

    def checksum(self) -> str:
        """Return the SHA-256 of the weights file."""
        return self.description.sha256.get(WEIGHTS) or sha256(self._content(WEIGHTS))

    def arrays(self, name: str) -> Arrays:
        path, content = self.folder / name, self._content(name)
        try:
            arrays: Arrays = safetensors.numpy.load(content)
        except (safetensors.SafetensorError, TypeError, AttributeError, KeyError) as error:
            raise InputError(f"{path} is damaged or cut short ({error})") from None
        has_checksums = self.description.format_version > 1
        if has_checksums and sha256(content) != self.description.sha256.get(name):
            raise InputError(f"{path} is damaged: its checksum is not the one in {DESCRIPTION}")
        kind = self.description.policy and self.description.policy.kind
        # A user's weights, or the state of a user's algorithm, may contain infinity on purpose.
        is_ours = kind in (MOVES, MLP) and (name == WEIGHTS or not has_checksums)
        if is_ours and not all(np.isfinite(array).all() for array in arrays.values()):
            raise InputError(f"{path} is damaged: it holds numbers that are not finite")
        return arrays

    def misfit(self, fault: object) -> InputError:
        return InputError(
            f"the weights in {self.folder} do not fit the network that it describes: {fault}"
        )

    def missing_class_error(self) -> InputError:
        if policy_settings := self.description.policy:
            return InputError(f"{self.folder}: {unregistered(policy_settings.kind)}")
        return InputError(
            f"{self.folder} was trained with the class {self.description.policy_class!r}, and a "
            "checkpoint holds no code: pass that class as policy= to load_model or load_agent"
        )

    def _content(self, name: str) -> bytes:
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{path} is missing")
        if path.stat().st_size > MAX_TENSOR_BYTES:
            raise InputError(f"{path} is too large: over {MAX_TENSOR_BYTES:,} bytes")
        return path.read_bytes()


def unregistered(kind: str) -> str:
    return (
        f"policy.kind {shown(kind)} is not built in, and is not registered: pass "
        "--import MODULE for the module that calls register_policy; in Python, import that module "
        "or pass the class as policy="
    )


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _description_in(path: Path) -> Description:
    if not path.is_file():
        raise InputError("the file is missing")
    with path.open("rb") as file:
        fields = read_json(file, "a checkpoint", MAX_JSON_BYTES, "format_version", FORMAT_VERSION)
    # Formats 1 to 3 store PPO's settings, even if the run used another algorithm.
    if fields["format_version"] < 4:
        is_ppo = fields.get("algorithm", "ppo") == "ppo"
        fields["algorithm_settings"] = fields.get("ppo") if is_ppo else {}
    return validated(Description, fields)


def write_checkpoint(folder: Path, description: Description, files: Mapping[str, Arrays]) -> None:
    """Write a checkpoint to a new or empty folder. Existing files are never replaced.

    If the write is interrupted, the incomplete folder cannot be loaded as a checkpoint.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} already exists, and a checkpoint never replaces anything")
    contents = {name: safetensors.numpy.save(arrays) for name, arrays in files.items()}
    sums = {name: sha256(content) for name, content in contents.items()}
    described = description.model_copy(update={"format_version": FORMAT_VERSION, "sha256": sums})
    contents[DESCRIPTION] = described.model_dump_json(indent=2).encode() + b"\n"
    for name, content in contents.items():
        if len(content) > (most := MAX_JSON_BYTES if name == DESCRIPTION else MAX_TENSOR_BYTES):
            raise InputError(f"{folder / name} could not be read back: it is over {most:,} bytes")
    # The folder may be a shell's current folder, so fill it instead of replacing it.
    if folder.exists():
        for name, content in contents.items():
            write_atomically(folder / name, content)
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with drafting(folder) as draft:
        draft.mkdir()
        for name, content in contents.items():
            (draft / name).write_bytes(content)

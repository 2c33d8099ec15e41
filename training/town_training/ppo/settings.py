"""The section `ppo` of a config."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from town_envs.checks import InputError
from town_envs.games import find_game
from town_envs.network.policy_settings import EQUIVARIANT, MLP, MOVES
from town_envs.settings import MistakeError, Number, WholeNumber
from town_training.configs.algorithms import AlgorithmSettings
from town_training.configs.settings import Config

# The fields' own defaults suit the `moves` policy in a solo game. These suit the other cases.
_MOVES_WITH_OPPONENTS = {
    "learning_rate": 4e-3,
    "batch_size": 1024,
    "gae_lambda": 0.85,
    "ent_coef": 0.08,
    "vf_coef": 0.5,
}
_OTHER_POLICIES = {
    "learning_rate": 1e-3,
    "batch_size": 512,
    "gae_lambda": 0.7,
    "ent_coef": 0.02,
    "vf_coef": 0.5,
}
_BY_KIND: dict[str, dict[str, float]] = {
    MLP: {"learning_rate": 3e-3},
    EQUIVARIANT: {"learning_rate": 4e-3, "batch_size": 256, "ent_coef": 0.05},
}


class PpoSettings(AlgorithmSettings):
    """The keys keep their Stable-Baselines3 names and meanings."""

    learning_rate: Number = Field(3e-3, gt=0, le=1, description="at the start; see `anneal`")
    n_steps: WholeNumber = Field(
        16, ge=1, le=100_000, description="a rollout is `num_envs` × `n_steps` moves"
    )
    batch_size: WholeNumber = Field(256, ge=2, description="moves in a minibatch")
    n_epochs: WholeNumber = Field(1, ge=1, le=1000, description="passes over each rollout")
    gamma: Number = Field(1.0, ge=0, le=1, description="the discount; games are short and finite")
    gae_lambda: Number = Field(0.8, ge=0, le=1, description="lower trusts the critic more")
    clip_range: Number = Field(0.2, gt=0, description="how far a probability may move")
    clip_range_vf: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="the same for values"
    )
    normalize_advantage: bool = Field(True, description="in each minibatch")
    ent_coef: Number = Field(0.05, ge=0, description="the entropy bonus at the start; see `anneal`")
    vf_coef: Number = Field(0.1, ge=0, description="the weight of the value loss")
    max_grad_norm: Number = Field(1.0, gt=0, description="gradients are clipped to this norm")
    target_kl: Annotated[Number, Field(gt=0)] | None = Field(
        None, description="ends an update early"
    )

    @field_validator("learning_rate", "clip_range", "clip_range_vf", "ent_coef", mode="before")
    @classmethod
    def _is_no_schedule(cls, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("lin_"):
            raise InputError(
                f"write {value.removeprefix('lin_')}; the key anneal, which is on by default, "
                "lowers learning_rate and ent_coef linearly"
            )
        return value

    @classmethod
    def defaults_for(cls, config: Config) -> dict[str, Any]:
        kind, is_solo = config.policy.kind, find_game(config.game).is_solo
        defaults = cls().model_dump()
        if kind != MOVES:
            defaults |= _OTHER_POLICIES | _BY_KIND.get(kind, {})
            if is_solo:  # Its values are counted in points, so their errors are far larger.
                defaults["vf_coef"] = 0.1
        elif not is_solo:
            defaults |= _MOVES_WITH_OPPONENTS
        rollout = config.num_envs * config.given_section.get("n_steps", defaults["n_steps"])
        return defaults | {"batch_size": max(min(defaults["batch_size"], rollout), 2)}

    def check_with(self, config: Config) -> None:
        rollout = config.num_envs * self.n_steps
        if config.policy.symmetries and self.target_kl:
            fault = "with policy.symmetries, a network's asymmetry would pass target_kl at once"
            raise MistakeError({"ppo.target_kl": f"{fault}: leave out one of them"})
        if rollout < 2:
            raise MistakeError({"num_envs": "num_envs × ppo.n_steps must be at least 2"})
        if self.batch_size > rollout:
            fault = f"batch_size {self.batch_size} is more than num_envs × n_steps, which is"
            raise MistakeError({"ppo.batch_size": f"{fault} {rollout}"})
        if self.normalize_advantage and rollout % self.batch_size == 1:
            fault = "num_envs × ppo.n_steps leaves a last minibatch of one move: change either"
            raise MistakeError({"num_envs": fault})


SECTION = PpoSettings

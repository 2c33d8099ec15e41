"""The `ppo` section of a config."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from town_envs.checks import InputError
from town_envs.games import find_game
from town_envs.network.policy_settings import EQUIVARIANT, MLP, MOVES
from town_envs.settings import MistakeError, Number, WholeNumber
from town_training.configs.algorithms import AlgorithmSettings
from town_training.configs.settings import Config

# The fields' own defaults are for the `moves` policy in a solo game. The dicts below hold the
# defaults for the other cases.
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
    """The `ppo` section of a config, which holds the settings of proximal policy optimisation.

    The keys have the same names and meanings as in Stable-Baselines3, but different defaults. The
    listed defaults are for the `moves` policy in a solo game. For other policies and for
    multiplayer games, `learning_rate`, `batch_size`, `gae_lambda`, `ent_coef` and `vf_coef` have
    other defaults.

    Attributes:
        learning_rate: The optimizer's learning rate at the start of the run. If `anneal` is true,
            the rate decreases linearly to 0.
        n_steps: The number of steps for each environment in a rollout. Each update learns from one
            rollout of `num_envs` × `n_steps` steps.
        batch_size: The number of steps in a minibatch, which may not exceed the size of a rollout.
            If the default is larger than a rollout, the rollout's size is used.
        n_epochs: The number of passes over the rollout in each update.
        gamma: The discount factor for future rewards. The games are short and always end, so they
            need no discounting.
        gae_lambda: The λ of generalised advantage estimation. Lower values rely more on the value
            function, and less on the observed rewards.
        clip_range: The clipping parameter of PPO's objective. The ratio of an action's new
            probability to its old probability is clipped to between 1 - `clip_range` and 1 +
            `clip_range`.
        clip_range_vf: The clipping parameter of the value loss. In that loss, each new value is
            clipped to within this distance of the value that was predicted during the rollout. If
            this key is null, values are not clipped.
        normalize_advantage: Whether the advantages in each minibatch are normalised to a mean of 0
            and a standard deviation of 1.
        ent_coef: The weight of the entropy bonus at the start of the run. Higher values make the
            policy explore more. If `anneal` is true, the weight decreases linearly to 0.
        vf_coef: The weight of the value loss in the total loss.
        max_grad_norm: The maximum norm of the gradient. A larger gradient is scaled down to this
            norm.
        target_kl: A limit on the KL divergence between the old policy and the new policy. An update
            stops early when a minibatch's estimated divergence exceeds 1.5 times this value. If
            this key is null, there is no limit. This key cannot be combined with
            `policy.symmetries`.
    """

    learning_rate: Number = Field(3e-3, gt=0, le=1)
    n_steps: WholeNumber = Field(16, ge=1, le=100_000)
    batch_size: WholeNumber = Field(256, ge=2)
    n_epochs: WholeNumber = Field(1, ge=1, le=1000)
    gamma: Number = Field(1.0, ge=0, le=1)
    gae_lambda: Number = Field(0.8, ge=0, le=1)
    clip_range: Number = Field(0.2, gt=0)
    clip_range_vf: Annotated[Number, Field(gt=0)] | None = None
    normalize_advantage: bool = True
    ent_coef: Number = Field(0.05, ge=0)
    vf_coef: Number = Field(0.1, ge=0)
    max_grad_norm: Number = Field(1.0, gt=0)
    target_kl: Annotated[Number, Field(gt=0)] | None = None

    @field_validator("learning_rate", "clip_range", "clip_range_vf", "ent_coef", mode="before")
    @classmethod
    def _is_no_schedule(cls, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("lin_"):
            raise InputError(
                f"write {value.removeprefix('lin_')} without lin_. The key anneal, which is on by "
                "default, lowers learning_rate and ent_coef linearly"
            )
        return value

    @classmethod
    def defaults_for(cls, config: Config) -> dict[str, Any]:
        kind, is_solo = config.policy.kind, find_game(config.game).is_solo
        defaults = cls().model_dump()
        if kind != MOVES:
            defaults |= _OTHER_POLICIES | _BY_KIND.get(kind, {})
            if is_solo:  # Solo values are counted in tiles, so the value loss is far larger.
                defaults["vf_coef"] = 0.1
        elif not is_solo:
            defaults |= _MOVES_WITH_OPPONENTS
        rollout = config.num_envs * config.given_section.get("n_steps", defaults["n_steps"])
        return defaults | {"batch_size": max(min(defaults["batch_size"], rollout), 2)}

    def check_with(self, config: Config) -> None:
        rollout = config.num_envs * self.n_steps
        if config.policy.symmetries and self.target_kl:
            fault = "with policy.symmetries, the KL divergence would exceed target_kl at once"
            raise MistakeError({"ppo.target_kl": f"{fault}: leave out one of the two keys"})
        if rollout < 2:
            raise MistakeError({"num_envs": "num_envs × ppo.n_steps must be at least 2"})
        if self.batch_size > rollout:
            fault = f"batch_size {self.batch_size} is more than num_envs × n_steps, which is"
            raise MistakeError({"ppo.batch_size": f"{fault} {rollout}"})
        if self.normalize_advantage and rollout % self.batch_size == 1:
            fault = "num_envs × ppo.n_steps leaves a last minibatch of one move: change either key"
            raise MistakeError({"num_envs": fault})


SECTION = PpoSettings

"""Making a `MaskablePPO` model from a config or from a checkpoint."""

import inspect
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from town_envs.agents.registry import checkpoint_named
from town_envs.api.inspecting import ruleset_if_ours, ruleset_in
from town_envs.api.spaces import vector_space
from town_envs.checks import InputError
from town_envs.core.game import Ruleset
from town_envs.core.rng import seed_key
from town_envs.core.states import check_fits
from town_envs.network.checkpoints import TrainedOn
from town_envs.network.trained import check_can_play
from town_training.configs.reading import ConfigSource, read_config
from town_training.configs.settings import Config
from town_training.policies.devices import torch_threads, usable
from town_training.policies.kinds import (
    PolicyClass,
    PolicySpec,
    load_policy,
    make_lazy_layers,
    with_checked_kwargs,
)
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy, plain_ruleset
from town_training.policies.state_dicts import load_weights, weights_of
from town_training.ppo.settings import PpoSettings
from town_training.vec_env import make_vec_env

_MAX_MOVES_IN_A_ROLLOUT = 65_536
# `PpoSettings` may have keys that `MaskablePPO` lacks.
_SB3_KEYS = inspect.signature(MaskablePPO).parameters


class TownPPO(MaskablePPO):
    """A `MaskablePPO` whose `moves` policy uses the game options of the model's environment."""

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Give the model another environment, after checking that the policy can play in it."""
        wrapped = self._wrap_env(env, self.verbose)
        if ruleset := ruleset_if_ours(wrapped):
            if isinstance(self.policy, MovePolicy):
                require_plain_observations(wrapped, ruleset)
            elif own := ruleset_if_ours(self.env):
                size = observation_size_of(self.policy)
                check_can_play("the model", None, TrainedOn(own, size), ruleset)
        super().set_env(wrapped, force_reset)
        self._follow_the_rules()

    def _setup_model(self) -> None:
        super()._setup_model()
        self._follow_the_rules()

    def _follow_the_rules(self) -> None:
        if isinstance(self.policy, MovePolicy) and (ruleset := ruleset_if_ours(self.env)):
            self.policy.ruleset = ruleset
            self.policy_kwargs = self.policy_kwargs | {"ruleset": plain_ruleset(ruleset)}


def build(env: VecEnv, spec: PolicySpec, ppo: PpoSettings, device: str, seed: int) -> TownPPO:
    """Build a model without changing the state of the caller's global random generators."""
    chosen, arguments = spec.arguments()
    settings = ppo.model_dump(include=set(_SB3_KEYS))
    settings["batch_size"] = min(ppo.batch_size, ppo.n_steps * env.num_envs)
    # Orthogonal initialisation would round differently with more threads.
    with torch_threads(1, int(seed_key(seed, "weights"))):
        model = TownPPO(chosen, env, policy_kwargs=arguments, device=usable(device), **settings)
        make_lazy_layers(model.policy)
    return model


def model_for(config: Config, spec: PolicySpec) -> TownPPO:
    """Build a model for the config, on games with the config's smallest number of players.

    If the config is for another algorithm than PPO, the model gets PPO's default settings.
    """
    ppo = config.section if isinstance(config.section, PpoSettings) else PpoSettings()
    ruleset, count = config.rulesets[0], config.num_envs
    check_fits(ruleset, count, steps_held=3 * ppo.n_steps)
    env = make_vec_env(ruleset.game.id, count, seed=config.seed, **ruleset.option_values())
    return build(env, spec, ppo, config.device, config.seed)


def new_model(config: ConfigSource, *, overrides: Sequence[str] = ()) -> MaskablePPO:
    """Make an untrained `MaskablePPO` with the game, policy and PPO settings of a config.

    Use the model in a training loop of your own, for example for behaviour cloning, and then save
    the model with `save_checkpoint`. The model's environment is a vector environment of `num_envs`
    games against `random` opponents. If the config lists several numbers of players, the games have
    the smallest number.

    Args:
        config: The path of a YAML file, the name of a shipped config, or a dict of config keys. If
            the config has `start_from`, the model gets that checkpoint's kind of network, but not
            the checkpoint's weights.
        overrides: Changes to the config, each written as `"KEY=VALUE"`, such as
            `"ppo.learning_rate=1e-3"`.

    Returns:
        An sb3-contrib `MaskablePPO` with random initial weights.

    Raises:
        ValueError: If the config has a mistake.

    Example:
        >>> import town_training
        >>> model = town_training.new_model({"game": "town66_solo", "num_envs": 8})
        >>> model.n_envs, model.num_timesteps
        (8, 0)
    """
    settings = read_config(config, overrides)[0]
    ruleset = settings.rulesets[0]
    if settings.start_from and "policy" not in settings.model_fields_set:
        start = checkpoint_named(settings.start_from, ruleset.game)
        settings = settings.completed(PolicySpec.of(start).policy_settings)
    else:
        checked = {"policy": with_checked_kwargs(settings.policy)}
        settings = settings.model_copy(update=checked).completed()
    spec = PolicySpec(settings.policy, TrainedOn.all_of(ruleset), None, settings.optimizer)
    return model_for(settings, spec)


def hyperparameters(model: MaskablePPO, progress_remaining: float) -> dict[str, Any]:
    """Return the model's PPO settings, with each schedule evaluated at `progress_remaining`."""
    values = {key: getattr(model, key) for key in PpoSettings.model_fields if key in _SB3_KEYS}
    return {
        key: each(progress_remaining) if callable(each) else each for key, each in values.items()
    }


def load_model(
    checkpoint: str | os.PathLike[str],
    env: Any = None,
    *,
    policy: PolicyClass | None = None,
    device: str = "cpu",
) -> MaskablePPO:
    """Load a checkpoint as a `MaskablePPO`, to predict with it or to train it further.

    The model gets the checkpoint's weights, number of steps and kind of optimizer. If PPO trained
    the checkpoint, the model also gets the checkpoint's PPO settings.

    An observation does not contain the game's options. The model's `predict` therefore assumes the
    options of the environment that was given to this function or to `model.set_env`. A checkpoint
    of the `moves` policy can play its game with any options. Other policies need options that give
    the same observation size and number of actions as in training.

    Args:
        checkpoint: A checkpoint's folder, a run's folder, or the name of a shipped network such as
            `"ppo"`. A run's folder means the run's latest checkpoint, and `RUN/best` means the
            run's best checkpoint.
        env: The model's environment, or the name of a game. The default is a vector environment of
            the checkpoint's own game and options. A shipped network needs this argument, because
            each game has its own shipped network.
        policy: The network's class. This argument is needed only if the class was given to `train`
            as `policy=` and has not been registered with `register_policy`.
        device: The torch device: `"cpu"`, `"cuda"`, `"mps"` or `"auto"`.

    Returns:
        An sb3-contrib `MaskablePPO`.

    Raises:
        ValueError: If the checkpoint is damaged or cannot play in `env`, or if the device is not
            available. Also if the policy is `moves` and `env` normalises its observations.

    Example:
        >>> import town_training
        >>> model = town_training.load_model("ppo", "town66")
        >>> envs = model.get_env()
        >>> actions, _ = model.predict(envs.reset(), action_masks=envs.action_masks())
        >>> actions.shape == (envs.num_envs,)
        True
    """
    found = checkpoint_named(checkpoint, None if env is None else ruleset_in(env).game)
    ruleset, spec = found.ruleset if env is None else ruleset_in(env), PolicySpec.of(found, policy)
    check_can_play(os.fspath(checkpoint), spec.policy_settings.kind, found.trained_on, ruleset)
    loaded = load_policy(found, policy)
    try:
        is_ppo = found.description.algorithm == "ppo"
        stored = found.description.algorithm_settings if is_ppo else {}
        ppo = PpoSettings.model_validate(PpoSettings.values_before_added | stored)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{found.folder}: ppo.{fault['loc'][0]}: {fault['msg']}") from None
    if env is None or isinstance(env, str):
        count = min(max(_MAX_MOVES_IN_A_ROLLOUT // ppo.n_steps, 1), 64)
        env = make_vec_env(ruleset.game.id, count, **ruleset.option_values())
    env = MaskablePPO._wrap_env(env)
    check_fits(ruleset, env.num_envs, steps_held=3 * ppo.n_steps)
    if isinstance(loaded, MovePolicy):
        require_plain_observations(env, ruleset)
    elif _is_normalised(env, ruleset):
        warnings.warn(
            f"{checkpoint} was trained on observations as the game gives them, but this "
            "environment changes them",
            stacklevel=2,
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = build(env, spec.under(ruleset), ppo, device, 0)
    load_weights(model.policy, weights_of(loaded))
    model.num_timesteps = found.description.steps
    return model


def _is_normalised(env: VecEnv, ruleset: Ruleset) -> bool:
    space: Any = env.observation_space
    is_ours = space == vector_space(ruleset.layout) or getattr(space, "dtype", None) == np.uint8
    return not is_ours or getattr(unwrap_vec_normalize(env), "norm_obs", False)


def require_plain_observations(env: VecEnv, ruleset: Ruleset) -> None:
    if _is_normalised(env, ruleset):
        raise InputError(
            "a checkpoint's policy reads observations as the game gives them: leave out wrappers "
            "such as NormalizeObservation, and give VecNormalize norm_obs=False"
        )


def observation_size_of(policy: Any) -> int:
    is_module = isinstance(policy, ModulePolicy)
    return int(policy.game.observation_size if is_module else policy.observation_space.shape[0])

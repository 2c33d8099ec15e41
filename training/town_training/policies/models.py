"""Between configs, checkpoints on disk and `MaskablePPO` objects."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from pydantic import ValidationError
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from town_envs.agents.registry import checkpoint_named
from town_envs.api.inspecting import ruleset_if_ours, ruleset_in
from town_envs.api.spaces import vector_space
from town_envs.checks import InputError, shown
from town_envs.core.chance import seed_key
from town_envs.core.game import Ruleset
from town_envs.core.states import check_fits
from town_envs.network.checkpoints import WEIGHTS, Description, TrainedOn, write_checkpoint
from town_envs.network.policy_settings import MLP, MOVES, PolicySettings
from town_envs.network.trained import check_can_play, ruleset_shaped
from town_training.configs.settings import Config, ConfigSource, PpoSettings, read_config
from town_training.policies import policy_kwargs
from town_training.policies.kinds import (
    PolicyClass,
    PolicySpec,
    kind_of,
    load_policy,
    make_lazy_layers,
    optimizer_name,
    torch_threads,
)
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy, plain_ruleset
from town_training.policies.soap import Soap
from town_training.policies.state_dicts import as_arrays
from town_training.vec_env import make_vec_env

Model = TypeVar("Model", bound=MaskablePPO)

_MOST_MOVES_IN_A_ROLLOUT = 65_536


class TownPPO(MaskablePPO):
    """A `MaskablePPO` that plays by the rules of whichever environment it is given."""

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        wrapped = self._wrap_env(env, self.verbose)
        if ruleset := ruleset_if_ours(wrapped):
            if isinstance(self.policy, MovePolicy):
                _require_plain_observations(wrapped, ruleset)
            elif own := ruleset_if_ours(self.env):
                size = _observation_size(self.policy)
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


def build(
    algorithm: type[Model], env: VecEnv, spec: PolicySpec, ppo: PpoSettings, device: str, seed: int
) -> Model:
    """The caller's global generators are left as they were."""
    chosen, arguments = spec.arguments()
    settings = ppo.model_dump()
    settings["batch_size"] = min(ppo.batch_size, ppo.n_steps * env.num_envs)
    # An orthogonal start would round differently on more threads.
    with torch_threads(1, int(seed_key(seed, "weights"))):
        model = algorithm(chosen, env, policy_kwargs=arguments, device=usable(device), **settings)
        make_lazy_layers(model.policy)
    return model


def build_for(config: Config, algorithm: type[Model], env: VecEnv, spec: PolicySpec) -> Model:
    return build(algorithm, env, spec, config.ppo, config.device, config.seed)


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


def new_model(config: ConfigSource, *, overrides: Sequence[str] = ()) -> MaskablePPO:
    """An untrained `MaskablePPO`, as a config describes it, on a batch of its smallest table."""
    settings = read_config(config, overrides)[0]
    ruleset, policy = settings.tables[0], None
    if settings.start_from and "policy" not in settings.model_fields_set:
        policy = PolicySpec.of(checkpoint_named(settings.start_from, ruleset.game)).policy_settings
    settings = settings.settled(policy)
    check_fits(ruleset, settings.num_envs, steps_held=3 * settings.ppo.n_steps)
    env = make_vec_env(
        ruleset.game.id, settings.num_envs, seed=settings.seed, **ruleset.option_values()
    )
    spec = PolicySpec(settings.policy, TrainedOn.all_of(ruleset), None, settings.optimizer)
    return build_for(settings, TownPPO, env, spec)


def load_model(
    checkpoint: str | os.PathLike[str],
    env: Any = None,
    *,
    policy: PolicyClass | None = None,
    device: str = "cpu",
) -> MaskablePPO:
    """A checkpoint, a run folder or `ppo` as a `MaskablePPO`.

    `env` is an environment or a game's id; by default, a batch of the checkpoint's own game.
    `policy` is the class that was given to `train`, if that was not registered.
    """
    found = checkpoint_named(checkpoint, None if env is None else ruleset_in(env).game)
    ruleset, spec = found.ruleset if env is None else ruleset_in(env), PolicySpec.of(found, policy)
    check_can_play(os.fspath(checkpoint), spec.policy_settings.kind, found.trained_on, ruleset)
    loaded = load_policy(found, policy)
    try:
        ppo = PpoSettings.model_validate(found.description.ppo)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{found.folder}: ppo.{fault['loc'][0]}: {fault['msg']}") from None
    if env is None or isinstance(env, str):
        count = min(max(_MOST_MOVES_IN_A_ROLLOUT // ppo.n_steps, 1), 64)
        env = make_vec_env(ruleset.game.id, count, **ruleset.option_values())
    env = MaskablePPO._wrap_env(env)
    check_fits(ruleset, env.num_envs, steps_held=3 * ppo.n_steps)
    if isinstance(loaded, MovePolicy):
        _require_plain_observations(env, ruleset)
    elif _is_normalised(env, ruleset):
        warnings.warn(
            f"{checkpoint} was trained on observations as the game gives them", stacklevel=2
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You have specified a mini-batch size")
        model = build(TownPPO, env, spec.under(ruleset), ppo, device, 0)
    model.policy.load_state_dict(loaded.state_dict())
    model.num_timesteps = found.description.steps
    return model


def _is_normalised(env: VecEnv, ruleset: Ruleset) -> bool:
    space: Any = env.observation_space
    is_ours = space == vector_space(ruleset.layout) or getattr(space, "dtype", None) == np.uint8
    return not is_ours or getattr(unwrap_vec_normalize(env), "norm_obs", False)


def _require_plain_observations(env: VecEnv, ruleset: Ruleset) -> None:
    if _is_normalised(env, ruleset):
        raise InputError(
            "a checkpoint's policy reads observations as the game gives them: leave out wrappers "
            "such as NormalizeObservation, and give VecNormalize norm_obs=False"
        )


def save_checkpoint(model: MaskablePPO, folder: str | os.PathLike[str]) -> Path:
    """Write a model's policy as a new checkpoint, to play or `start_from`; return its folder."""
    if not isinstance(model, MaskablePPO):
        raise InputError(f"save_checkpoint takes a MaskablePPO, not {shown(model)}")
    policy_settings, ruleset, path = (
        _settings_of(model),
        _ruleset_of(model),
        Path(os.path.expanduser(folder)),
    )
    if model.env is not None:
        _require_plain_observations(model.env, ruleset)
    weights = as_arrays(model.policy.state_dict())
    is_ours = policy_settings.kind in (MOVES, MLP)  # Others may mask with -inf.
    if not all((p.isfinite() if is_ours else ~p.isnan()).all() for p in model.policy.parameters()):
        raise InputError("the model's weights are not all finite")
    settings = {key: getattr(model, key) for key in PpoSettings.model_fields}
    description = Description(
        environment=ruleset.game.id,
        options=ruleset.option_values(),
        policy=policy_settings,
        observation_size=_observation_size(model.policy),
        player_counts=[ruleset.num_players],
        optimizer=optimizer_name(model.policy),
        ppo={key: value(1.0) if callable(value) else value for key, value in settings.items()},
        steps=model.num_timesteps,
        seed=model.seed or 0,
    )
    write_checkpoint(path, description, {WEIGHTS: weights})
    return path


def _observation_size(policy: Any) -> int:
    is_module = isinstance(policy, ModulePolicy)
    return int(policy.game.observation_size if is_module else policy.observation_space.shape[0])


def _settings_of(model: MaskablePPO) -> PolicySettings:
    policy = model.policy
    own_class = policy.module_class if isinstance(policy, ModulePolicy) else type(policy)
    if (kind := kind_of(own_class)) is None:
        raise InputError(
            f"a checkpoint holds no code, so it cannot name {own_class.__name__} until you "
            "call town_training.register_policy for it"
        )
    if type(policy) is MovePolicy:
        return policy.policy_settings
    given = model.policy_kwargs.items()
    settings = {key: value for key, value in given if key != "ruleset" and value is not Soap}
    if isinstance(policy, ModulePolicy):
        settings = policy.module_kwargs | {k: settings[k] for k in settings if "optimizer" in k}
    if kind != MLP:
        return PolicySettings(kind=kind, kwargs=policy_kwargs.with_names(settings))
    activation, layers = policy.activation_fn.__name__, policy.net_arch
    if (
        activation not in ("Tanh", "ReLU")
        or type(policy.features_extractor) is not FlattenExtractor
    ):
        raise InputError(
            "an mlp has Tanh or ReLU and no features extractor: for this network, make a subclass "
            "that builds it, and call town_training.register_policy"
        )
    actor, critic = (layers["pi"], layers["vf"]) if isinstance(layers, dict) else (layers, layers)
    kwargs: dict[str, Any] = {} if activation == "Tanh" else {"activation_fn": activation}
    with contextlib.suppress(ValueError):  # An optimizer of the user's own is only named.
        kwargs |= policy_kwargs.with_names({k: settings[k] for k in settings if "optimizer" in k})
    if actor != critic or not actor:
        kwargs["net_arch"] = {"pi": actor, "vf": critic}
    return PolicySettings(kind=MLP, net_arch=actor or [1], kwargs=kwargs)


def _ruleset_of(model: MaskablePPO) -> Ruleset:
    if ruleset := ruleset_if_ours(model.env) or getattr(model.policy, "ruleset", None):
        return ruleset
    shape = *model.observation_space.shape, getattr(model.action_space, "n", None)  # type: ignore[misc]
    if model.env is None and (ruleset := ruleset_shaped(shape)):
        return ruleset
    raise InputError("the model has none of our environments to tell its game by: call set_env")

"""Saving a network as a checkpoint, for users who train in a loop of their own."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from torch import nn

from town_envs.api.inspecting import ruleset_if_ours, ruleset_in
from town_envs.checks import InputError, shown, whole_number
from town_envs.core.game import Ruleset
from town_envs.network.checkpoints import WEIGHTS, Description, TrainedOn, write_checkpoint
from town_envs.network.policy_settings import MLP, PolicySettings
from town_envs.network.trained import ruleset_with_shape
from town_envs.system.signatures import signature_of
from town_training.policies import policy_kwargs
from town_training.policies.checking import check_reloads, has_finite_weights
from town_training.policies.kinds import PolicySpec, kind_of, optimizer_name
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy
from town_training.policies.outputs import Policy
from town_training.policies.soap import Soap
from town_training.policies.state_dicts import weights_of
from town_training.sb3.models import (
    hyperparameters,
    observation_size_of,
    require_plain_observations,
)


def save_checkpoint(
    model: MaskablePPO | nn.Module,
    folder: str | os.PathLike[str],
    *,
    game: Any = None,
    steps: int = 0,
    kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Path:
    """Save a network that you trained in your own loop as a checkpoint.

    The checkpoint's folder can then be used as an agent, as the network of a search, or as a
    config's `start_from`. Before anything is written, the weights are loaded into a new copy of the
    network, and the copy must give the same outputs as the original.

    A `MaskablePPO` already knows its game and its number of steps. Give `game`, `steps`, `kwargs`
    and the game options only when `model` is a `torch.nn.Module`.

    Args:
        model: The network to save. This may be an instance of a `torch.nn.Module` class that was
            registered with `register_policy`. It may also be a `MaskablePPO` for one of the Town
            Envs games. The policy of a `MaskablePPO` must be the `moves` policy, a standard
            `MlpPolicy` with Tanh or ReLU, or a registered policy.
        folder: The folder to write. The folder must be new or empty.
        game: The game that the module plays, as the game's name, an environment or a batch.
        steps: The number of decisions that the module was trained on, to record in the checkpoint.
        kwargs: The arguments that the module's constructor was given after `game`. By default, each
            argument is read from the module's attribute of the same name, if the module has such an
            attribute.
        **options: The game options that the module was trained with, such as `num_players=3`.

    Returns:
        The path of the checkpoint's folder.

    Raises:
        ValueError: If the network's class is not registered, if the weights contain NaN, or if the
            reloaded copy gives different outputs.
        FileExistsError: If the folder is not empty.

    Example:
        >>> import town_training
        >>> model = town_training.new_model({"game": "town66_solo"})
        >>> folder = town_training.save_checkpoint(model, "untrained")
        >>> sorted(path.name for path in folder.iterdir())
        ['checkpoint.json', 'weights.safetensors']
    """
    facts: dict[str, Any]
    if isinstance(model, MaskablePPO):
        if game is not None or steps or kwargs or options:
            raise InputError("a MaskablePPO knows its game, options and steps: leave them out")
        policy, settings, ruleset = model.policy, _settings_of(model), _ruleset_of(model)
        if model.env is not None:
            require_plain_observations(model.env, ruleset)
        facts = {
            "optimizer": optimizer_name(policy.optimizer),
            "algorithm_settings": hyperparameters(model, 1.0),
            "steps": model.num_timesteps,
            "seed": model.seed or 0,
        }
    elif isinstance(model, nn.Module) and not isinstance(model, Policy):
        if game is None:
            raise InputError("a plain module does not know its game: pass game= and any options")
        module, ruleset = getattr(model, "_orig_mod", model), ruleset_in(game, **options)
        given = policy_kwargs.with_names(_kwargs_of(module) if kwargs is None else kwargs)
        settings = PolicySettings(kind=_registered_kind(type(module)), kwargs=given)
        policy, steps = ModulePolicy.around(module, ruleset), whole_number("steps", steps, 0)
        facts = {"algorithm": "own", "algorithm_settings": {}, "steps": steps, "seed": 0}
    else:
        raise InputError(f"save_checkpoint takes a MaskablePPO or a module, not {shown(model)}")
    spec = PolicySpec(settings, TrainedOn(ruleset, observation_size_of(policy)))
    if not has_finite_weights(policy, spec):
        raise InputError("the model's weights are not all finite")
    check_reloads(policy, spec)
    description = Description(
        environment=ruleset.game.id,
        options=ruleset.option_values(),
        policy=settings,
        observation_size=spec.trained_on.observation_size,
        player_counts=[ruleset.num_players],
        **facts,
    )
    path = Path(os.path.expanduser(folder))
    write_checkpoint(path, description, {WEIGHTS: weights_of(policy)})
    return path


def _registered_kind(own_class: type) -> str:
    if (kind := kind_of(own_class)) is None:
        raise InputError(
            f"a checkpoint holds no code, so it cannot name {own_class.__name__} until you "
            "call town_training.register_policy for it"
        )
    return kind


def _kwargs_of(module: nn.Module) -> dict[str, Any]:
    """Read the module's constructor arguments from its attributes of the same names.

    torch keeps layers and parameters outside `vars(module)`, so they are not mistaken for
    arguments.
    """
    _game, *names = signature_of(type(module)).parameters
    return {name: vars(module)[name] for name in names if name in vars(module)}


def _settings_of(model: MaskablePPO) -> PolicySettings:
    policy = model.policy
    own_class = policy.module_class if isinstance(policy, ModulePolicy) else type(policy)
    kind = _registered_kind(own_class)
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
            "an mlp has Tanh or ReLU and no features extractor. To save any other network, make "
            "a subclass that builds it, and call town_training.register_policy"
        )
    actor, critic = (layers["pi"], layers["vf"]) if isinstance(layers, dict) else (layers, layers)
    kwargs: dict[str, Any] = {} if activation == "Tanh" else {"activation_fn": activation}
    # A user's optimizer class cannot be stored. Only its name is saved.
    with contextlib.suppress(ValueError):
        kwargs |= policy_kwargs.with_names({k: settings[k] for k in settings if "optimizer" in k})
    if actor != critic or not actor:
        kwargs["net_arch"] = {"pi": actor, "vf": critic}
    return PolicySettings(kind=MLP, net_arch=actor or [1], kwargs=kwargs)


def _ruleset_of(model: MaskablePPO) -> Ruleset:
    if ruleset := ruleset_if_ours(model.env) or getattr(model.policy, "ruleset", None):
        return ruleset
    shape = *model.observation_space.shape, getattr(model.action_space, "n", None)  # type: ignore[misc]
    if model.env is None and (ruleset := ruleset_with_shape(shape)):
        return ruleset
    raise InputError(
        "cannot tell which game the model plays: call set_env with a Town Envs environment"
    )

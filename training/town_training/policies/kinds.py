"""The built-in and registered kinds of policy, and how to build a policy or an agent of each."""

import functools
import re
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.utils import ConstantSchedule
from torch import nn

from town_envs.agents import BatchedAgent
from town_envs.agents.evaluators import CompiledEvaluator
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.plugins import OWN_KINDS
from town_envs.api.spaces import Discrete, vector_space
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.network.checkpoints import Checkpoint, TrainedOn, unregistered
from town_envs.network.features import features_of
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import BUILT_IN, EQUIVARIANT, MLP, MOVES, PolicySettings
from town_envs.network.trained import TrainedNetwork
from town_envs.system.global_rng import seeded_globals
from town_envs.system.signatures import signature_of
from town_training.policies import policy_kwargs
from town_training.policies.equivariant import Equivariant
from town_training.policies.module_policy import ModulePolicy
from town_training.policies.move_policy import MovePolicy, plain_ruleset
from town_training.policies.outputs import unnarrowed
from town_training.policies.soap import Soap
from town_training.policies.state_dicts import load_weights
from town_training.policies.torch_agents import torch_agent, weights_checksum

Policy = MaskableActorCriticPolicy
PolicyClass = type[nn.Module]  # a `Policy`, or a plain module

_classes: dict[str, PolicyClass] = {MOVES: MovePolicy, MLP: Policy, EQUIVARIANT: Equivariant}


def register_policy(name: str, policy: PolicyClass) -> None:
    """Register a network class, so that a config can choose it with `policy.kind: NAME`.

    Configs and checkpoints store only the name and `policy.kwargs`, and never your code. Every
    program that uses the network must therefore register the class first. On the command line, add
    `--import MODULE`, where `MODULE` is the module that calls this function.

    The constructor of a `torch.nn.Module` is called as `cls(game, **kwargs)`, where `game` is a
    `GameInfo` and `kwargs` is the config's `policy.kwargs`. The method
    `forward(observations, action_masks)` takes a float32 tensor `[n, observation_size]` and a bool
    tensor `[n, num_actions]`. It returns logits `[n, num_actions]` and the values `[n]` of the
    player to move. You do not need to mask the logits.

    The module may also have any of these methods:

    - `initial_hidden(n)` makes the network recurrent. The method returns the first hidden state, as
      a tensor with `n` rows or a tuple of such tensors. `forward` then takes the hidden state as
      its third argument, and returns the next hidden state as its third result. Each seat of each
      game has its own hidden state.
    - `critic(states)` is a centralised critic. The method takes full states `[n, state_size]`,
      which include the hidden tiles, and returns values `[n]`. PPO uses these values to estimate
      advantages. The critic is never used to choose a move.
    - `extra_loss(batch)` takes a `LossBatch`, and returns a dict of scalar tensors. PPO adds each
      tensor to its loss, and logs the tensor with the key `NAME` as `train/NAME`.

    Each value in `policy.kwargs` is converted to the type that the constructor declares for that
    argument, by an annotation or a default value. The name of a class in `torch.nn` or
    `torch.optim`, such as `torch.nn.GELU`, is converted to that class.

    Args:
        name: The policy's name in configs and checkpoints. The name may contain letters, digits,
            `_`, `.` and `-`.
        policy: A subclass of `torch.nn.Module` as described above, or a subclass of sb3-contrib's
            `MaskableActorCriticPolicy`.

    Raises:
        ValueError: If the name is invalid or belongs to a built-in policy, or if `policy` is not
            such a class.

    Example:
        >>> import torch, town_training
        >>> class OneLayer(torch.nn.Module):
        ...     def __init__(self, game):
        ...         super().__init__()
        ...         self.layer = torch.nn.Linear(game.observation_size, game.num_actions + 1)
        ...
        ...     def forward(self, observations, action_masks):
        ...         outputs = self.layer(observations)
        ...         return outputs[:, 1:], outputs[:, 0]
        >>> town_training.register_policy("one_layer", OneLayer)
        >>> model = town_training.new_model({"game": "town66", "policy": {"kind": "one_layer"}})
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"a policy's name must be letters, digits, _, . and -, not {shown(name)}")
    if name in BUILT_IN:
        raise InputError(f"the policy {name} is built in: choose another name")
    _classes[name], OWN_KINDS[name] = checked_class(policy), checkpoint_agent


def checked_class(policy: Any) -> PolicyClass:
    is_module = isinstance(policy, type) and issubclass(policy, nn.Module)
    if not is_module or (issubclass(policy, BaseModel) and not issubclass(policy, Policy)):
        raise InputError(
            f"policy must subclass torch.nn.Module or {Policy.__name__}, not {shown(policy)}"
        )
    checked: PolicyClass = policy
    return checked


def kind_of(policy: PolicyClass) -> str | None:
    policy = unnarrowed(policy)
    return next((kind for kind, known in _classes.items() if known is policy), None)


def optimizer_name(optimizer: object) -> str | None:
    if not isinstance(optimizer, torch.optim.Optimizer):
        return None
    return {torch.optim.Adam: "adam", Soap: "soap"}.get(type(optimizer), type(optimizer).__name__)


def with_checked_kwargs(
    settings: PolicySettings, own_class: PolicyClass | None = None
) -> PolicySettings:
    """Convert each value of `policy.kwargs` to the type that the policy's constructor declares."""
    chosen = own_class or _classes[settings.kind]
    return settings.model_copy(
        update={"kwargs": policy_kwargs.as_declared(settings.kwargs, chosen)}
    )


@functools.cache
def _narrowed(policy: type[Policy], size: int) -> type[Policy]:
    """Make a subclass of the policy that reads only the first `size` values of an observation."""

    def init(self: Policy, space: spaces.Box, *arguments: Any, **settings: Any) -> None:
        start = spaces.Box(space.low[:size], space.high[:size], dtype=space.low.dtype.type)
        policy.__init__(self, start, *arguments, **settings)

    def on_trimmed(method: Any) -> Any:
        return lambda self, obs, *rest, **more: method(self, obs[..., :size], *rest, **more)

    names = "forward", "evaluate_actions", "get_distribution", "predict_values", "obs_to_tensor"
    methods = {name: on_trimmed(getattr(policy, name)) for name in names}
    return type(policy.__name__, (policy,), methods | {"__init__": init, "narrows": policy})


class PolicySpec(NamedTuple):
    """The information that is needed to build a policy, or to make an agent from its weights."""

    policy_settings: PolicySettings
    trained_on: TrainedOn
    own_class: PolicyClass | None = None
    optimizer: str | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, own_class: PolicyClass | None = None) -> "PolicySpec":
        description = checkpoint.description
        policy_settings = description.policy
        if own_class is None and (policy_settings is None or policy_settings.kind not in _classes):
            raise checkpoint.missing_class_error()
        policy_settings = policy_settings or PolicySettings(kind=str(description.policy_class))
        return cls(policy_settings, checkpoint.trained_on, own_class, description.optimizer)

    @property
    def ruleset(self) -> Ruleset:
        return self.trained_on.ruleset

    @property
    def is_compiled(self) -> bool:
        return self.policy_settings.kind in (MOVES, MLP) and self.own_class is None

    def under(self, ruleset: Ruleset) -> "PolicySpec":
        """Return the spec of the same network for playing under another ruleset."""
        size = (
            ruleset.layout.size
            if self.policy_settings.kind == MOVES
            else self.trained_on.observation_size
        )
        return self._replace(trained_on=TrainedOn(ruleset, size))

    def arguments(self) -> tuple[type[Policy], dict[str, Any]]:
        """Return the `policy` and `policy_kwargs` arguments for a `MaskablePPO`."""
        policy_settings = self.policy_settings
        if self.own_class is None and policy_settings.kind not in _classes:
            raise InputError(unregistered(policy_settings.kind))
        chosen = checked_class(self.own_class or _classes[policy_settings.kind])
        if policy_settings.kind == MOVES:
            settings = policy_settings.model_dump(include={"net_arch", "features", "rival_values"})
        elif policy_settings.kind == MLP:
            settings = policy_kwargs.for_mlp(policy_settings.net_arch, policy_settings.kwargs)
        else:
            settings = policy_kwargs.with_classes(policy_settings.kwargs)
            settings = policy_kwargs.with_enums(settings, chosen)
        if self.optimizer == "soap" and settings.setdefault("optimizer_class", Soap) is not Soap:
            raise InputError("give optimizer: soap or policy.kwargs.optimizer_class, not both")
        if not issubclass(chosen, Policy):
            own = {
                key: settings.pop(key) for key in policy_kwargs.OPTIMIZER_KEYS if key in settings
            }
            ruleset = self.as_trained()
            own |= {"module": chosen, "ruleset": plain_ruleset(ruleset)}
            if self.trained_on.observation_size < ruleset.layout.size:
                own["ruleset"]["observation_size"] = self.trained_on.observation_size
            return ModulePolicy, own | {"module_kwargs": settings}
        if issubclass(chosen, MovePolicy):
            features_of(self.ruleset.game, policy_settings.features)
            settings["ruleset"] = plain_ruleset(self.ruleset)
        elif self.trained_on.observation_size < self.ruleset.layout.size:
            chosen = _narrowed(chosen, self.trained_on.observation_size)
        return chosen, settings

    def as_trained(self) -> Ruleset:
        """Return the ruleset, with `history` shortened to the length that the network reads."""
        ruleset = self.ruleset
        while ruleset.layout.size > max(self.trained_on.observation_size, ruleset.position_size):
            ruleset = ruleset.changed(history=ruleset.options.history - 1)
        return ruleset

    def new_policy(self, learning_rate: float = 0.0) -> Policy:
        """Build the policy, with initial weights drawn from torch's global generator."""
        chosen, settings = self.arguments()
        spaces = vector_space(self.ruleset.layout), Discrete(self.ruleset.action_count)
        try:
            policy = chosen(*spaces, ConstantSchedule(learning_rate), **settings)
        except TypeError as error:
            self._explain(error)
            raise
        make_lazy_layers(policy)
        return policy

    def policy(self, weights: Arrays | None = None) -> Policy:
        """Build the policy in evaluation mode, without changing the global random generators."""
        with seeded_globals(None):
            policy = self.new_policy()
        policy.set_training_mode(False)
        if weights is not None:
            load_weights(policy, weights)
        return policy

    def _explain(self, error: TypeError) -> None:
        chosen = self.own_class or _classes[self.policy_settings.kind]
        base = signature_of(Policy).parameters if issubclass(chosen, Policy) else ()
        own = {*signature_of(chosen).parameters, *base}
        given = [
            *self.policy_settings.kwargs,
            *self.policy_settings.kwargs.get("optimizer_kwargs", ()),
        ]
        if unknown := [key for key in given if key not in own and repr(key) in str(error)]:
            raise InputError(f"{chosen.__name__} takes no policy.kwargs.{unknown[0]}") from error
        if not base:
            try:
                signature_of(chosen).bind_partial(None)
            except TypeError:
                raise InputError(
                    f"{chosen.__name__}.__init__ must take game first, before its other arguments"
                ) from error
        elif self.optimizer == "soap":
            raise InputError(f"{chosen.__name__} cannot take optimizer: soap ({error})") from error

    def agent(self, name: str, weights: Arrays, *, sample: bool = False) -> BatchedAgent:
        if self.is_compiled:
            trained = TrainedNetwork.of(weights, self.policy_settings, self.trained_on)
            return NetworkAgent(CompiledEvaluator(name, trained), sample=sample)
        return torch_agent(
            name, self.policy(weights), self.trained_on, weights_checksum(weights), sample=sample
        )


def make_lazy_layers(policy: Policy) -> None:
    """Run the policy once if it has lazy layers, which have no weights until their first input."""
    if any(map(torch.nn.parameter.is_lazy, policy.parameters())):
        with torch.no_grad():
            seen = torch.zeros((2, *policy.observation_space.shape), device=policy.device)  # type: ignore[misc]
            if isinstance(policy, ModulePolicy):
                game = policy.game
                hidden_features = seen.new_zeros(2, game.state_size - game.observation_size)
                masks = seen.new_ones(2, game.num_actions).bool()
                policy.try_every_method(seen, hidden_features, masks)
            else:
                policy(seen)


def load_policy(checkpoint: Checkpoint, own_class: PolicyClass | None = None) -> Policy:
    spec, weights = PolicySpec.of(checkpoint, own_class), checkpoint.weights()
    policy = spec.policy()
    load_stored_weights(policy, weights, checkpoint)
    return policy


def load_stored_weights(policy: Policy, weights: Arrays, checkpoint: Checkpoint) -> None:
    try:
        load_weights(policy, weights)
    except RuntimeError as error:
        raise checkpoint.misfit(str(error).splitlines()[-1].strip()[:300]) from None


def checkpoint_agent(
    name: str,
    checkpoint: Checkpoint,
    own_class: PolicyClass | None = None,
    *,
    sample: bool,
    seed: int | None,
) -> BatchedAgent:
    policy, checksum = load_policy(checkpoint, own_class), checkpoint.checksum()
    return torch_agent(name, policy, checkpoint.trained_on, checksum, sample=sample, seed=seed)

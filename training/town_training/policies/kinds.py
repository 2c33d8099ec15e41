"""The kinds of policy, ours and those that users register, and how each one plays."""

import contextlib
import functools
import inspect
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

from town_envs.agents import BatchedAgent
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.registry import OWN_KINDS
from town_envs.api.spaces import Discrete, vector_space
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.network.checkpoints import Checkpoint, TrainedOn, sha256, unregistered
from town_envs.network.features import features_of
from town_envs.network.layers import Arrays
from town_envs.network.policy_settings import MLP, MOVES, PolicySettings
from town_envs.network.trained import Trained, check_can_play
from town_envs.system.global_rng import seeded_globals
from town_training.policies import policy_kwargs
from town_training.policies.move_policy import MovePolicy, plain_ruleset, sampled
from town_training.policies.soap import Soap
from town_training.policies.state_dicts import as_arrays, as_state, optimizer_arrays

Policy = MaskableActorCriticPolicy

# Larger batches fall out of the processor's cache.
_GAMES_AT_ONCE = 256

_classes: dict[str, type[Policy]] = {MOVES: MovePolicy, MLP: Policy}


def register_policy(name: str, policy: type[Policy]) -> None:
    """Let configs and checkpoints name a subclass of `MaskableActorCriticPolicy` as a `kind`."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"a policy's name must be letters, digits, _, . and -, not {shown(name)}")
    if name in (MOVES, MLP):
        raise InputError(f"the policy {name} is built in: choose another name")
    _classes[name], OWN_KINDS[name] = checked_class(policy), checkpoint_agent


def checked_class(policy: object) -> type[Policy]:
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        raise InputError(f"policy must be a subclass of {Policy.__name__}, not {shown(policy)}")
    return policy


def kind_of(policy: type[Policy]) -> str | None:
    policy = vars(policy).get("narrows", policy)
    return next((kind for kind, known in _classes.items() if known is policy), None)


def optimizer_name(policy: Policy) -> str:
    kind = type(policy.optimizer)
    return {torch.optim.Adam: "adam", Soap: "soap"}.get(kind, kind.__name__)


@functools.cache
def _narrowed(policy: type[Policy], size: int) -> type[Policy]:
    """The policy for an observation with more at its end than it was trained on."""

    def init(self: Policy, space: spaces.Box, *arguments: Any, **settings: Any) -> None:
        start = spaces.Box(space.low[:size], space.high[:size], dtype=space.low.dtype.type)
        policy.__init__(self, start, *arguments, **settings)

    def on_the_start(method: Any) -> Any:
        return lambda self, obs, *rest, **more: method(self, obs[..., :size], *rest, **more)

    names = "forward", "evaluate_actions", "get_distribution", "predict_values", "obs_to_tensor"
    methods = {name: on_the_start(getattr(policy, name)) for name in names}
    return type(policy.__name__, (policy,), methods | {"__init__": init, "narrows": policy})


class PolicySpec(NamedTuple):
    """All that it takes to make a policy, and to play its weights."""

    policy_settings: PolicySettings
    trained_on: TrainedOn
    own_class: type[Policy] | None = None
    optimizer: str | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> "PolicySpec":
        description = checkpoint.description
        policy_settings = description.policy
        if own_class is None and (policy_settings is None or policy_settings.kind not in _classes):
            raise checkpoint.needs_its_class()
        policy_settings = policy_settings or PolicySettings(kind=str(description.policy_class))
        return cls(policy_settings, checkpoint.trained_on, own_class, description.optimizer)

    @property
    def ruleset(self) -> Ruleset:
        return self.trained_on.ruleset

    @property
    def is_compiled(self) -> bool:
        return self.policy_settings.kind in (MOVES, MLP) and self.own_class is None

    def under(self, ruleset: Ruleset) -> "PolicySpec":
        """For other options, under which it can play."""
        size = (
            ruleset.layout.size
            if self.policy_settings.kind == MOVES
            else self.trained_on.observation_size
        )
        return self._replace(trained_on=TrainedOn(ruleset, size))

    def arguments(self) -> tuple[type[Policy], dict[str, Any]]:
        """The `policy` and `policy_kwargs` of a `MaskablePPO`."""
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
        if self.optimizer == "soap" and settings.setdefault("optimizer_class", Soap) is not Soap:
            raise InputError("give optimizer: soap or policy.kwargs.optimizer_class, not both")
        if issubclass(chosen, MovePolicy):
            features_of(self.ruleset.game, policy_settings.features)
            settings["ruleset"] = plain_ruleset(self.ruleset)
        elif self.trained_on.observation_size < self.ruleset.layout.size:
            chosen = _narrowed(chosen, self.trained_on.observation_size)
        return chosen, settings

    def policy(self, weights: Arrays | None = None) -> Policy:
        """Making it leaves torch's random stream as it was."""
        chosen, settings = self.arguments()
        spaces = vector_space(self.ruleset.layout), Discrete(self.ruleset.action_count)
        with seeded_globals(None):
            try:
                policy = chosen(*spaces, _no_learning, **settings)
            except TypeError as error:
                self._explain(error)
                raise
            make_lazy_layers(policy)
        policy.set_training_mode(False)
        if weights is not None:
            policy.load_state_dict(as_state(weights))
        return policy

    def _explain(self, error: TypeError) -> None:
        chosen = self.own_class or _classes[self.policy_settings.kind]
        own = {*inspect.signature(chosen).parameters, *inspect.signature(Policy).parameters}
        given = [
            *self.policy_settings.kwargs,
            *self.policy_settings.kwargs.get("optimizer_kwargs", ()),
        ]
        if unknown := [key for key in given if key not in own and repr(key) in str(error)]:
            raise InputError(f"{chosen.__name__} takes no policy.kwargs.{unknown[0]}") from error
        if self.optimizer == "soap":
            raise InputError(f"{chosen.__name__} cannot take optimizer: soap ({error})") from error

    def dry_run(self) -> None:
        """Take one step of learning and store the result, to refuse now what would fail later."""
        policy, states, rows = self.policy(), States(self.ruleset, 2), np.arange(2)
        if self.optimizer == "soap" and optimizer_name(policy) != "soap":
            raise InputError(f"{type(policy).__name__} has its own optimizer: leave out soap")
        states.deal(rows, rows.astype(np.uint64))
        observations, masks = map(torch.as_tensor, states.observe(rows))
        with seeded_globals(0):
            policy.set_training_mode(True)
            outputs = policy.evaluate_actions(observations, masks.argmax(1), masks.float())
            torch.stack([each.sum() for each in outputs if each is not None]).sum().backward()
            policy.optimizer.step()
        optimizer_arrays(policy.optimizer)
        self.policy(as_arrays(policy.state_dict()))

    def agent(self, name: str, weights: Arrays, *, sample: bool = False) -> BatchedAgent:
        if self.is_compiled:
            trained = Trained.of(weights, self.policy_settings, self.trained_on)
            return NetworkAgent(name, trained, sample=sample)
        checksum = sha256(b"".join(weights[key].tobytes() for key in sorted(weights)))
        return PolicyAgent(name, self.policy(weights), self.trained_on, checksum, sample=sample)


def make_lazy_layers(policy: Policy) -> None:
    """They have no weights to save until they have seen an input."""
    if any(map(torch.nn.parameter.is_lazy, policy.parameters())):
        with torch.no_grad():
            policy(torch.zeros((2, *policy.observation_space.shape), device=policy.device))  # type: ignore[misc]


def _no_learning(_: float) -> float:
    return 0.0


def load_policy(checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> Policy:
    spec, weights = PolicySpec.of(checkpoint, own_class), checkpoint.weights()
    policy = spec.policy()
    try:
        policy.load_state_dict(as_state(weights))
    except RuntimeError as error:
        raise checkpoint.misfit(str(error).splitlines()[-1].strip()[:300]) from None
    return policy


def checkpoint_agent(
    name: str,
    checkpoint: Checkpoint,
    own_class: type[Policy] | None = None,
    *,
    sample: bool,
    seed: int | None,
) -> BatchedAgent:
    policy, checksum = load_policy(checkpoint, own_class), checkpoint.checksum()
    return PolicyAgent(name, policy, checkpoint.trained_on, checksum, sample=sample, seed=seed)


@contextlib.contextmanager
def torch_threads(count: int, seed: int | None = None) -> Iterator[None]:
    """Lend torch's threads, and the global generators seeded with `seed`. Runs take turns."""
    with seeded_globals(None if seed is None else seed % 2**32):
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def opinion(policy: Policy, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
    """Any policy's log-probabilities `[n, actions]` and values `[n, heads]`, the mover's first."""
    seen = torch.as_tensor(observations, device=policy.device)
    if isinstance(policy, MovePolicy):
        return policy.assess(seen, masks)
    distribution: Any = policy.get_distribution(seen, masks)
    return distribution.distribution.logits, policy.predict_values(seen)


class PolicyAgent(BatchedAgent):
    """A user's own policy, which only torch can run."""

    def __init__(
        self,
        name: str,
        policy: Policy,
        trained_on: TrainedOn,
        checksum: str,
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.name, self.policy, self._trained_on = name, policy, trained_on
        self.checksum, self.sample = checksum, sample

    @property
    def trained_on(self) -> Ruleset:
        return self._trained_on.ruleset

    def check(self, ruleset: Ruleset) -> None:
        kind = MOVES if isinstance(self.policy, MovePolicy) else None
        check_can_play(self.name, kind, self._trained_on, ruleset)

    def settings(self, ruleset: Ruleset) -> dict[str, Any]:
        return {"sample": self.sample, "weights_sha256": self.checksum}

    def rate(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if isinstance(self.policy, MovePolicy):
            self.policy.ruleset = states.ruleset
        with torch.no_grad():
            parts = [
                opinion(self.policy, *states.observe(rows[first : first + _GAMES_AT_ONCE]))[0]
                for first in range(0, len(rows), _GAMES_AT_ONCE)
            ]
        ratings = torch.cat(parts).cpu().numpy()
        if np.isnan(ratings).any():
            raise InputError(f"{self.name} gives logits that are not numbers")
        return ratings

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if not self.sample:
            return super().choose(states, rows, keys)
        chances = torch.from_numpy(((keys >> np.uint64(40)) / 2**24).astype(np.float32))
        return sampled(torch.from_numpy(self.rate(states, rows, keys)), chances).numpy()

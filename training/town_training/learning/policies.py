"""The kinds of policy, ours and those that users register, and how each one plays."""

import contextlib
import inspect
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from torch import Tensor

from town_envs.agents import BatchedAgent
from town_envs.agents.networks import NetworkAgent
from town_envs.agents.registry import OWN_KINDS
from town_envs.api.spaces import Discrete, vector_space
from town_envs.core.checks import one_of, shown
from town_envs.core.game import Ruleset
from town_envs.core.global_chance import seeded_globals
from town_envs.core.states import States
from town_envs.network.checkpoints import MLP, MOVES, Checkpoint, Design, sha256, unregistered
from town_envs.network.features import features_of
from town_envs.network.layers import Arrays
from town_envs.network.trained import Trained, check_can_play
from town_training.learning.arrays import as_tensors
from town_training.learning.move_policy import MovePolicy, sampled

Policy = MaskableActorCriticPolicy

# Larger batches fall out of the processor's cache.
_GAMES_AT_ONCE = 256
_ACTIVATIONS = {"Tanh": torch.nn.Tanh, "ReLU": torch.nn.ReLU}

_classes: dict[str, type[Policy]] = {MOVES: MovePolicy, MLP: Policy}


def register_policy(name: str, policy: type[Policy]) -> None:
    """Let configs and checkpoints name a subclass of `MaskableActorCriticPolicy` as a `kind`."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(f"a policy's name must be letters, digits, _, . and -, not {shown(name)}")
    if name in (MOVES, MLP):
        raise ValueError(f"the policy {name} is built in: choose another name")
    _classes[name], OWN_KINDS[name] = checked_class(policy), checkpoint_agent


def checked_class(policy: object) -> type[Policy]:
    if not (isinstance(policy, type) and issubclass(policy, Policy)):
        raise ValueError(f"policy must be a subclass of {Policy.__name__}, not {shown(policy)}")
    return policy


def kind_of(policy: type[Policy]) -> str | None:
    return next((kind for kind, known in _classes.items() if known is policy), None)


class Recipe(NamedTuple):
    """All that it takes to make a policy, and to play its weights."""

    design: Design
    ruleset: Ruleset
    own_class: type[Policy] | None = None

    @classmethod
    def of(cls, checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> "Recipe":
        design = checkpoint.description.policy
        if own_class is None and (design is None or design.kind not in _classes):
            raise checkpoint.needs_its_class()
        design = design or Design(kind=str(checkpoint.description.policy_class))
        return cls(design, checkpoint.ruleset, own_class)

    @property
    def is_compiled(self) -> bool:
        return self.design.kind in (MOVES, MLP) and self.own_class is None

    def arguments(self) -> tuple[type[Policy], dict[str, Any]]:
        """The `policy` and `policy_kwargs` of a `MaskablePPO`."""
        design = self.design
        if self.own_class is None and design.kind not in _classes:
            raise ValueError(unregistered(design.kind))
        chosen, settings = (
            checked_class(self.own_class or _classes[design.kind]),
            dict(design.kwargs),
        )
        if design.kind == MOVES:
            settings |= design.model_dump(include={"net_arch", "features", "rival_values"})
        elif design.kind == MLP:
            for key in settings:
                one_of("each of an mlp's policy.kwargs", key, ("activation_fn", "net_arch"))
            activation = one_of(
                "activation_fn", settings.pop("activation_fn", "Tanh"), _ACTIVATIONS
            )
            settings = {
                "net_arch": design.net_arch,
                "activation_fn": _ACTIVATIONS[activation],
            } | settings
        if issubclass(chosen, MovePolicy):
            features_of(self.ruleset.game, design.features)
            settings["ruleset"] = self.ruleset
        return chosen, settings

    def policy(self, weights: Arrays | None = None) -> Policy:
        """Making it leaves torch's random stream as it was."""
        chosen, settings = self.arguments()
        spaces = vector_space(self.ruleset.layout), Discrete(self.ruleset.action_count)
        try:
            with seeded_globals(None):
                policy = chosen(*spaces, _no_learning, **settings)
        except TypeError as error:
            own = {*inspect.signature(chosen).parameters, *inspect.signature(Policy).parameters}
            if unknown := [key for key in settings if key not in own]:
                raise ValueError(
                    f"{chosen.__name__} takes no policy.kwargs.{unknown[0]}"
                ) from error
            raise
        policy.set_training_mode(False)
        if weights is not None:
            policy.load_state_dict(as_tensors(weights))
        return policy

    def agent(self, name: str, weights: Arrays, *, sample: bool = False) -> BatchedAgent:
        if self.is_compiled:
            return NetworkAgent(name, Trained.of(weights, self.design, self.ruleset), sample=sample)
        checksum = sha256(b"".join(weights[key].tobytes() for key in sorted(weights)))
        return PolicyAgent(name, self.policy(weights), self.ruleset, checksum, sample=sample)


def _no_learning(_: float) -> float:
    return 0.0


def load_policy(checkpoint: Checkpoint, own_class: type[Policy] | None = None) -> Policy:
    recipe, weights = Recipe.of(checkpoint, own_class), checkpoint.weights()
    policy = recipe.policy()
    try:
        policy.load_state_dict(as_tensors(weights))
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
    return PolicyAgent(name, policy, checkpoint.ruleset, checksum, sample=sample, seed=seed)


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
        trained_on: Ruleset,
        checksum: str,
        *,
        sample: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.name, self.policy, self.trained_on = name, policy, trained_on
        self.checksum, self.sample = checksum, sample

    def check(self, ruleset: Ruleset) -> None:
        kind = MOVES if isinstance(self.policy, MovePolicy) else None
        check_can_play(self.name, kind, self.trained_on, ruleset)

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
        return torch.cat(parts).cpu().numpy()

    def choose(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        if not self.sample:
            return super().choose(states, rows, keys)
        chances = torch.from_numpy(((keys >> np.uint64(40)) / 2**24).astype(np.float32))
        return sampled(torch.from_numpy(self.rate(states, rows, keys)), chances).numpy()

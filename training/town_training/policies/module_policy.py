"""Wrapping a user's `torch.nn.Module` as a Stable-Baselines3 policy."""

import functools
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import ConstantSchedule
from torch import Tensor, nn

from town_envs.api.spaces import Discrete, vector_space
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.core.layout import Layout
from town_envs.games import find_game
from town_training.policies.hidden_states import HiddenForm
from town_training.policies.move_policy import plain_ruleset
from town_training.policies.outputs import MASKED, LogitsPolicy, sampled


class GameInfo(NamedTuple):
    """The description of a game that a network's constructor gets as its argument `game`.

    An algorithm finds the same object in `run.game`.

    Attributes:
        id: The game's id with its version, such as `"town66-v0"`.
        options: All of the game's options, including the defaults.
        observation_layout: A mapping from the name of each field of the observation to that field.
            A field has the attributes `start`, `stop` and `shape`. Its method `of(observations)`
            extracts the field from a batch of observations.
        observation_size: The length of the observation vector.
        state_size: The length of the full state vector, which is the observation followed by the
            information that is hidden from the seat.
        num_actions: The number of actions, which is also the length of an action mask.
    """

    id: str
    options: dict[str, Any]
    observation_layout: Layout
    observation_size: int
    state_size: int
    num_actions: int

    @classmethod
    def of(cls, ruleset: Ruleset, size: int | None = None) -> "GameInfo":
        """Describe a game to a module that reads the first `size` values of each observation."""
        fields = [field for field in ruleset.layout.values() if field.start < (size or field.stop)]
        layout = Layout(*((field.name, field.shape, field.meaning) for field in fields))
        sizes = layout.size, layout.size + ruleset.game.observation.HIDDEN.size
        return cls(ruleset.game.id, ruleset.option_values(), layout, *sizes, ruleset.action_count)


class LossBatch(NamedTuple):
    """The minibatch that PPO passes to a module's `extra_loss` method.

    Each tensor has one row for each of the minibatch's `n` decisions. The tensors are copies, so
    the method may change them.

    Attributes:
        observations: float32 `[n, observation_size]`. What the player to move saw.
        states: float32 `[n, state_size]`. The observation, followed by the information that was
            hidden from the player to move.
        action_masks: bool `[n, num_actions]`. True for each action that was legal.
        actions: int64 `[n]`. The action that was played.
        logits: float32 `[n, num_actions]`. The network's current logits, through which gradients
            flow. Illegal actions have a very large negative logit.
        advantages: float32 `[n]`. The estimated advantage of each action. The advantages are
            normalised if `ppo.normalize_advantage` is true.
        returns: float32 `[n]`. The targets that the value function is trained to predict.
        progress: The finished fraction of the run, from 0 to 1.
    """

    observations: Tensor
    states: Tensor
    action_masks: Tensor
    actions: Tensor
    logits: Tensor
    advantages: Tensor
    returns: Tensor
    progress: float


class ModulePolicy(LogitsPolicy):
    """A Stable-Baselines3 policy that wraps a `torch.nn.Module` of your own.

    `new_model` and `load_model` create this policy when the network is a module that was given to
    `register_policy`, or is the `equivariant` network. You find the policy in `model.policy`, and
    do not normally construct it yourself. The policy masks the module's logits, and checks the
    shape of every tensor that the module returns.

    Args:
        observation_space: The environment's observation space.
        action_space: The environment's action space.
        lr_schedule: A function from the remaining fraction of training to the learning rate.
        module: The module's class, or an existing instance of the class.
        ruleset: The game that the module plays, as `{"game": game_id, "options": {...}}`. If the
            environment has a longer `history` than these options, the extra moves are removed from
            the observations that the module gets.
        module_kwargs: The arguments for the module's constructor, after `game`.
        **settings: Further arguments for `MaskableActorCriticPolicy`, such as `optimizer_class`.

    Attributes:
        net: The wrapped module.
        game: The `GameInfo` that the module's constructor was given.
    """

    __module__ = "town_training"  # Saved models refer to the class by this module.

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        module: type[nn.Module] | nn.Module,
        ruleset: dict[str, Any],
        module_kwargs: dict[str, Any],
        **settings: Any,
    ) -> None:
        self.module_class = module if isinstance(module, type) else type(module)
        self.module_kwargs = module_kwargs
        # Kept in a list until `_build` takes the instance.
        self._instances = [] if isinstance(module, type) else [module]
        self.ruleset = find_game(ruleset["game"]).ruleset(**ruleset["options"])
        self.game, self._plain_ruleset = (
            GameInfo.of(self.ruleset, ruleset.get("observation_size")),
            ruleset,
        )
        super().__init__(observation_space, action_space, lr_schedule, **settings)

    @classmethod
    def around(cls, module: nn.Module, ruleset: Ruleset) -> "ModulePolicy":
        """Wrap an existing module instance, without copying its weights."""
        spaces = vector_space(ruleset.layout), Discrete(ruleset.action_count)
        return cls(*spaces, ConstantSchedule(0.0), module, plain_ruleset(ruleset), {})

    def _build(self, lr_schedule: Schedule) -> None:
        self.net: Any = (
            self._instances.pop()
            if self._instances
            else self.module_class(self.game, **self.module_kwargs)
        )
        if not list(self.net.parameters()):
            raise InputError(f"{self.module_class.__name__} has no parameters to learn")
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"module": self.module_class, "module_kwargs": self.module_kwargs}
        return super()._get_constructor_parameters() | own | {"ruleset": self._plain_ruleset}

    @property
    def is_recurrent(self) -> bool:
        """Whether the module has a hidden state, which is so if it has `initial_hidden`."""
        return hasattr(self.net, "initial_hidden")

    @property
    def reads_states(self) -> bool:
        """Whether training must give the module full states, for `critic` or `extra_loss`."""
        return self.has_critic or hasattr(self.net, "extra_loss")

    @property
    def has_critic(self) -> bool:
        """Whether the module has a `critic` method, which computes values from full states.

        A layer that is called `critic` does not count, because `forward` may use such a layer.
        """
        critic = getattr(self.net, "critic", None)
        return callable(critic) and not isinstance(critic, nn.Module)

    @functools.cached_property
    def _hidden_form(self) -> HiddenForm:
        rows = 7  # An unusual number, so that an axis of layers is not mistaken for the rows.
        return HiddenForm.of(self.net.initial_hidden(rows), rows, self._named("initial_hidden"))

    def initial_hidden(self, count: int) -> Tensor | None:
        """Return `count` initial hidden states in one tensor, or None for a feed-forward net."""
        if not self.is_recurrent:
            return None
        form, method = self._hidden_form, self._named("initial_hidden")
        return form.pack(self.net.initial_hidden(count), count, method).to(self.device)

    def outputs(
        self, observations: Tensor, masks: Any, hidden: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Run the module, and return masked logits, values `[n]` and the next hidden states."""
        shape = observations.shape[0], self.game.num_actions
        memory = [] if hidden is None else [self._hidden_form.unpack(hidden)]
        masks = torch.ones(shape) if masks is None else masks
        legal = torch.as_tensor(masks, device=observations.device).reshape(shape).bool()
        # The module gets copies, since it may change its inputs in place.
        answer = self.net(self._trim_observations(observations).clone(), legal.clone(), *memory)
        if not isinstance(answer, tuple | list) or len(answer) != 2 + len(memory):
            wanted = "logits, values and the next hidden" if memory else "logits and values"
            raise InputError(f"{self._named('forward')} must return {wanted}, not {shown(answer)}")
        logits = self._checked("forward", "logits", answer[0], shape)
        if hidden is not None:
            hidden = self._hidden_form.pack(answer[2], shape[0], self._named("forward"))
        values = self._checked("forward", "values", answer[1], shape[:1])
        return logits.float().where(legal, MASKED).clamp_min(MASKED), values.float(), hidden

    def logits_and_values(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Return the masked logits and the values `[n, 1]` of a module that is not recurrent."""
        if self.is_recurrent:
            raise InputError(
                f"{self.module_class.__name__} has a memory, which Stable-Baselines3's own loop "
                "would lose: train it with town_training.train, and pass the argument state to "
                "predict"
            )
        logits, values, _ = self.outputs(observations, masks)
        return logits, values[:, None]

    def states_of(self, observations: Tensor, hidden_features: Tensor) -> Tensor:
        """Join observations and hidden features into full states `[n, state_size]`."""
        return torch.cat([self._trim_observations(observations), hidden_features], 1)

    def critic_values(self, states: Tensor) -> Tensor:
        """Return the values `[n]` that the module's `critic` method gives for full states."""
        return self._checked("critic", "values", self.net.critic(states), (len(states),)).float()

    def extra_losses(self, batch: LossBatch) -> dict[str, Tensor]:
        """Return the named losses from the module's `extra_loss` method, if it has that method."""
        if not hasattr(self.net, "extra_loss"):
            return {}
        *tensors, progress = batch._replace(
            observations=self._trim_observations(batch.observations)
        )
        copies = (torch.as_tensor(each).clone() for each in tensors)
        losses = self.net.extra_loss(LossBatch._make([*copies, progress]))
        if not isinstance(losses, dict) or not all(isinstance(name, str) for name in losses):
            raise InputError(f"{self._named('extra_loss')} must return a dict of named scalars")
        return {
            name: self._checked("extra_loss", name, torch.as_tensor(loss), ())
            for name, loss in losses.items()
        }

    def try_every_method(
        self, observations: Tensor, hidden_features: Tensor, masks: Tensor
    ) -> list[Tensor]:
        """Call each of the module's methods on these positions, and return all the outputs."""
        logits, values, _ = self.outputs(observations, masks, self.initial_hidden(len(masks)))
        states, zeros = self.states_of(observations, hidden_features), values.new_zeros(len(masks))
        moves = observations, states, masks, masks.int().argmax(1), logits
        losses = self.extra_losses(LossBatch(*moves, zeros, zeros, 0.0))
        from_critic = [self.critic_values(states)] if self.has_critic else []
        return [logits[masks], values, *from_critic, *losses.values()]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> Any:
        """Choose an action for one observation, or for each observation of a batch.

        Args:
            observation: An array `[observation_size]` or `[n, observation_size]`.
            state: For a recurrent module, the hidden state that the previous call returned. Pass
                None in the first call.
            episode_start: For a recurrent module, a bool array `[n]`. Each row that is true starts
                again from the initial hidden state.
            deterministic: Whether to play the most likely legal action. If False, the action is
                sampled.
            action_masks: A bool array `[num_actions]` or `[n, num_actions]`, which is true for the
                legal actions.

        Returns:
            A tuple `(actions, state)`. `actions` is one integer, or an integer array `[n]`. For a
            recurrent module, pass `state` to the next call.
        """
        if not self.is_recurrent:
            return super().predict(observation, state, episode_start, deterministic, action_masks)
        self.set_training_mode(False)
        seen: Any
        seen, is_batch = self.obs_to_tensor(observation)
        with torch.no_grad():
            hidden: Any = self.initial_hidden(len(seen))
            if state is not None:
                starts = np.zeros(len(seen)) if episode_start is None else episode_start
                goes_on = torch.as_tensor(np.reshape(starts, -1) == 0)
                hidden = hidden.clone()
                hidden[goes_on] = torch.as_tensor(state[0]).to(hidden)[goes_on]
            logits, _, hidden = self.outputs(seen, action_masks, hidden)
            actions = (logits.argmax(1) if deterministic else sampled(logits)).cpu().numpy()
        return actions if is_batch else actions[0], (hidden.cpu().numpy(),)

    def _trim_observations(self, observations: Tensor) -> Tensor:
        own = observations[:, : self.game.observation_size]
        return own / 255 if own.dtype == torch.uint8 else own.float()

    def _named(self, method: str) -> str:
        return f"{self.module_class.__name__}.{method}"

    def _checked(self, method: str, what: str, value: Any, shape: tuple[int, ...]) -> Tensor:
        if isinstance(value, Tensor) and len(shape) < 2 and value.shape == (*shape, 1):
            return value[..., 0]
        if not isinstance(value, Tensor) or value.shape != shape:
            found = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
            raise InputError(
                f"{self._named(method)} must return {what} of shape {list(shape)}, not {found}"
            )
        return value

"""The JAX environment. Its methods are pure functions that check their arguments when traced."""

import dataclasses
import functools
import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from town_envs.api.single.rendering import Renderer
from town_envs.checks import InputError, flag, shown, whole_number
from town_envs.core.game import Game, Position, Ruleset
from town_envs.core.rng import roll
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.jax import kernels
from town_envs.jax.agents import choose_action
from town_envs.jax.arguments import as_int32, key_words, require_cpu
from town_envs.jax.calling import call_kernel
from town_envs.jax.state import State
from town_envs.jit.fingerprint import Fingerprint

# The number of games that a thread takes at a time. It must be enough work to justify waking the
# thread.
_QUICK_CHUNK, _RESAMPLE_CHUNK = 256, 32


def make(game: str | Game, *, auto_reset: bool = False, **options: Any) -> "Env":
    """Make a JAX environment.

    Args:
        game: The game's name, such as `"town66"`, or the name of a game that you have registered.
        auto_reset: Whether a step that ends a game also deals the next game. In the state that such
            a step returns, `rewards` and `terminated` describe the game that ended, and all the
            other attributes describe the new game. `pgx.experimental.auto_reset` has the same
            effect, but is much slower.
        **options: The game's options, and `variants`.

    Returns:
        The environment.

    Raises:
        ValueError: If the game or an option is unknown, or if an option has a wrong value.

    Example:
        >>> import jax
        >>> import town_envs.jax
        >>> env = town_envs.jax.make("town66", num_players=3)
        >>> deal_key, step_key = jax.random.split(jax.random.key(0))
        >>> state = env.init(deal_key)
        >>> state = env.step(state, state.legal_action_mask.argmax(), step_key)
        >>> state.rewards.shape
        (3,)
    """
    return Env(find_game(game).ruleset(**options), flag("auto_reset", auto_reset))


class Env:
    """The JAX environment of a game. Make one with `make`.

    Each method is a pure function of one game, and works inside `jax.jit`, `jax.vmap`,
    `jax.lax.scan`, `jax.pmap` and `shard_map`, unless its description says otherwise. All
    randomness comes from the keys that you pass, which may be made by `jax.random.key` or by
    `jax.random.PRNGKey`.

    Each method raises `ValueError` if an argument has the wrong shape or dtype, if the state
    belongs to another game or to other options, or if JAX's default device is not a CPU.

    Args:
        ruleset: The game and its options.
        auto_reset: Whether a step that ends a game also deals the next game.

    Attributes:
        id: The game's name.
        version: The game's version, such as `"v0"`.
        num_players: The number of seats.
        num_actions: The length of `State.legal_action_mask`.
        observation_shape: The shape of `State.observation`.
    """

    def __init__(self, ruleset: Ruleset, auto_reset: bool) -> None:
        self.id, self.version = ruleset.game.name, f"v{ruleset.game.version}"
        self.num_players, self.num_actions = ruleset.num_players, ruleset.action_count
        self.observation_shape = (ruleset.layout.size,)
        self._ruleset, self._game, self._auto_reset = ruleset, ruleset.game, auto_reset
        self._options = json.dumps(ruleset.option_values(), default=repr)
        self._format = kernels.RowFormat.of(ruleset)

    def __repr__(self) -> str:
        return f"<JAX environment {self._game.id} {self._options}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Env, (self._ruleset, self._auto_reset)

    # Environments that compare equal share the code that `jax.jit` has compiled.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Env) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[Game, str, bool]:
        return self._game, self._options, self._auto_reset

    def init(self, key: ArrayLike) -> State:
        """Deal a new game. Seat 0 moves first.

        Args:
            key: The key that determines the deal.

        Returns:
            The first state.
        """
        require_cpu()
        state: State = self._init(key_words(key))
        return state

    def step(self, state: State, action: ArrayLike, key: ArrayLike | None = None) -> State:
        """Make a move for the seat `state.current_player`.

        An illegal action ends the game, and so does an integer outside the action space. The seat
        that made the illegal move then gets a reward of -1 (0 in a solo game), and the other seats
        get 0. Without `auto_reset`, a state that is terminated or truncated makes no move, and all
        its rewards are 0.

        Args:
            state: The state before the move.
            action: An integer of shape `[]`.
            key: The key that determines what the move draws. With `auto_reset`, the key also
                determines the next deal. You may leave the key out if `auto_reset` is off and the
                game draws nothing after the deal, as in TOWN66 solo and Town Builders.

        Returns:
            The state after the move.

        Raises:
            ValueError: If `key` is left out although the step needs it.
        """
        self._check(state)
        if key is None and (self._auto_reset or _has_chance_in_play(self._game)):
            reason = (
                "auto_reset deals new games" if self._auto_reset else "its moves draw at random"
            )
            raise InputError(f"step needs a key in {self.id}, because {reason}")
        words = np.zeros(2, np.uint32) if key is None else key_words(key)
        after: State = self._advance(state, as_int32("action", action), words, self._auto_reset)
        return after

    def observe(self, state: State, player_id: ArrayLike | None = None) -> jax.Array:
        """Return the observation of one seat.

        Args:
            state: The game.
            player_id: The seat, an integer of shape `[]`. By default it is `state.current_player`.

        Returns:
            float32 of shape `observation_shape`.

        Raises:
            ValueError: If there is no such seat. A traced `player_id` is checked only when the
                program runs, and JAX then raises its own error.
        """
        self._check(state)
        observation: jax.Array = self._observe(state._row, self._seat(state, player_id))
        return observation

    def full_state(self, state: State, player_id: ArrayLike | None = None) -> jax.Array:
        """Return a seat's observation followed by all the hidden information.

        Use this vector as the input of a centralised critic. The other interfaces return the same
        vector from their `state` method.

        Args:
            state: The game.
            player_id: The seat, an integer of shape `[]`. By default it is `state.current_player`.

        Returns:
            float32 `[state size]`.
        """
        observation = self.observe(state, player_id)
        if not self._game.observation.HIDDEN.size:
            return observation
        return jnp.append(observation, self._reveal(state._row, self._seat(state, player_id)))

    def resample(self, state: State, key: ArrayLike) -> State:
        """Return a determinization for the current player.

        Everything that the current player has not seen is dealt again at random.

        Args:
            state: The game.
            key: The key that determines the new hidden tiles.

        Returns:
            A state that looks the same as `state` to the current player. A finished game is
            returned unchanged.
        """
        self._check(state)
        return state.replace(_row=self._resample(state._row, key_words(key)))

    def act(self, player: str, state: State, key: ArrayLike) -> jax.Array:
        """Return the action that a built-in agent chooses for the current player.

        Args:
            player: The agent's name: `"random"`, `"greedy"`, `"ppo"` or `"expert:0"`. The name may
                include a version, as in `"ppo-v0"`. Agents that search are not available. The name
                is fixed when JAX traces the function.
            state: The game.
            key: The key with which `random` chooses its move and `greedy` breaks ties. A network
                ignores the key, and plays its most likely move.

        Returns:
            int32 `[]`. A legal action, or 0 in a finished game.

        Raises:
            ValueError: If the agent is unknown, uses search, or cannot play this game.
        """
        self._check(state)
        if not isinstance(player, str):
            raise InputError(f"player must be a name such as 'greedy', not {shown(player)}")
        action: jax.Array = self._act(player, state._row, key_words(key))
        return action

    def position(self, state: State) -> Position:
        """Return the whole position of one game as a Python dict, including the hidden tiles.

        This method works only outside `jax.jit`, `jax.vmap` and `jax.lax.scan`. To get the names of
        the legal moves, reset a PettingZoo or Gymnasium environment to the position.

        Args:
            state: The state of one game.

        Returns:
            The position, in the form that all the other interfaces return and accept.

        Raises:
            ValueError: If the state is being traced, or if the state is all zeros and so holds no
                game.
        """
        return self._as_states(state).position(0)

    def options_of(self, state: State) -> dict[str, Any]:
        """Return every option of one game, including those that its variant sets.

        Args:
            state: One game, outside `jax.jit`.

        Returns:
            The options, as plain values.

        Raises:
            ValueError: If the state is being traced, or holds no game.
        """
        return self._as_states(state).ruleset_of(0).option_values()

    def _as_states(self, state: State) -> States:
        if isinstance(state, State) and isinstance(state._row, jax.core.Tracer):
            raise InputError("position, options_of and to_svg work only outside jit, vmap and scan")
        self.observe(state, 0).block_until_ready()  # This call verifies the checksum.
        states = States(self._ruleset, 1, lean=True)
        content, size = np.asarray(state._row).tobytes(), states.records.nbytes
        if not any(content[size : size + 8]):
            raise InputError("this state is all zeros, and holds no game")
        states.records = np.frombuffer(content, states.records.dtype, 1)
        return states

    def to_svg(self, state: State) -> str:
        """Draw a picture of one game that also shows all the hidden tiles.

        Args:
            state: The state of one game, outside `jax.jit`. The game may be finished.

        Returns:
            The text of an SVG file.
        """
        return str(Renderer(self._game, "svg").render(self._as_states(state), None))

    def _check(self, state: object) -> None:
        require_cpu()
        if not isinstance(state, State):
            raise InputError(f"expected a state from init or step, not a {type(state).__name__}")
        if (state.env_id, state._options) != (self.id, self._options):
            raise InputError(
                f"this state belongs to {state.env_id} with the options {state._options}, but the "
                f"environment is {self.id} with {self._options}"
            )
        for name, (shape, dtype) in self._arrays_read.items():
            given = jax.typeof(getattr(state, name))
            if given.shape != shape or given.dtype != dtype:
                raise InputError(
                    f"expected the state of one game, whose {name} is {np.dtype(dtype)} of shape "
                    f"{shape}, not {given.dtype} of shape {given.shape}. For many, use jax.vmap"
                )

    @functools.cached_property
    def _arrays_read(self) -> dict[str, tuple[tuple[int, ...], type]]:
        """The shapes and dtypes of the attributes that a step reads."""
        return {
            "terminated": ((), np.bool_),
            "truncated": ((), np.bool_),
            "_step_count": ((), np.int32),
            "_row": (self._format.half_keys.shape, np.uint32),
        }

    def _seat(self, state: State, player_id: Any) -> jax.Array:
        if isinstance(player_id, int | np.integer):
            whole_number("player_id", player_id, 0, self.num_players - 1)
        return as_int32("player_id", state.current_player if player_id is None else player_id)

    @functools.partial(jax.jit, static_argnums=0)
    def _init(self, key: jax.Array) -> State:
        zeros: dict[str, Any] = dict.fromkeys(field.name for field in dataclasses.fields(State))
        zeros |= {name: jnp.zeros(*spec) for name, spec in self._arrays_read.items()}
        empty = State(**zeros).replace(env_id=self.id, _options=self._options)
        state: State = self._advance(empty, jnp.int32(0), key, True)
        return state.replace(terminated=jnp.zeros_like(state.terminated))

    @functools.partial(jax.jit, static_argnums=(0, 4))
    def _advance(self, state: State, action: jax.Array, key: jax.Array, restarts: bool) -> State:
        row, step_count, terminated, observation, mask, player, rewards = call_kernel(
            self._game,
            kernels.advance(self._game),
            constants=[self._format, restarts],
            reads=[state.truncated, action, key],
            updates=[state._row, state._step_count, state.terminated],
            writes=[
                jax.ShapeDtypeStruct(self.observation_shape, np.float32),
                jax.ShapeDtypeStruct((self.num_actions,), np.bool_),
                jax.ShapeDtypeStruct((), np.int32),
                jax.ShapeDtypeStruct((self.num_players,), np.float32),
            ],
            chunk=_QUICK_CHUNK,
        )
        return state.replace(
            current_player=player,
            observation=observation,
            rewards=rewards,
            terminated=terminated,
            truncated=state.truncated & (not restarts),
            legal_action_mask=mask,
            _step_count=step_count,
            _row=row,
        )

    @functools.partial(jax.jit, static_argnums=0)
    def _observe(self, row: jax.Array, seat: jax.Array) -> jax.Array:
        return call_kernel(
            self._game,
            kernels.observe(self._game),
            constants=[self._format],
            reads=[row, seat],
            writes=[jax.ShapeDtypeStruct(self.observation_shape, np.float32)],
            chunk=_QUICK_CHUNK,
        )[0]

    @functools.partial(jax.jit, static_argnums=0)
    def _reveal(self, row: jax.Array, seat: jax.Array) -> jax.Array:
        observation = self._game.observation
        (hidden,) = call_kernel(
            self._game,
            kernels.reveal(self._game),
            constants=[self._format],
            reads=[row],
            writes=[jax.ShapeDtypeStruct((observation.HIDDEN.size,), np.float32)],
            chunk=_QUICK_CHUNK,
        )
        # For each observer, reorder the hidden values so that the observer's own seat is first.
        orders = np.tile(np.arange(observation.HIDDEN.size), (self.num_players, 1))
        for name in getattr(observation, "BY_SEAT", ()):
            for observer, order in enumerate(orders):
                seated = observation.HIDDEN[name].of(order)[: self.num_players]
                seated[:] = np.roll(seated, -observer, axis=0)
        return hidden[jnp.asarray(orders)[seat]]

    @functools.partial(jax.jit, static_argnums=0)
    def _resample(self, row: jax.Array, key: jax.Array) -> jax.Array:
        return call_kernel(
            self._game,
            kernels.resample(self._game),
            constants=[self._format],
            reads=[key],
            updates=[row],
            chunk=_RESAMPLE_CHUNK,
        )[0]

    @functools.partial(jax.jit, static_argnums=(0, 1))
    def _act(self, player: str, row: jax.Array, key: jax.Array) -> jax.Array:
        return choose_action(player, self._ruleset, self._format, row, key)


@functools.cache
def _has_chance_in_play(game: Game) -> bool:
    """Return whether a move can draw at random, which is so if `play` can reach `roll`."""
    return roll in Fingerprint([game.rules.play]).functions

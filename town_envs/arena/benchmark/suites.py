"""The fixed games of each benchmark.

In a multiplayer benchmark, each deal is played from every seat against each opponent of a fixed
list, which is called the *panel*.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from town_envs.agents import BatchedAgent, RandomAgent, make_agent
from town_envs.agents.registry import is_built_in, pinned
from town_envs.agents.replaying import MoveLog
from town_envs.api.opponents.lineup import Watcher
from town_envs.arena.matches import Deals, chunks_of, play_deals, seeded_deals
from town_envs.checks import InputError, shown
from town_envs.core.game import Ruleset
from town_envs.core.states import States
from town_envs.games import find_game
from town_envs.system.hardware import hardware

PANEL = "greedy-v0", "ppo-v0", "ppo-v1"
GAMES_AN_OPPONENT = 3600


class Games(NamedTuple):
    scores: np.ndarray  # the agent's score in a solo game, and otherwise its reward
    moves: list[list[int]]  # the actions of all the seats, for each game
    seconds: float
    hardware: str
    forced_moves: int


class Suite(NamedTuple):
    """The definition of one benchmark.

    The games are ordered by deal, then by opponent, and then by the agent's seat. A change to the
    deals, the rules or the opponents needs a new benchmark with a new name.
    """

    name: str
    ruleset: Ruleset
    deal_count: int
    panel: tuple[str, ...] = ()

    @property
    def games_a_deal(self) -> int:
        return self.ruleset.num_players * max(len(self.panel), 1)

    def chunks(self, deals: int) -> list[range]:
        return chunks_of(deals, self.games_a_deal)

    def deals(self, deals: Sequence[int], seed: int = 0) -> Deals:
        """Return the games of some deals. `seed` changes only the agents' random choices."""
        fixed = seeded_deals(0, deals, self.games_a_deal, self.name).keys
        seeded = seeded_deals(seed, deals, self.games_a_deal, self.name)
        return seeded._replace(keys=fixed)

    def fresh_deals(self, deals: Sequence[int], seed: int) -> Deals:
        """Return as many games as `deals` would give, but with a new deal for every game."""
        each = self.games_a_deal
        games = [each * deal + game for deal in deals for game in range(each)]
        fresh = seeded_deals(seed, games, purpose="verification")
        numbers = self.deal_count * self.games_a_deal + fresh.numbers
        return fresh._replace(numbers=numbers)

    def seating(self, games: int) -> np.ndarray:
        """Return who sits where, `[games, seats]`: 0 is the agent, and 1 onwards are the panel."""
        seats = self.ruleset.num_players
        opponent, own = np.divmod(np.arange(games) % self.games_a_deal, seats)
        return np.where(np.arange(seats) == own[:, None], 0, 1 + opponent[:, None])

    def with_view(self, history: int, observe_rules: bool) -> "Suite":
        """Return the same games, with options that add to the observation and change no rule."""
        view = {"history": history, "observe_rules": observe_rules}
        given = {name: value for name, value in view.items() if value}
        return self._replace(ruleset=self.ruleset.changed(**given)) if given else self

    def play(
        self,
        agent: BatchedAgent,
        deals: Deals,
        script: list[list[int]] | None = None,
        watcher: Watcher | None = None,
    ) -> Games:
        """Play the games. If `script` lists each game's moves, the panel repeats those moves."""
        log, seating = MoveLog(), self.seating(len(deals.keys))
        watchers: list[Watcher] = [log] if watcher is None else [log, watcher]
        panel = [make_agent(name) for name in self.panel]
        if script is not None:
            watchers.append(scripted := _Scripted(script))
            panel = [scripted] * len(panel)

        def watch(states: States, rows: np.ndarray, actions: np.ndarray) -> None:
            for each in watchers:
                each(states, rows, actions)

        for seated in agent, *panel * (script is None):
            self._warm_up(seated)
        began = time.perf_counter()
        played = play_deals(self.ruleset, [agent, *panel], deals, watch, seating=seating)
        seconds = time.perf_counter() - began
        scores = played.returns if self.panel else played.scores
        return Games(scores[seating == 0], log.by_game(), seconds, hardware(), played.forced_moves)

    def _warm_up(self, agent: BatchedAgent) -> None:
        """Make one move before the timing starts, so that compiling is not timed.

        A user's agent is not asked for this extra move.
        """
        states, rows, keys = States(self.ruleset, 1), np.arange(1), np.zeros(1, np.uint64)
        states.deal(rows, keys)
        states.observe(rows)
        is_users = agent.runs_user_code or agent.has_memory
        states.play(rows, (RandomAgent() if is_users else agent).step(states, rows, keys))
        states.results(rows)


class _Scripted(RandomAgent):
    """Repeats recorded moves. Once a game differs from its record, the moves are random."""

    def __init__(self, script: list[list[int]]) -> None:
        super().__init__()
        self._to_come = [moves[::-1] for moves in script]

    def __call__(self, states: States, rows: np.ndarray, actions: np.ndarray) -> None:
        for row, action in zip(rows.tolist(), actions.tolist(), strict=True):
            if self._to_come[row] and self._to_come[row].pop() != action:
                self._to_come[row].clear()

    def step(self, states: States, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        others = zip(rows.tolist(), super().step(states, rows, keys).tolist(), strict=True)
        return np.array([(self._to_come[row] or [action])[-1] for row, action in others])


SOLO = Suite("town66_solo-benchmark-v0", find_game("town66_solo-v0").ruleset(flips=2), 10_000)
SUITES = {SOLO.name: SOLO} | {
    name: Suite(name, Ruleset(game, options, variants), GAMES_AN_OPPONENT // seats, PANEL)
    for game, sizes, variants in (
        (find_game("town66"), (2, 3, 4), None),
        (find_game("town_builders"), (3, 4, 5), None),
        (find_game("town_builders"), (3, 4, 5), "test"),
    )
    for seats in sizes
    for options in [game.options_class(num_players=seats)]
    for name in [f"{game.name}-{seats}p{'-variants' * bool(variants)}-benchmark-v0"]
}


def suite_for(ruleset: Ruleset, variants: object = None) -> Suite:
    """Return the benchmark of that game and number of players. Other options do not matter."""
    game, seats = ruleset.game, ruleset.num_players
    suites = {
        suite.ruleset.variants: suite
        for suite in SUITES.values()
        if (suite.ruleset.game, suite.ruleset.num_players) == (game, seats)
    }
    if not suites:
        raise InputError(f"{game.name} has no benchmark: use evaluate, or town eval")
    if isinstance(variants, str):
        variants = {"none": None, "test:1000": "test"}.get(variants, variants)
    if not isinstance(variants, str | None) or variants not in suites:
        offer = "; its benchmark of variants plays the split test" * ("test" in suites)
        raise InputError(
            f"{game.name} has no benchmark with the variants {shown(variants)}{offer}. For other "
            "variants, use evaluate, or town eval"
        )
    return suites[variants]


def trained_on_its_variants(agent: BatchedAgent, suite: Suite) -> bool:
    """Return whether the agent's checkpoint shows training on any of the suite's variants."""
    own = agent.trained_on
    if own is None or own.game != suite.ruleset.game or not suite.ruleset.variants:
        return False
    digest = own.game.module("variants").digest_of_rules
    unseen = {digest(member.option_values()) for member in suite.ruleset.members}
    return any(digest(member.option_values()) in unseen for member in own.members)


def own_history(agent: BatchedAgent, ruleset: Ruleset) -> int | None:
    """Return the `history` that the agent was trained with, or None if not trained on this game."""
    own = agent.trained_on
    return getattr(own.options, "history", 0) if own and own.game == ruleset.game else None


def trained_with_panel(
    name: str, settings: dict[str, Any], trained_with: list[str] | None, ruleset: Ruleset
) -> bool | None:
    """Return whether an agent was trained against the panel, or None if that is unknown.

    The answer comes from the agent's name, its weights and its list of training opponents.
    """
    met = [name] if is_built_in(name) and "@" not in name else trained_with
    # Every built-in agent except `random` was tuned or trained against `greedy`.
    if any(is_built_in(each) and pinned(each) != "random-v0" for each in met or []):
        return True
    networks = [make_agent(each).settings(ruleset).get("weights_sha256") for each in PANEL]
    if settings.get("weights_sha256", "") in networks:
        return True
    return False if met is not None and set(met) <= {"self", "past", "random-v0"} else None

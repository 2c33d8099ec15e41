"""Games on one deal show each other's hands, so a player must never get two of them at once."""

import numpy as np
import pytest

import town_envs
from tests.fixtures.store_function_entries import GAMES, restless
from tests.support.paths import FIXTURES
from town_envs.agents import as_agent, make_agent
from town_envs.arena import matches
from town_envs.arena.balance.matchups import Chunk, Matchup
from town_envs.arena.benchmark.entries import read_entry
from town_envs.arena.benchmark.verifying import verify
from town_envs.arena.evaluation.comparison import Contender, compare
from town_envs.games import find_game

THREE = find_game("town66").ruleset(num_players=3)


class Spy:
    """A function that is told, from outside the game, which deal each of its rows is."""

    def __init__(self, monkeypatch):
        self.calls, self.numbers = [], {}
        deal, observe = matches.States.deal, matches.States.observe

        def noting_deals(states, rows, keys):
            states.deal_keys = keys
            deal(states, rows, keys)

        def noting_rows(states, rows, *rest):
            self.deals = states.deal_keys[rows].tolist() if hasattr(states, "deal_keys") else []
            return observe(states, rows, *rest)

        monkeypatch.setattr(matches.States, "deal", noting_deals)
        monkeypatch.setattr(matches.States, "observe", noting_rows)

    def function(self, observations, masks, context):
        self.calls.append(self.deals)
        self.numbers |= dict(zip(context.game.tolist(), self.deals, strict=True))
        return masks.argmax(axis=1)

    def network(self, observations, masks):
        self.calls.append(self.deals)
        return np.zeros(masks.shape), np.zeros(len(masks))


RUNS = {
    "evaluate": lambda player: town_envs.evaluate(player, THREE, games=30),
    "as an opponent": lambda player: town_envs.evaluate("random", THREE, against=player, games=30),
    "tournament": lambda player: town_envs.tournament(["random", player], THREE, games=30),
    "compare": lambda player: compare({"a": Contender([player], "deal")}, THREE, games=30),
    "benchmark": lambda player: town_envs.benchmark(player, "town66", deals=10),
    "study": lambda player: Matchup(THREE, player, as_agent("random"), 0).play(
        Chunk(range(10), True)
    ),
}


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("kind", ["function", "network"])
def test_games_of_one_deal_never_meet_in_one_call(monkeypatch, run, kind):
    spy = Spy(monkeypatch)
    network = make_agent("expert:0", network=spy.network)
    RUNS[run](as_agent(spy.function) if kind == "function" else network)
    assert max(map(len, spy.calls)) > 4
    assert all(len(set(deals)) == len(deals) for deals in spy.calls)


def test_neither_the_numbers_nor_the_order_of_games_pair_them(monkeypatch):
    spy = Spy(monkeypatch)
    town_envs.evaluate(spy.function, "town66", against="random", games=200)
    by_number = [spy.numbers[number] for number in sorted(spy.numbers)]
    by_arrival = list(spy.numbers.values())
    assert len(by_number) == 200 and len(set(by_number)) == 100
    assert not any(number ^ 1 in spy.numbers for number in spy.numbers)
    for deals in by_number, by_arrival:
        assert all(np.equal(deals[gap:], deals[:-gap]).sum() < 10 for gap in range(1, 200))


@pytest.mark.parametrize("game", GAMES)
def test_a_functions_entry_verifies_whichever_release_wrote_it(game, tmp_path):
    town_envs.benchmark(restless, game, deals=4, entry=tmp_path / "new.json")
    old, new = map(
        read_entry, [FIXTURES / f"format1/{game}_function.json.gz", tmp_path / "new.json"]
    )
    assert (old.moves == new.moves) == (game == "town66_solo")
    for entry in old, new:
        verdict = verify(entry, as_agent(restless), deals=12, seed=0)
        assert verdict.holds, verdict.failed

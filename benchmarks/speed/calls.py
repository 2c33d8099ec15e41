"""The other calls that a program makes in a loop, each beside a peer or the step that it serves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.speed.plan import GAMES, Plan
from benchmarks.speed.report import table
from benchmarks.speed.speeds import Contender, Results, rounded


class Call(NamedTuple):
    """A loop of `call_loops`, which takes a game before its `arguments`; or one of `peers`."""

    label: str
    builder: str
    arguments: tuple[Any, ...] = ()

    def in_game(self, game: str) -> Contender:
        if self.builder.startswith("peers:"):
            return Contender(self.label, "", self.builder, self.arguments)
        return Contender(self.label, game, f"call_loops:{self.builder}", (game, *self.arguments))


def _steps(count: int) -> Call:
    return Call(f"a batch of {count:,}", "steps", (count,))


def _gin_rummy(call: str) -> Call:
    return Call("OpenSpiel's gin rummy", "peers:gin_rummy", (call,))


_PETTINGZOO = Call("PettingZoo's Connect Four", "peers:pettingzoo_aec")
_MOVES = Call("the moves alone", "each_move", ("nothing",))
_STOCK = [Call("stock `MaskablePPO`, no memory", "stock_training", (count,)) for count in (1, 2)]
_RUMMY_ENVIRONMENT = Call("OpenSpiel's gin rummy", "peers:gin_rummy_environment")

_QUICK = [
    (Call("`gymnasium.make` against `random`", "one_seat", ("random",)), _PETTINGZOO),
    (Call("`gymnasium.make` against `greedy`", "one_seat", ("greedy",)), _PETTINGZOO),
    (Call("`gymnasium.make` against `ppo`", "one_seat", ("ppo",)), _PETTINGZOO),
    (Call("`make_vec` of 256 against `random`", "vector", (256, "random")), _steps(256)),
    (Call("`make_vec` of 8 against `ppo`", "vector", (8, "ppo")), _steps(8)),
    (Call("a batch of 1,024 with the most players", "steps", (1024, True)), _steps(1024)),
    (Call("`state(seats)`, 1,024 rows", "on_a_batch", (1024, "state")), _steps(1024)),
    (Call("`symmetric`, 1,024 rows", "on_a_batch", (1024, "symmetric")), _steps(1024)),
    (Call("`symmetric`, 8 rows", "on_a_batch", (8, "symmetric")), _steps(8)),
    (Call("`act_batch` of `greedy`, 1,024 rows", "on_a_batch", (1024, "greedy")), _steps(1024)),
    (Call("a move and `legal_moves`", "each_move", ("legal_moves",)), _gin_rummy("legal_moves")),
    (Call("a move and `position`", "each_move", ("position",)), _gin_rummy("position")),
    (
        Call("a move and `information_state`", "each_move", ("information_state",)),
        _gin_rummy("information_state"),
    ),
    (Call("a move and `act` of `greedy`", "each_move", ("greedy",)), _MOVES),
    (Call("a move and `act` of `ppo`", "each_move", ("ppo",)), _MOVES),
    (
        Call("a move and an `rgb_array` frame", "frames"),
        Call("PettingZoo's Connect Four", "peers:pettingzoo_frames"),
    ),
    (Call("OpenSpiel's `rl_environment`", "open_spiel", (True,)), _RUMMY_ENVIRONMENT),
    (Call("the same with `OBSERVATION`", "open_spiel", (False,)), _RUMMY_ENVIRONMENT),
    (Call("`evaluate` of a function against `random`", "evaluating"), _steps(64)),
    (Call("`collect` of `greedy` to a file", "collecting", (True,)), Call("no file", "collecting")),
]
_TRAINING = [
    (Call("`train` with a plain module", "training", ("plain",)), *_STOCK),
    (Call("`train` with a recurrent module", "training", ("recurrent",)), *_STOCK),
]


def calls(plan: Plan) -> str:
    games = [game for game in plan.games if game != "town66_solo"]
    if not games:
        return "These calls are measured at tables, and not in solo."
    rows = _rows(plan._replace(rounds=min(plan.rounds, 9)), _QUICK, games)
    rows += _rows(plan._replace(rounds=min(plan.rounds, 2), seconds=0), _TRAINING, games)
    return table(["call", *(f"{GAMES[game]}, a second" for game in games), "beside", "ratio"], rows)


def _rows(plan: Plan, groups: Sequence[tuple[Call, ...]], games: list[str]) -> list[list[str]]:
    """The first call of each group is set beside the fastest of the others."""
    everyone = [call.in_game(game) for group in groups for game in games for call in group]
    results = Results(plan, list(dict.fromkeys(everyone)))

    def ratio(game: str, call: Call, others: list[Call]) -> str:
        fastest = max((other.in_game(game) for other in others), key=results.speed)
        return results.ratio(call.in_game(game), fastest)

    return [
        [
            call.label,
            *(rounded(results.speed(call.in_game(game))) for game in games),
            others[0].label,
            ", ".join(ratio(game, call, others) for game in games),
        ]
        for call, *others in groups
    ]

"""Every kind of player works in every command that takes a player, or is refused with its cause."""

import json

import pytest
import torch
from open_spiel.python.bots.uniform_random import UniformRandomBot

import town_envs
import town_training
from tests.support.commands import town
from tests.support.short_runs import TINY
from town_envs import openspiel
from town_envs.agents import make_agent, registry
from town_training.exploiting import attempts, sizes

pytestmark = pytest.mark.slow


def function(observations, action_masks):
    return action_masks.argmax(axis=1)


def with_context(observations, action_masks, context):
    return action_masks.argmax(axis=1)


def complete(prompt):
    return "Answer: " + prompt.partition("Your legal moves:\n")[2].splitlines()[0]


def network(observations, action_masks):
    return 1.0 * action_masks, observations[:, 0]


class Acting:
    def reset(self, seed):
        pass

    def act(self, env):
        return min(env.legal_moves())


class Watching(Acting):
    def watch(self, seat, move):
        pass


class Plain(torch.nn.Module):
    def __init__(self, game):
        super().__init__()
        self.layer = torch.nn.Linear(game.observation_size, game.num_actions + 1)

    def forward(self, observations, action_masks):
        out = self.layer(observations)
        return out[:, 1:], out[:, 0]


class Recurrent(Plain):
    def initial_hidden(self, count):
        return torch.zeros(count, 1)

    def forward(self, observations, action_masks, hidden):
        return *super().forward(observations + hidden, action_masks), hidden + 0.1


def spiel_bot(game, seed):
    class Bot(UniformRandomBot):
        def step(self, state):
            return state.legal_actions()[0]

    return Bot(0, None)


REGISTERED = {
    "function": lambda: function,
    "with_context": lambda: with_context,
    "object": lambda: Acting(),
    "watching": lambda: Watching(),
    "text": lambda: town_envs.text_player(complete, threads=1),
    "searching_function": lambda: make_agent("expert:2", network=network),
    "live_model": lambda: town_training.load_model("mlp"),
    "openspiel": lambda: openspiel.as_player(spiel_bot),
}
STORED = ["moves", "mlp", "plain", "recurrent", "mlp.zip", "mlp.onnx", "saved/search.json"]
PLAYERS = ["greedy", "search:2", "expert:2@mlp", *STORED, *REGISTERED]
EXPORTABLE = {"mlp", "plain", "mlp.zip", "live_model"}
FEW = sizes.Games(2, 2)


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    game = "town66"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp(game))
        for name in "FAST_TARGET", "SLOW_TARGET":
            patch.setattr(sizes, name, sizes.Sizes(64, FEW, FEW, FEW, (2, 1), 2))
        patch.setattr(attempts, "_QUICK_AGENTS", ("greedy",))
        patch.setattr(attempts, "_SEARCHING_AGENTS", ())
        makers = {name: lambda _, make=make: make() for name, make in REGISTERED.items()}
        patch.setattr(registry, "_registered", makers)
        town_training.register_policy("every_plain", Plain)
        town_training.register_policy("every_recurrent", Recurrent)
        for name in STORED[:4]:
            policy = (
                {"net_arch": [8], "kind": name} if name in STORED[:2] else {"kind": f"every_{name}"}
            )
            config = TINY | {"game": game, "policy": policy, "total_timesteps": 64}
            town_training.train(config, name, quiet=True)
        town_training.load_model("mlp").save("mlp.zip")
        assert town("export mlp mlp.onnx").status == 0
        town_training.exploit("greedy", game, methods=["search"], out="saved", quiet=True)
        yield game


@pytest.mark.parametrize("player", PLAYERS)
def test_an_agent_works_in_every_command(game, player, tmp_path):
    at = f"--game {game}"
    for command in (
        f"eval {player} {at} --games 1",
        f"eval greedy --against {player} {at} --games 1",
        f"tournament greedy {player} {at} --games 1",
        f"compare greedy {player} {at} --games 1",
        f"collect {player} {at} --games 1 --out {tmp_path}/data.npz",
        f"benchmark {player} {at} --deals 1 --entry {tmp_path}/entry.json",
        f"verify {tmp_path}/entry.json --agent {player} --deals 2 --seed 0",
        f"exploit {player} {at} --out {tmp_path}/exploit --json",
    ):
        finished = town(command.replace("\\", "/"))
        assert finished.status == 0, f"{command}\n{finished.out}\n{finished.err}"
    methods = [attempt["method"] for attempt in json.loads(finished.out)["attempts"]]
    assert methods == ["greedy", "fine-tuned", "search"]
    exported = town("export", player, tmp_path / "net.onnx")
    if player in EXPORTABLE:
        assert exported.status == 0, exported.err
    else:
        assert exported.status == 2 and "cannot be exported" in exported.err

"""TorchRL: train masked PPO in one seat of each game, and play all seats with `PettingZooWrapper`.

An illegal move would raise an error.
"""

from typing import Any

import gymnasium
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torchrl.data import Binary
from torchrl.envs import (
    DTypeCastTransform,
    EnvBase,
    ExplorationType,
    GymWrapper,
    PettingZooWrapper,
    default_info_dict_reader,
    set_exploration_type,
)
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from town_envs import town66_v0, town_builders_v0

ROUNDS, STEPS = 4, 256


def make_env(name: str) -> EnvBase:
    env = GymWrapper(
        gymnasium.make(f"town_envs:{name}", on_illegal="raise"), categorical_action_encoding=True
    )
    mask = Binary(env.action_spec.n, dtype=torch.int8)
    env.set_info_dict_reader(default_info_dict_reader(["action_mask"], spec=[mask]))
    return env.append_transform(DTypeCastTransform(torch.int8, torch.bool, ["action_mask"]))


def train(name: str) -> None:
    env = make_env(name)
    env.set_seed(0)
    width = env.observation_spec["observation"].shape[-1]
    scores = MLP(width, env.action_spec.n, num_cells=[64])
    actor = ProbabilisticActor(
        TensorDictModule(scores, in_keys=["observation"], out_keys=["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(width, 1, num_cells=[64]))
    advantage, loss = GAE(gamma=1.0, lmbda=0.95, value_network=critic), ClipPPOLoss(actor, critic)
    optimizer = torch.optim.Adam(loss.parameters(), lr=1e-3)
    untrained = torch.nn.utils.parameters_to_vector(scores.parameters()).detach()

    games = 0
    for _ in range(ROUNDS):
        with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):
            moves = advantage(env.rollout(STEPS, actor, break_when_any_done=False))
        assert moves["action_mask"][torch.arange(STEPS), moves["action"]].all()
        games += int(moves["next", "terminated"].sum())
        for _ in range(4):
            terms = loss(moves)
            optimizer.zero_grad()
            (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
            optimizer.step()

    trained = torch.nn.utils.parameters_to_vector(scores.parameters())
    assert games >= ROUNDS and trained.isfinite().all() and not trained.equal(untrained)
    print(f"{name}: trained on {ROUNDS * STEPS} legal moves, in {games} finished games")


def play_all_seats(game: Any) -> None:
    aec_env = game.env(num_players=3)
    moves = PettingZooWrapper(aec_env, use_mask=True, seed=0).rollout(10_000)
    assert moves["next", "terminated"][-1].all()
    rewards = [moves["next", seat, "reward"].sum().item() for seat in aec_env.possible_agents]
    assert aec_env.ranks()[np.argmax(rewards)] == 0 and max(rewards) > 0
    print(f"{aec_env.metadata['name']}: {len(moves)} random moves, rewards {rewards}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for name in "Town66Solo-v0", "Town66-v0", "TownBuilders-v0":
        train(name)
    for game in town66_v0, town_builders_v0:
        play_all_seats(game)

"""RLlib: wrap and step both multiplayer games with `PettingZooEnv`. Ray is never started."""

from collections import Counter
from typing import Any

import ray
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.rllib.models.preprocessors import get_preprocessor
from ray.rllib.utils.serialization import space_from_dict, space_to_dict

from town_envs import town66_v0, town_builders_v0


def play(game: Any, seed: int) -> None:
    aec_env = game.env(num_players=3)
    env = PettingZooEnv(aec_env)
    for space in env.action_spaces.values():
        space.seed(seed)
        assert space_from_dict(space_to_dict(space)) == space
        assert get_preprocessor(space)(space).shape == (space.n,)

    observations, _ = env.reset(seed=seed)
    cumulative_reward: Counter[str] = Counter()
    terminated = {"__all__": False}
    while not terminated["__all__"]:
        ((agent, observation),) = observations.items()
        assert observation in env.observation_spaces[agent]
        action = env.action_spaces[agent].sample(observation["action_mask"])
        observations, rewards, terminated, _, _ = env.step({agent: action})
        cumulative_reward.update(rewards)

    rewards = [cumulative_reward[agent] for agent in aec_env.possible_agents]
    places = [sum(other > reward for other in rewards) for reward in rewards]
    assert places == aec_env.ranks() and any(rewards)
    print(f"{aec_env.metadata['name']}, seed {seed}: scores {aec_env.scores()}, rewards {rewards}")


if __name__ == "__main__":
    for game in town66_v0, town_builders_v0:
        for seed in range(3):
            play(game, seed)
    assert not ray.is_initialized()

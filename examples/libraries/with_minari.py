"""Minari: record solo games by `greedy`, read them back, and replay them from their seeds."""

import os
import tempfile

import gymnasium
import minari
import numpy as np

from town_envs.agents import make_agent

DATASET, GAMES = "town66_solo/greedy-v0", 10


def record() -> list[int]:
    env = minari.DataCollector(
        gymnasium.make("town_envs:Town66Solo-v0", flips=2, on_illegal="raise"), record_infos=True
    )
    agent, scores = make_agent("greedy", seed=0), []
    for seed in range(GAMES):
        env.reset(seed=seed)
        over = False
        while not over:
            _, _, over, _, _ = env.step(agent.act(env))
        scores += env.unwrapped.scores()
    env.create_dataset(DATASET, algorithm_name=agent.name, description="TOWN66 solo, two flips")
    env.close()
    return scores


def read_back(scores: list[int]) -> None:
    dataset = minari.load_dataset(DATASET)
    assert [episode.rewards.sum() for episode in dataset] == scores
    env = dataset.recover_environment()
    assert env.unwrapped.options["flips"] == 2
    for seed, episode in enumerate(dataset):
        assert episode.infos["action_mask"][np.arange(len(episode)), episode.actions].all()
        replayed = [env.reset(seed=seed)[0], *(env.step(move)[0] for move in episode.actions)]
        assert np.array_equal(replayed, episode.observations)
    print(f"{dataset.total_episodes} games and {dataset.total_steps} moves came back as played")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MINARI_DATASETS_PATH"] = folder
        read_back(record())

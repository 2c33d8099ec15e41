"""A search for TOWN66 solo that cannot cheat, because it deals the hidden tiles again in copies."""

import random

import gymnasium

import town_envs

FACE_DOWN, FLIP = 108, 216  # the first action of each kind


def thrifty_moves(game: gymnasium.Env) -> list[int]:
    """Return the legal face-up placements, or the face-down placements if there are none."""
    legal = game.action_masks()[:FLIP].nonzero()[0].tolist()
    return [action for action in legal if action < FACE_DOWN] or legal


def play_out(game: gymnasium.Env, action: int, seed: int) -> int:
    world, rng = game.resampled(seed), random.Random(seed)
    while not world.step(action)[2]:
        action = rng.choice(thrifty_moves(world))
    return world.scores()[0]


class RolloutAgent:
    def reset(self, seed: int | None) -> None:
        self.rng = random.Random(seed)

    def act(self, env: gymnasium.Env) -> int:
        game = env.unwrapped
        # Every move is tried with the same seeds, so that no move is favoured by luck.
        seeds = self.rng.sample(range(2**32), 4)
        return max(
            thrifty_moves(game),
            key=lambda action: sum(play_out(game, action, seed) for seed in seeds),
        )


for name, agent in ("random", "random"), ("rollouts", RolloutAgent()):
    print(f"{name}: {town_envs.evaluate(agent, 'town66_solo', games=8).mean:.1f}")

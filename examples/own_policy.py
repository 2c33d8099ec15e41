"""Run the solo benchmark with your own policy, written as a function of observations and masks."""

import gymnasium
import numpy as np

import town_envs

LAYOUT = gymnasium.make("town_envs:Town66Solo-v0").unwrapped.observation_layout


def from_the_tallest_stack(observations: np.ndarray, action_masks: np.ndarray) -> np.ndarray:
    """Play from the tallest stack, so that three tiles stay available. Play face up if legal."""
    heights = LAYOUT["heights"].of(observations).repeat(36, axis=1)  # stack, cell
    face_up, face_down, flip = heights + 2, heights, np.full((len(heights), 36), -1)
    return np.where(action_masks, np.hstack([face_up, face_down, flip]), -np.inf).argmax(axis=1)


result = town_envs.benchmark(from_the_tallest_stack)
print(result)
print(f"mean tiles: {result.mean:.2f}")

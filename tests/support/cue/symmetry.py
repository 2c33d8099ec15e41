from town_envs.core.permutations import draw_permutation, permute
from town_envs.gamekit import compiled


@compiled
def apply(options, key, given, out, actions):
    draw_permutation(key, 0, actions)
    permute(out, 0, given, 0, actions, 1)

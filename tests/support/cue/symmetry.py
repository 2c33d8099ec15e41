from town_envs.core.permutations import rename


def apply(fields, actions, options, draws):
    actions[:] = draws.renaming(2)
    rename(fields["cue"], actions)

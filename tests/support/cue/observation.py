from town_envs.gamekit import Layout, compiled

HIDDEN = Layout(("coin", (1,), ""))


def layout(options):
    return Layout(("cue", (2,), "one-hot, on the first turn"))


@compiled
def observe(state, seat, out):
    out[state.cue] = state.turn == 0


@compiled
def reveal(state, out):
    out[0] = state.coin

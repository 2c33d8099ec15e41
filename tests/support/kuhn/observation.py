from town_envs.gamekit import Layout, compiled

HIDDEN = Layout(("cards", (2,), "÷ 2"))


def layout(options):
    return Layout(("situation", (4, 3), "opening, after a pass, after a bet, after both; the card"))


@compiled
def observe(state, seat, out):
    out[3 * (state.turn + state.bet) + state.cards[seat]] = 1


@compiled
def reveal(state, out):
    out[0], out[1] = state.cards[0] / 2, state.cards[1] / 2

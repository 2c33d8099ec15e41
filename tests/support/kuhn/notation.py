KEYS = ()


def move_name(state, options, action):
    return ("pass", "bet")[action]

KEYS = ()


def move_name(state, options, action):
    return f"say {action}"

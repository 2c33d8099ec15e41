"""A user's own players, of each kind, for the table's tests."""

import time

from town_envs.agents import as_agent, make_agent
from town_envs.play.menu import Menu


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def slow(observations, masks):
    time.sleep(0.006)
    return masks.argmax(axis=1)


def with_context(observations, masks, context):
    return masks.argmax(axis=1)


class Plain:
    def reset(self, seed):
        self.was_reset = True

    def act(self, env):
        assert self.was_reset
        return max(env.legal_moves())


class Watcher(Plain):
    """All copies write in one `diaries`, each in a list of its own."""

    def __init__(self, diaries=None):
        self.diaries = [] if diaries is None else diaries

    def __deepcopy__(self, _):
        return type(self)(self.diaries)

    def reset(self, seed):
        super().reset(seed)
        self.diary = []

    def act(self, env):
        self.diary.append("act")
        return super().act(env)

    def watch(self, seat, move):
        if not any(self.diary is known for known in self.diaries):
            self.diaries.append(self.diary)
        self.diary.append((seat, move))

    def finish(self, rewards):
        self.diary.append(rewards)


def menu_with(recommended=None, **guests):
    """A menu of the agents that need no network, and `guests`."""

    def resolve(name, ruleset):
        if name in ("ppo", "expert"):
            raise ValueError("left out, to save compiling it")
        return as_agent(guests[name]) if name in guests else make_agent(name)

    return Menu(resolve, {name: name for name in guests}, recommended=recommended)

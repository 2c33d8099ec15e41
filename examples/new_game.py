"""Use a new game through every interface. The game is in the package `nim`, next to this file."""

import gymnasium
import nim  # noqa: F401

import town_envs

if __name__ == "__main__":
    env = town_envs.AECGame("nim")
    env.reset(options={"position": {"game": "nim", "heaps": [0, 1, 5], "to_move": 0}})
    print("search plays:", env.action_name(town_envs.agents.make_agent("search", 0).act(env)))

    one_seat = gymnasium.make("Nim-v0", opponent="search:100")
    print("one seat sees:", one_seat.reset(seed=0)[0].shape)
    print("a vector sees:", gymnasium.make_vec("Nim-v0", 8).reset(seed=0)[0].shape)
    print("a batch sees:", town_envs.batch("nim", 1024, seed=0).reset().observation.shape)

    result = town_envs.evaluate("search", "nim", against="random", games=400, workers=2)
    print(f"search beats random in: {result.win_rate:.0%}")

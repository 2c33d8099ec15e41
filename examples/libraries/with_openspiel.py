"""OpenSpiel: evaluate its IS-MCTS bot as an agent, and run its MCCFR and NFSP on TOWN66."""

import numpy as np
import pyspiel
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import ismcts, mcts, outcome_sampling_mccfr

import town_envs
from town_envs.openspiel import as_player


def is_mcts(game: pyspiel.Game, seed: int, simulations: int = 30) -> pyspiel.Bot:
    rng = np.random.RandomState(seed)
    evaluator = mcts.RandomRolloutEvaluator(random_state=rng)
    bot = ismcts.ISMCTSBot(game, evaluator, 1.4, simulations, random_state=rng)
    # The bot's own resampler takes no seed.
    bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, rng.uniform))
    return bot


def search() -> None:
    result = town_envs.evaluate(
        as_player(is_mcts, name="IS-MCTS"), "town66", against="random", games=40
    )
    print(result)
    assert result.mean > 0


def mccfr() -> None:
    """Run a few MCCFR iterations as a test. TOWN66 is far too large for a tabular method."""
    game = pyspiel.load_game("town66", {"max_exchanges": 1})
    solver = outcome_sampling_mccfr.OutcomeSamplingSolver(game)
    for _ in range(100):
        solver.iteration()
    policy, state = solver.average_policy(), game.new_initial_state()
    while state.is_chance_node():
        state.apply_action(state.legal_actions()[0])
    first_move = policy.action_probabilities(state)
    print(f"MCCFR opens with {first_move}")
    assert sorted(first_move) == state.legal_actions()
    assert np.isclose(sum(first_move.values()), 1)


def nfsp() -> None:
    from open_spiel.python.pytorch.nfsp import NFSP

    game, seen = pyspiel.load_game("town66", {"history": 8}), rl_environment.ObservationType
    env = rl_environment.Environment(game, observation_type=seen.OBSERVATION, seed=0)
    (size,), actions = env.observation_spec()["info_state"], env.action_spec()["num_actions"]
    settings = {"reservoir_buffer_capacity": 10_000, "replay_buffer_capacity": 10_000}
    agents = [
        NFSP(
            seat,
            size,
            actions,
            [64],
            anticipatory_param=0.5,
            min_buffer_size_to_learn=200,
            **settings,
        )
        for seat in range(2)
    ]
    for _ in range(200):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.observations["current_player"]].step(step).action])
        for agent in agents:
            agent.step(step)
    losses = [float(loss) for agent in agents for loss in agent.loss]
    print(f"NFSP's losses after 200 games: {np.round(losses, 3)}")
    assert np.isfinite(losses).all()


if __name__ == "__main__":
    search()
    mccfr()
    nfsp()

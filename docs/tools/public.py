"""What is public, and on which page of the API reference it stands.

Every name in a page's module's `__all__` is public, whether or not it is listed here. The lists
give the order, and add the classes that users only get back from a call.
"""

from typing import NamedTuple


class Name(NamedTuple):
    """A public function, class or constant.

    Attributes:
        path: Where it is imported from. A class that no public module exports has its home's path.
        constructor: Whether users pass arguments to the class, themselves or through Gymnasium.
        members: The class's public members. None stands for all that have no leading underscore.
        internal: The members that are not public, although they have no leading underscore.
    """

    path: str
    constructor: bool = False
    members: str | None = None
    internal: str = ""


def _environment(path: str) -> Name:
    internal = "determinized_copy game_token lock metadata ruleset seating showing started states"
    return Name(path, constructor=True, internal=internal)


def _in_gamekit(names: str) -> list[Name]:
    return [Name(f"town_envs.gamekit.{name}") for name in names.split()]


# Users import from these modules, which have no page of their own.
SMALL_MODULES = {
    "town_envs.arena.balance",
    "town_envs.records",
    "town_envs.town66_v0",
    "town_envs.town_builders_v0",
}

# For each page's file: its module, and the names in order.
PAGES: dict[str, tuple[str, list[Name]]] = {
    "town_envs": (
        "town_envs",
        [
            Name("town_envs.town66_v0.env"),
            Name("town_envs.town66_v0.raw_env"),
            Name("town_envs.town_builders_v0.env"),
            Name("town_envs.town_builders_v0.raw_env"),
            _environment("town_envs.AECGame"),
            _environment("town_envs.api.single.gymnasium_env.SoloEnv"),
            _environment("town_envs.api.single.gymnasium_env.OneSeatEnv"),
            _environment("town_envs.api.vector.gymnasium_vector.VectorGames"),
            _environment("town_envs.batch"),
            Name("town_envs.api.batch.batch.Step"),
            Name("town_envs.Discrete", members="sample seed"),
            Name("town_envs.rule_variants"),
            Name("town_envs.symmetric"),
            Name("town_envs.move_features"),
            Name("town_envs.network.features.MoveFeatures"),
            Name("town_envs.evaluate"),
            Name("town_envs.arena.evaluation.evaluate.Evaluation"),
            Name("town_envs.arena.evaluation.rotation.Figures"),
            Name("town_envs.tournament"),
            Name("town_envs.arena.evaluation.tournament.Tournament"),
            Name("town_envs.arena.evaluation.tournament.Rating"),
            Name("town_envs.arena.evaluation.tournament.Pairing"),
            Name("town_envs.benchmark"),
            Name("town_envs.arena.benchmark.solo.Benchmark"),
            Name("town_envs.arena.benchmark.multiplayer.MultiplayerBenchmark"),
            Name("town_envs.arena.benchmark.multiplayer.Against"),
            Name("town_envs.collect"),
            Name("town_envs.arena.balance.run_study"),
            Name(
                "town_envs.records.Record",
                members="players moves positions result from_env load from_json to_json save "
                "save_gif",
            ),
            Name("town_envs.records.Move", members="seat name draws"),
            Name("town_envs.text_player"),
            Name("town_envs.register_agent"),
            Name("town_envs.register_game"),
        ],
    ),
    "agents": (
        "town_envs.agents",
        [
            Name("town_envs.agents.make_agent"),
            Name("town_envs.agents.base.BatchedAgent", members="act act_batch preferences reset"),
            Name("town_envs.agents.RandomAgent", constructor=True, members=""),
            Name("town_envs.agents.GreedyAgent", constructor=True, members=""),
            Name("town_envs.agents.SearchAgent", constructor=True, members=""),
            Name("town_envs.agents.Agent"),
            Name("town_envs.agents.user_agents.Context"),
        ],
    ),
    "jax": ("town_envs.jax", [Name("town_envs.jax.make")]),
    "openspiel": ("town_envs.openspiel", []),
    "gamekit": (
        "town_envs.gamekit",
        [
            *_in_gamekit("compiled State state_dtype NOBODY seat_after end_game"),
            *_in_gamekit("forget_moves allow roll draw_from only has size lowest nth members"),
            Name("town_envs.gamekit.Layout", constructor=True, members="size"),
            Name("town_envs.core.layout.Field"),
            *_in_gamekit("write_bits whole_number flag one_of listed store Position"),
        ],
    ),
    "town_training": (
        "town_training",
        [
            Name("town_training.train"),
            Name("town_training.load_agent"),
            Name("town_training.save_checkpoint"),
            Name("town_training.register_policy"),
            Name(
                "town_training.policies.module_policy.GameInfo",
                members="id options observation_layout observation_size state_size num_actions",
            ),
            Name("town_training.policies.module_policy.LossBatch"),
            Name("town_training.register_algorithm"),
            Name(
                "town_training.Algorithm",
                constructor=True,
                members="Settings network samples update state_dict load_state_dict",
            ),
            Name(
                "town_training.run.Run",
                members="game config device steps progress new_network collect add_steps",
            ),
            Name("town_training.self_play.transitions.Transitions"),
            Name("town_training.exploit"),
            Name("town_training.exploiting.attempts.Exploitation"),
            Name("town_training.exploiting.attempts.Attempt"),
            Name("town_training.new_model"),
            Name("town_training.load_model"),
            Name("town_training.make_vec_env"),
            Name(
                "town_training.vec_env.TownVecEnv",
                members="observation_layout action_masks sample_actions position state",
            ),
            Name("town_training.ModulePolicy", members=""),
            Name("town_training.MovePolicy", members=""),
            Name("town_training.Soap", constructor=True, members=""),
        ],
    ),
}

"""Games under rule variants: each game keeps its own rules, through every interface."""

import copy
import hashlib
import json
import pickle

import gymnasium
import numpy as np
import pytest

import town_envs
from tests.naive import RULES
from town_envs import town_builders_v0
from town_envs.records import Record

GAME = "town_builders"
TRAIN = town_envs.rule_variants(GAME, "train", 40)
OTHER_CARD = {"row_slots": [4, 4, 2], "row_vp": [3, 0, 50], "reward": "win"}
MIXES = {
    GAME: [*TRAIN[:12], OTHER_CARD, {}],
    "town66": [{"max_exchanges": 0}, {"max_exchanges": 40, "draw_after_last_tile": False}, {}],
    "town66_solo": [{"flips": 0}, {"flips": 6}],
}


def index_among(variants, options):
    """Return the index of the variant that `options` has, from a list of complete variants."""
    return next(i for i, each in enumerate(variants) if each.items() <= options.items())


def played(games, moves):
    step = games.reset()
    for _ in range(moves):
        step = games.step(games.sample_actions())
    return step


@pytest.mark.parametrize(
    ("game", "players"), [(GAME, 3), (GAME, 5), ("town66", 3), ("town66_solo", 1)]
)
def test_a_mixed_batch_agrees_with_the_naive_rules_move_by_move(game, players):
    size = {"num_players": players} if players > 1 else {}
    games, rules = town_envs.batch(game, 10, seed=1, variants=MIXES[game], **size), RULES[game]
    step, seen = games.reset(), set()
    for _ in range(160):
        actions = games.sample_actions()
        options, before = zip(
            *[(games.options_of(i), games.position(i)) for i in range(10)], strict=True
        )
        moves = [games.action_name(i, action) for i, action in enumerate(actions)]
        for i, mask in enumerate(step.action_mask):
            names = sorted(games.action_name(i, action) for action in np.flatnonzero(mask))
            assert names == rules.legal_moves(before[i], options[i])
        step = games.step(actions)
        for i, own in enumerate(options):
            after = games.final_position(i) if step.terminated[i] else games.position(i)
            assert after == rules.after(before[i], moves[i], own, outcome=after)
            assert step.rewards[i].tolist() == pytest.approx(rules.rewards(before[i], after, own))
            assert not step.terminated[i] or rules.is_possible_deal(
                games.position(i), games.options_of(i)
            )
            seen.add(json.dumps(own))
    assert len(seen) > 0.7 * len(MIXES[game])


@pytest.mark.parametrize("observe_rules", [False, True])
def test_a_variants_game_is_the_game_that_its_options_and_the_seed_give(observe_rules):
    mixed, endings = town_builders_v0.env(variants=MIXES[GAME], observe_rules=observe_rules), set()
    for seed in range(8):
        mixed.reset(seed=seed)
        alone = town_builders_v0.env(**mixed.options)
        alone.reset(seed=seed)
        endings.add(mixed.options["last_round"])
        while not mixed.terminations["player_0"]:
            seen, size = mixed.observation(), len(alone.observation())
            assert np.array_equal(seen[:size], alone.observation()) and not seen[size:].any()
            variant = f"variant {mixed.states.records['variant_index'][0]} " * observe_rules
            expected = alone.information_state().replace("sees ", f"sees {variant}", 1)
            assert mixed.information_state() == expected
            action = town_envs.agents.make_agent("greedy", seed).act(mixed)
            assert action == town_envs.agents.make_agent("greedy", seed).act(alone)
            mixed.step(action), alone.step(action)
        assert mixed.rewards == alone.rewards
    assert endings == {"cut", "finish"}


@pytest.mark.parametrize("opponent", ["greedy", "ppo"])
def test_gymnasium_draws_a_variant_for_each_episode(opponent):
    env = gymnasium.make("TownBuilders-v0", variants=TRAIN, opponent=opponent).unwrapped
    drawn = set()
    for _ in range(12):
        env.reset(seed=None if drawn else 0)
        drawn.add(index_among(TRAIN, env.options))
        assert sorted(env.legal_moves().values()) == RULES[GAME].legal_moves(
            env.position(), env.options
        )
    assert len(drawn) > 6


@pytest.mark.parametrize("opponent", ["random", "ppo"])
def test_a_vector_environment_draws_again_when_a_game_restarts(opponent):
    envs = gymnasium.make_vec("TownBuilders-v0", 4, variants=TRAIN, opponent=opponent)
    envs.reset(seed=0)
    drawn = set()
    for _ in range(120):
        envs.step(envs.sample_actions())
        drawn.add(index_among(TRAIN, envs.options_of(2)))
    assert len(drawn) > 2 and envs.get_attr("options")[2] == envs.options_of(2)


def test_copies_snapshots_pictures_and_records_keep_each_games_rules():
    env = town_builders_v0.env(variants=TRAIN, render_mode="ansi")
    for seed in range(3):
        env.reset(seed=seed)
        for other in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env.resampled(1):
            assert (other.options, other.legal_moves()) == (env.options, env.legal_moves())
        alone = town_builders_v0.env(**env.options, render_mode="ansi")
        alone.reset(seed=seed)
        assert env.render() == alone.render() and env._repr_svg_() == alone._repr_svg_()
        record = Record.from_env(env, [min(env.legal_moves())])
        assert Record.from_json(record.to_json()).ruleset.option_values() == env.options

    games, others = (town_envs.batch(GAME, 6, seed=seed, variants=TRAIN) for seed in (0, 1))
    played(games, 5)
    others.restore(games.snapshot()[::-1])
    assert [others.options_of(5 - i) for i in range(6)] == [games.options_of(i) for i in range(6)]
    with pytest.raises(ValueError, match="not a snapshot"):
        town_envs.batch(GAME, 6, variants=TRAIN[::-1]).restore(games.snapshot())
    with pytest.raises(ValueError, match="which of the variants"):
        games.reset(positions=[games.position(0)] * 6)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"row_vp": [1, 2]}, "row_vp"),
        ({"colors": 4}, "'colors'; did you mean 'colours'"),
        ({"num_players": 4}, "may not set num_players"),
        ({"observe_rules": True}, "may not set observe_rules"),
        ({"variants": "train"}, "may not set variants"),
        ({"row_slots": [1] * 5}, "row_slots, the game has"),
        ({"row_slots": [1, 1, 1, 2, 2, 2, 2]} | {"row_vp": [1] * 7}, "field slots changes"),
        ({"start_cubes": {1}}, "start_cubes"),
        ("train", "must be a dict"),
        ({(1, 2): 3}, "must be a dict of options"),
    ],
)
def test_a_malformed_variant_is_refused_with_its_index_and_key(variant, message):
    with pytest.raises(ValueError, match=rf"variants\[2\]: .*{message}"):
        town_envs.batch(GAME, variants=[{}, TRAIN[0], variant])


@pytest.mark.parametrize("variants", [[], {"colours": 4}, "training", "train:0", "test:10001", 3])
def test_variants_must_be_a_list_or_a_split(variants):
    with pytest.raises(ValueError, match=r"variants|count"):
        town_envs.batch(GAME, variants=variants)


def test_the_splits_are_pinned_and_share_no_rule_set():
    splits = [town_envs.rule_variants(GAME, split) for split in ("train", "validation", "test")]
    texts = [json.dumps(variant) for split in splits for variant in split]
    assert len(set(texts)) == 3000 and splits[0][:40] == TRAIN
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "631003dffc39a9de"
    assert town_envs.batch(GAME, variants=splits[2], num_players=5).num_actions == 196
    for key in TRAIN[0]:
        assert len({json.dumps(variant[key]) for variant in TRAIN}) > 1
    with pytest.raises(ValueError, match="no pinned variants"):
        town_envs.rule_variants("town66", "train")


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_the_observed_rules_tell_every_option_that_affects_the_future(dtype):
    variants = [*TRAIN, OTHER_CARD]
    games = town_envs.batch(GAME, 200, seed=0, variants=variants, observe_rules=True, dtype=dtype)
    observations = played(games, 30).observation / (255 if dtype == np.uint8 else 1)
    seen = {name: field.of(observations) for name, field in games.observation_layout.items()}
    skills = ["none", "vp", "cubes", "anywhere", "same_town", "extend", "move", "swap"]
    for i in range(200):
        own = games.options_of(i)
        for name, scale, values in [
            ("row_slots", 4, own["row_slots"]),
            ("row_vp", 50, own["row_vp"]),
            ("invest", 6, [each["invest"] for each in own["characters"]]),
        ]:
            shown = np.rint(scale * seen[name][i]).tolist()
            assert shown == values + [0] * (len(shown) - len(values))
        assert np.argwhere(seen["skill"][i]).tolist() == [
            [number, skills.index(each["skill"])] for number, each in enumerate(own["characters"])
        ]
        flags = "fourth_colour", "max_only", "finishes_round", "winner_takes_all"
        keys = "colours", "colour_bonus", "last_round", "reward"
        for flag, key, value in zip(flags, keys, [4, "max_only", "finish", "win"], strict=True):
            assert seen[flag][i] == (own[key] == value)


@pytest.mark.parametrize("version", [0, 1])
def test_move_features_read_the_rules_from_the_observation_or_refuse(version):
    games = town_envs.batch(
        GAME, 24, seed=0, variants=MIXES[GAME], observe_rules=True, num_players=4
    )
    observations = played(games, 25).observation
    mixed = town_envs.move_features(games, observations, version=version)
    for i, observation in enumerate(observations):
        options = games.options_of(i) | {"observe_rules": False}
        size = town_envs.batch(GAME, **options).observation_size
        alone = town_envs.move_features(GAME, observation[None, :size], version=version, **options)
        count = alone.actions.shape[1]
        assert np.array_equal(mixed.actions[i, :count], alone.actions[0])
        assert np.array_equal(mixed.features[i, :count], alone.features[0])
    with pytest.raises(ValueError, match="rules that cannot be"):
        town_envs.move_features(games, np.zeros_like(observations))
    with pytest.raises(ValueError, match="expected observations of shape"):
        town_envs.move_features(
            games, observations[:, : games.observation_layout["row_slots"].start]
        )
    blind = town_envs.batch(GAME, 4, variants=TRAIN)
    with pytest.raises(ValueError, match="set the option observe_rules"):
        town_envs.move_features(blind, blind.reset().observation)


@pytest.mark.parametrize("observe_rules", [False, True])
def test_symmetries_keep_the_rules_and_use_no_colour_that_a_game_lacks(observe_rules):
    games = town_envs.batch(GAME, 300, seed=0, variants=TRAIN, observe_rules=observe_rules)
    step, layout = played(games, 20), games.observation_layout
    turned, action_map = town_envs.symmetric(games, step.observation, seed=0)
    start = layout["ending"].start
    assert np.array_equal(turned[:, start:], step.observation[:, start:])
    has_four = np.array([games.options_of(i)["colours"] == 4 for i in range(300)])
    before, after = (
        layout["colour"].of(each)[..., 3].sum(axis=1) for each in (step.observation, turned)
    )
    assert not after[~has_four].any() and (before != after).any() == observe_rules
    if observe_rules:
        for i, legal in enumerate(town_envs.move_features(games, turned).actions):
            assert set(legal) - {-1} == set(action_map[i, step.action_mask[i] == 1])


@pytest.mark.slow
def test_jax_deals_each_game_under_its_own_variant():
    import jax

    import town_envs.jax

    env, drawn = town_envs.jax.make(GAME, variants=TRAIN, observe_rules=True), set()
    for seed in range(6):
        state = env.init(jax.random.key(seed))
        options = env.options_of(state)
        alone = town_builders_v0.env(**options)
        alone.reset(options={"position": env.position(state)})
        assert np.array_equal(state.observation, alone.observation())
        drawn.add(index_among(TRAIN, options))
    assert len(drawn) > 3

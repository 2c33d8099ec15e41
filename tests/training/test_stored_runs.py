"""What each release stored opens, and its runs carry on."""

import base64
import io
import json
import pickle
import shutil
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CheckpointCallback

import town_envs
import town_training
from tests.fixtures.store_runs import configs, own_class
from tests.support.commands import town
from tests.support.costs import slow_if
from tests.support.paths import FIXTURES
from tests.support.short_runs import short_run, stored
from town_envs.network.finding import find_checkpoint
from town_training import load_agent, load_model, make_vec_env, save_checkpoint, train
from town_training.configs.reading import read_config
from town_training.logs import read_progress

RUNS = [
    slow_if(not name.startswith("town66-"), release, name)
    for release in (1, 2, 3)
    for name, _ in configs(release)
]


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    def unpack(release, name):
        with tarfile.open(FIXTURES / f"format{release}" / "stored.tar.xz") as archive:
            wanted = [each for each in archive if f"{each.name}/".startswith(f"./{name}/")]
            archive.extractall(tmp_path, wanted, filter="data")
        return tmp_path / name

    monkeypatch.chdir(tmp_path)
    return unpack


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_a_stored_run_resumes_and_plays(unpacked, release, name):
    run, own = unpacked(release, f"runs/{name}"), own_class(name)
    before, log, weights = find_checkpoint(run).description, read_progress(run), stored(run)
    more = f"total_timesteps={before.steps + 1}"
    train(run / "config.yaml", run, overrides=[more], resume=True, quiet=True, **own)
    after = find_checkpoint(run).description
    assert after.updates == before.updates + 1 and read_progress(run)[:-1] == log
    assert after.policy == before.policy or own
    assert stored(run).keys() == weights.keys()
    assert (
        town_envs.evaluate(load_agent(run, **own), games=2).options.items()
        >= before.options.items()
    )


@pytest.mark.parametrize("release", [1, 2, 3])
def test_a_stored_config_keeps_its_meaning_wherever_it_is_copied(unpacked, release):
    run = unpacked(release, "runs/town66-moves-self")
    again = train(shutil.copy(run / "config.yaml", "copy.yaml"), "again", quiet=True)
    assert find_checkpoint(again).description.policy == find_checkpoint(run).description.policy


@pytest.mark.parametrize("release", [1, 2, 3])
def test_a_stored_run_resumes_from_the_config_that_its_user_wrote(unpacked, release):
    run = unpacked(release, "runs/town66-moves")
    config = dict(configs(release))["town66-moves"] | {"total_timesteps": 128}
    described = find_checkpoint(train(config, run, resume=True, quiet=True)).description
    found = described.steps, described.policy.features, described.algorithm_settings["vf_coef"]
    assert found == ((128, 0, 0.1) if release < 3 else (128, 1, 0.5))


@pytest.mark.parametrize(("release", "ent_coef"), [(2, 0.0), (3, 0.2)])
@pytest.mark.parametrize("source", ["its own config", "a copy", "its user's config"])
def test_a_stored_search_goes_on_with_the_entropy_bonus_that_it_began_with(
    unpacked, release, ent_coef, source
):
    run = unpacked(release, "runs/town66-moves-search")
    before = find_checkpoint(run).description
    assert before.algorithm_settings == {}  # It holds PPO's, which it never used.
    config, out = {
        "its own config": (run / "config.yaml", run),
        "a copy": (shutil.copy(run / "config.yaml", "copy.yaml"), "again"),
        "its user's config": (dict(configs(release))["town66-moves-search"], run),
    }[source]
    more = [f"total_timesteps={before.steps + 1}"]
    out = train(config, out, overrides=more, resume=True, quiet=True)
    recorded = find_checkpoint(out).description.algorithm_settings
    assert (recorded["ent_coef"], recorded["simulations"]) == (ent_coef, 2)
    assert read_config(out / "config.yaml")[0].section_values == recorded


@pytest.mark.parametrize("release", [1, 2, 3])
def test_stored_seeds_take_one_more(unpacked, release):
    grid, config = unpacked(release, "grid"), unpacked(release, "runs/town66-moves-self")
    vary = "--vary ppo.gamma=[1]" * (release > 1)
    assert town(f"train --seeds 2 --out grid --resume {vary}", config / "config.yaml").status == 0
    summaries = [json.loads(path.read_text()) for path in grid.rglob("summary.json")]
    assert [[run["seed"] for run in each["runs"]] for each in summaries] == [[0, 1, 2]] * min(
        release, 2
    )


@pytest.mark.parametrize("release", [1, 2, 3])
@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_a_stored_zip_plays_as_its_run(unpacked, release, kind):
    model = MaskablePPO.load(unpacked(release, f"town66-{kind}.zip"))
    players = model, unpacked(release, f"runs/town66-{kind}")
    by_zip, by_run = (town_envs.evaluate(each, "town66", games=10).per_deal for each in players)
    assert by_zip == by_run


@pytest.mark.parametrize("release", [1, 2, 3])
def test_a_stored_mlp_knows_the_player_counts_that_it_was_trained_on(unpacked, release):
    run = unpacked(release, "runs/town66-mlp-tables")
    with warnings.catch_warnings(action="error"):
        town_envs.evaluate(run, games=2, num_players=4)
    with pytest.warns(UserWarning, match="num_players=2 or 4, not 3"):
        town_envs.evaluate(run, games=2, num_players=3)


@pytest.mark.slow
def test_networks_from_before_the_last_seat_was_shown_read_the_rest(unpacked):
    run, saved = unpacked(2, "runs/town_builders-mlp-finish"), unpacked(2, "finish.zip")
    model = load_model(run)
    players = run, saved, MaskablePPO.load(saved), model, save_checkpoint(model, "again")
    results = [
        town_envs.evaluate(each, "town_builders", games=30, last_round="finish", against="random")
        for each in players
    ]
    assert len(set(results[0].per_deal)) > 1
    assert all(result.per_deal == results[0].per_deal for result in results)
    assert model.learn(1).num_timesteps > 0


@pytest.mark.slow
def test_a_stored_entry_verifies_and_a_stored_data_set_is_understood(unpacked):
    assert town("verify --agent greedy --seed 0", unpacked(2, "entry.json")).status == 0
    with np.load(unpacked(2, "data.npz")) as data:
        seen, masks = data["observation"], data["action_mask"]
    moves = town_envs.move_features("town_builders", seen, last_round="finish")
    assert ((moves.actions >= 0).sum(axis=1) == masks.sum(axis=1)).all()
    assert town_envs.symmetric("town_builders", seen, last_round="finish")[0].shape == seen.shape


@pytest.mark.parametrize("release", [2, 3])
@pytest.mark.parametrize("name", ["town66-moves-soap", "town66-mlp"])
def test_a_zip_that_a_callback_stored_during_a_run_learns_on(unpacked, release, name):
    with warnings.catch_warnings(action="error"):
        model = MaskablePPO.load(
            unpacked(release, f"during/{name}_64_steps.zip"), make_vec_env("town66", 8)
        )
    assert model.learn(1, reset_num_timesteps=False).num_timesteps == 128


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_a_new_zip_names_only_public_classes(tmp_path, kind):
    saving = CheckpointCallback(8, tmp_path)
    settings = f"policy.kind={kind}", "optimizer=soap", "total_timesteps=64"
    load_model(short_run(tmp_path / "run", "town66", *settings, callback=saving)).save(
        tmp_path / "a"
    )
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    for path in tmp_path.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            for value in json.loads(archive.read("data")).values():
                if isinstance(value, dict) and ":serialized:" in value:
                    Noting(io.BytesIO(base64.b64decode(value[":serialized:"]))).load()
        assert town_envs.evaluate(MaskablePPO.load(path), "town66", games=2).games == 2
    ours = {(module, name) for module, name in named if module.startswith("town_")}
    public = {(each.__name__, name) for each in (town_envs, town_training) for name in each.__all__}
    assert ours and ours <= public

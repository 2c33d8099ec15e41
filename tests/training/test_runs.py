"""Run folders: what they hold, and how they survive interruptions."""

import errno
import os
import random
import shutil
import signal

import filelock
import numpy as np
import pytest
import torch
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.costs import slow_if
from tests.support.driving import GAMES
from tests.support.short_runs import ROLLOUT, TINY, learner_for, short_run, stored
from town_envs.network.finding import find_checkpoint
from town_envs.system import files
from town_training import logs, make_vec_env, train
from town_training.configs.reading import read_config
from town_training.learner import Learner
from town_training.logs import STEPS, read_progress
from town_training.runs.folders import RunFolder
from town_training.runs.trainer import Stopped


def steps_saved(run):
    return [checkpoint.description.steps for checkpoint in RunFolder(run).checkpoints()]


def logged(run, column=STEPS):
    return [row[column] for row in read_progress(run)]


def no_space(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def after_update(monkeypatch, number, action):
    update = Learner.update

    def update_then_act(learner):
        row = update(learner)
        if learner.run.updates == number:
            action()
        return row

    monkeypatch.setattr(Learner, "update", update_then_act)


@pytest.mark.parametrize("game", [slow_if(game != "town66", game) for game in GAMES])
def test_a_run_leaves_its_config_logs_curve_and_checkpoints(tmp_path, game):
    run = short_run(tmp_path / "a run", game, "keep_checkpoints=9")
    assert steps_saved(run) == logged(run) == [64, 128, 192, 256]
    assert {"eval/mean_reward", "train/value_loss", "time/fps"} <= read_progress(run)[-1].keys()
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("eval/mean_reward")] == logged(run)
    assert (run / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert stored(train(run / "config.yaml", tmp_path / "again", quiet=True)) == stored(run)


def test_another_seed_gives_other_weights(tmp_path):
    assert stored(short_run(tmp_path / "a")) != stored(short_run(tmp_path / "b", seed=2**63))


def test_old_checkpoints_are_thinned_and_the_best_is_kept(tmp_path, monkeypatch):
    scores = iter([0.1, 0.9, 0.2, 0.3])
    monkeypatch.setattr(Learner, "evaluate", lambda _: {"eval/mean_reward": next(scores)})
    run = short_run(tmp_path, "town66", "keep_checkpoints=1")
    assert steps_saved(run) == [128, 256]
    assert find_checkpoint(run / "best").description.steps == 128
    assert find_checkpoint(run).description.steps == 256


def test_a_run_never_takes_anothers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = short_run(None), short_run(None)
    assert (first.name, second.name) == ("town66", "town66-2")
    before = stored(first)
    with pytest.raises(ValueError, match="already holds a run"):
        short_run(first)
    with pytest.raises(ValueError, match="holds no run"):
        short_run(tmp_path, resume=True)
    with pytest.raises(ValueError, match="seed was 0, and is now 1"):
        short_run(first, seed=1, resume=True)
    with filelock.FileLock(first / ".lock"), pytest.raises(ValueError, match="right now"):
        short_run(first, resume=True)
    assert stored(first) == before


@pytest.mark.parametrize(("number", "kind"), [(signal.SIGINT, "moves"), (signal.SIGTERM, "mlp")])
def test_a_signal_saves_and_a_resume_gives_the_unbroken_runs_weights(
    tmp_path_factory, monkeypatch, number, kind
):
    settings = "checkpoint_every=1000", "self_play.snapshot_every=64", f"policy.kind={kind}"
    tmp_path, unbroken = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("unbroken")
    short_run(unbroken, "town66", *settings)
    after_update(monkeypatch, 2, lambda: os.kill(os.getpid(), number))
    with pytest.raises(Stopped):
        short_run(tmp_path, "town66", *settings)
    assert steps_saved(tmp_path) == [128]

    saved, config = stored(tmp_path, "resume"), read_config(tmp_path / "config.yaml")[0]
    reloaded = learner_for("town66", *settings, resumed=find_checkpoint(tmp_path))
    reloaded.save(tmp_path / "reloaded", None)
    assert stored(tmp_path / "reloaded", "resume") == saved
    assert {name.split("/")[1] for name in saved if name.startswith("pool")} == {"0", "1", "2"}
    assert any("exp_avg" in name for name in saved)

    short_run(tmp_path, "town66", *settings, resume=True)
    assert stored(tmp_path) == stored(unbroken)
    assert logged(tmp_path) == [64, 128, 192, 256]
    assert logged(tmp_path, "train/n_updates") == [1, 2, 3, 4]
    rates = [config.section.learning_rate * left for left in (1, 0.75, 0.5, 0.25)]
    assert logged(tmp_path, "train/learning_rate") == pytest.approx(rates)


def test_a_full_disk_loses_only_the_checkpoint_being_written(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        after_update(patch, 3, lambda: patch.setattr(files, "_flush_to_disk", no_space))
        with pytest.raises(OSError, match="No space"):
            short_run(tmp_path)
    assert sorted(os.listdir(tmp_path / "checkpoints")) == ["step_0000000064", "step_0000000128"]
    assert logged(short_run(tmp_path, resume=True)) == [64, 128, 192, 256]


def test_logs_that_cannot_be_written_are_caught_up_later(tmp_path, monkeypatch, caplog):
    log, events = tmp_path / "progress.csv", tmp_path / "tensorboard"

    def lock():
        log.unlink()
        log.mkdir()
        shutil.rmtree(events)
        events.touch()

    after_update(monkeypatch, 2, lock)
    after_update(monkeypatch, 4, log.rmdir)
    assert logged(short_run(tmp_path)) == [64, 128, 192, 256]
    assert [record.args[0] for record in caplog.records if record.name == logs.__name__] == [
        log,
        events,
    ]


def test_a_run_that_saved_nothing_leaves_its_folder_to_a_corrected_one(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        after_update(patch, 1, no_space)
        with pytest.raises(OSError, match="No space"):
            short_run(tmp_path)
    assert (tmp_path / "config.yaml").exists()
    assert logged(short_run(tmp_path, "town66", "num_envs=16")) == [128, 256]


def test_a_users_own_config_is_not_taken_for_a_dead_run(tmp_path):
    (tmp_path / "config.yaml").write_text("game: town66  # mine")
    with pytest.raises(ValueError, match="another --out"):
        short_run(tmp_path)
    assert "mine" in (tmp_path / "config.yaml").read_text()


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_training_leaves_the_callers_generators_alone(tmp_path, kind):
    def states():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()

    before = states()
    short_run(tmp_path, "town66", f"policy.kind={kind}")
    assert states() == before


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_a_callback_hears_one_run_and_can_stop_and_save_it(tmp_path, kind):
    heard = []

    class Impatient(BaseCallback):
        def _on_training_start(self):
            heard.append("start")

        def _on_rollout_end(self):
            self.logger.record("mine/calls", self.n_calls)

        def _on_step(self):
            return self.num_timesteps < 80

        def _on_training_end(self):
            heard.append("end")

    settings = f"policy.kind={kind}", "checkpoint_every=1000"
    run = short_run(tmp_path / "a", "town66", *settings, callback=Impatient())
    assert (heard, steps_saved(run), logged(run, "mine/calls")) == (
        ["start", "end"],
        [128],
        [8, 10],
    )
    short_run(run, "town66", *settings, resume=True)
    assert stored(run) == stored(short_run(tmp_path / "b", "town66", *settings))


def test_a_run_pins_its_agents_and_takes_a_checkpoint_as_one(tmp_path):
    first = short_run(tmp_path / "first")
    opponents = f"self_play.opponents={{greedy: 1, greedy-v0: 2, '{first}': 1}}"
    run = short_run(
        tmp_path / "second", "town66", opponents, f"evaluation.against=[greedy, '{first}']"
    )
    written = read_config(run / "config.yaml")[0]
    assert written.self_play.opponents == {"greedy-v0": 3, str(first): 1}
    train(run / "config.yaml", overrides=["total_timesteps=320"], resume=True, quiet=True)
    assert {"eval/greedy_2_players", f"eval/{first}_2_players"} <= read_progress(run)[-1].keys()


def test_a_resume_passes_over_damaged_checkpoints_and_a_torn_log(tmp_path):
    run = short_run(tmp_path)
    damaged = find_checkpoint(run).folder / "weights.safetensors"
    damaged.write_bytes(damaged.read_bytes()[:200])
    with (run / "progress.csv").open("a") as log:
        log.write("\0\0\0\n320,0.5,1e")
    assert find_checkpoint(run).description.steps == 192
    short_run(run, resume=True)
    assert find_checkpoint(run).description.steps == 256
    assert logged(run) == [64, 128, 192, 256]


def test_a_resume_starts_afresh_or_stops_at_once_or_goes_further(tmp_path):
    run = short_run(tmp_path / "new", resume=True)
    log = (run / "progress.csv").read_bytes()
    assert (short_run(run, resume=True) / "progress.csv").read_bytes() == log
    short_run(run, "town66", f"total_timesteps={5 * ROLLOUT}", resume=True)
    assert logged(run) == [64, 128, 192, 256, 320]


def test_a_resume_spoils_nothing_that_it_cannot_or_need_not_carry_on(tmp_path):
    run = short_run(tmp_path)
    for path in run.glob("checkpoints/*/resume.safetensors"):
        path.unlink()
    before = {path: path.read_bytes() for path in run.rglob("[!.]*.*")}
    short_run(run, "town66", "total_timesteps=5", resume=True)
    with pytest.raises(ValueError, match="start_from"):
        short_run(run, "town66", "total_timesteps=999", resume=True)
    with pytest.raises(ValueError, match=r"evaluation\.against was"):
        short_run(run, "town66", "evaluation.against=[random]", resume=True)
    assert {path: path.read_bytes() for path in run.rglob("[!.]*.*")} == before


def test_a_run_resumes_from_its_own_config_and_leaves_a_users_copy_alone(tmp_path):
    run = short_run(tmp_path, "town66", "keep_checkpoints=1")
    folder = find_checkpoint(run).folder
    copy = shutil.copytree(folder, f"{folder}_keep")
    assert train(run / "config.yaml", overrides=["total_timesteps=512"], resume=True) == run
    assert find_checkpoint(copy).description.steps == 256


def test_fine_tuning_starts_from_the_checkpoints_weights(tmp_path):
    first = short_run(tmp_path / "first")
    config = {key: value for key, value in TINY.items() if key != "policy"}
    config |= {"game": "town66", "seed": 5, "start_from": str(first)}
    tuned = train(config, tmp_path / "tuned", overrides=["ppo.learning_rate=1e-30"], quiet=True)
    assert stored(tuned) == stored(first)
    with pytest.raises(ValueError, match="trained on town66-v0, not town66_solo-v0"):
        train(config | {"game": "town66_solo"}, tmp_path / "wrong")
    assert not (tmp_path / "wrong").exists()


def test_torch_gets_the_configs_threads_for_the_run_alone(tmp_path):
    before, during = torch.get_num_threads(), []

    def note(*_):
        during.append(torch.get_num_threads())
        return True

    short_run(tmp_path, "town66", f"threads={before + 1}", "policy.kind=mlp", callback=note)
    assert (set(during), torch.get_num_threads()) == ({before + 1}, before)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["device=cuda:99"], "cuda:99 is not available"),
        (["device=cuda:200"], "cuda:200 is not available"),
        ([f"policy.net_arch={[4096] * 8}", "self_play.snapshot_every=1"], "over the limit of 2 GB"),
        (["ppo.n_steps=1e5", "num_envs=4096"], r"ppo\.n_steps=100,000 moves need .* GB of memory"),
        (
            ["policy.net_arch=[4096]", "num_envs=1e5", "self_play.opponents={'search:2': 1}"],
            r"policy\.net_arch=\[4096\].* GB of memory",
        ),
        ([f"num_envs={10**400}"], "num_envs must be"),
        (["policy.features=9"], "version of the features"),
    ],
)
def test_what_cannot_run_is_refused_before_any_work(tmp_path, overrides, message):
    with pytest.raises(ValueError, match=message):
        short_run(tmp_path / "run", "town66", *overrides)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("game", "override", "message"),
    [
        ("town66", "ppo.batch_size=65", "more than num_envs × n_steps"),
        ("town66", "ppo.batch_size=63", "minibatch of one move"),
        ("town66", "self_play.player_counts=[2, 5]", "num_players must be"),
        ("town66", "self_play.opponents={gredy: 1}", "did you mean 'greedy'"),
        ("town66", "self_play.opponents={self: 0}", "at least one weight"),
        ("town66", "evaluation.against=[self]", "unknown opponent"),
        ("town66", "policy.kind=cnn", "--import"),
        ("town66", "policy={kind: mlp, features: 1}", "mlp takes no features"),
        ("town66", "search.games=2", "only with algorithm: search"),
        ("town66", "algorithm=search", "not ppo"),
        ("town66_solo", "self_play.snapshots=2", "has no opponents"),
    ],
)
def test_settings_that_cannot_work_together_are_named(game, override, message):
    with pytest.raises(ValueError, match=message):
        read_config(TINY | {"game": game}, [override])


@pytest.mark.parametrize("kind", ["moves", "mlp"])
def test_what_callbacks_average_and_dump_is_logged(tmp_path, kind):
    class Averaging(BaseCallback):
        def _on_step(self):
            self.logger.record_mean("mine/ten", 10)
            return True

    scoring = MaskableEvalCallback(make_vec_env("town66", 2), eval_freq=12, verbose=0)
    run = short_run(tmp_path, "town66", f"policy.kind={kind}", callback=[Averaging(), scoring])
    rows = read_progress(run)
    assert {row["mine/ten"] for row in rows if "mine/ten" in row} == {10}
    assert [row[STEPS] for row in rows if "callback/eval/mean_reward" in row] == [96, 192]
    assert [row[STEPS] for row in rows if "eval/mean_reward" in row] == [64, 128, 192, 256]

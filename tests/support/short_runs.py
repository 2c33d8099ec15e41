"""Training runs of a second or so."""

from pathlib import Path

from safetensors.numpy import load_file

from town_envs.network.finding import find_checkpoint
from town_training import train
from town_training.learner import Learner
from town_training.runs import planning
from town_training.runs.folders import RunFolder

ROLLOUT = 64
TINY = {
    "num_envs": 8,
    "total_timesteps": 4 * ROLLOUT,
    "checkpoint_every": ROLLOUT,
    "policy": {"net_arch": [8]},
    "ppo": {"n_steps": 8, "batch_size": 32},
    "evaluation": {"games": 8},
}


def short_run(folder, game="town66", *overrides, **arguments):
    return train(TINY | {"game": game}, folder, overrides=overrides, quiet=True, **arguments)


def learner_for(game, *overrides, resumed=None):
    """Ready to `update`, with no folder."""
    config = planning.read(TINY | {"game": game}, overrides)[0]
    return Learner(planning.plan({}, config, RunFolder(Path("nowhere")), resume=False), resumed)


def stored(run, name="weights"):
    """The latest checkpoint's arrays, as bytes that compare exactly."""
    arrays = load_file(find_checkpoint(run).folder / f"{name}.safetensors")
    return {key: array.tobytes() for key, array in arrays.items()}

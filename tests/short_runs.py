"""Training runs of a second or so."""

from safetensors.numpy import load_file

from town_training import train
from town_training.runs.folders import find_checkpoint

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


def stored(run, name="weights"):
    """The latest checkpoint's arrays, as bytes that compare exactly."""
    arrays = load_file(find_checkpoint(run).folder / f"{name}.safetensors")
    return {key: array.tobytes() for key, array in arrays.items()}

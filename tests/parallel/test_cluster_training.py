"""Training on a Dask cluster gives the weights that it gives here."""

import json
import os
import signal

import pytest
from stable_baselines3.common.callbacks import BaseCallback

from tests.support.clusters import local_cluster
from tests.support.commands import town
from tests.support.short_runs import TINY, short_run, stored
from tests.training.test_expert_iteration import run

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(threads_per_worker=2) as started:
        yield started


def test_runs_that_share_a_worker_do_not_share_their_chance(cluster, tmp_path):
    config = tmp_path / "tiny.yaml"
    config.write_text(json.dumps(TINY | {"game": "town66", "policy": {"kind": "mlp"}}))
    line = f"train --seeds 0,1,2,3 --cluster {cluster.scheduler_address} --out"
    assert town(line, tmp_path / "away", config).status == 0
    for seed in range(4):
        here = short_run(tmp_path / str(seed), "town66", "policy={kind: mlp}", seed=seed)
        assert stored(tmp_path / "away" / f"seed_{seed}") == stored(here)


def test_learning_from_search_survives_a_workers_death(cluster, tmp_path):
    with distributed.Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())

    class Killer(BaseCallback):
        def _on_rollout_start(self):
            if self.n_calls == 1:
                os.kill(victim, signal.SIGKILL)

        def _on_step(self):
            return True

    away = run(tmp_path / "away", cluster=cluster.scheduler_address, callback=Killer())
    assert stored(away, "resume") == stored(run(tmp_path / "here"), "resume")

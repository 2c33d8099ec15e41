"""A study on a real Dask scheduler."""

import pytest

from tests.arena.balance.test_balance import STUDY
from tests.parallel.test_cluster import cluster  # noqa: F401
from town_envs.arena.balance import run_study

pytestmark = pytest.mark.slow


def test_a_study_on_a_cluster_gives_the_local_results(cluster, tmp_path):  # noqa: F811
    remote = run_study(STUDY, tmp_path / "away", cluster=cluster.scheduler_address)
    assert remote == run_study(STUDY, tmp_path / "here")

"""A Dask cluster that stays on 127.0.0.1."""

import pytest


def local_cluster(threads_per_worker):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=2,
        threads_per_worker=threads_per_worker,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )

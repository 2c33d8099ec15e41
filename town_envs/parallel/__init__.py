"""Runs chunks of work in worker processes or on a Dask cluster."""

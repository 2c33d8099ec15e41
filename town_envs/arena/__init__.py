"""Plays games between agents, for evaluation, benchmarks, data sets and balance studies."""

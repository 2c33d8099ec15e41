"""Run folders, with their checkpoints and logs, and grids of runs."""

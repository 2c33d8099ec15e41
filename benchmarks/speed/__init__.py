"""The speed benchmark that `make bench` runs. docs/performance.md describes its method."""

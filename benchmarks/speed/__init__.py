"""The speed benchmark that `make bench` runs. docs/reference/performance.md has its method."""

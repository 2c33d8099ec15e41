"""Reads trained networks and runs them in compiled code. This package does not need torch."""

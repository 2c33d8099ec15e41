"""Utilities for the operating system: files, signals, locks, memory, cores and progress output."""

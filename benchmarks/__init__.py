"""Measurements behind the figures in docs/. They are no part of the installed package."""

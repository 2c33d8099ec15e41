"""TOWN66 for two to four players."""

"""Town Builders, for three to five players."""

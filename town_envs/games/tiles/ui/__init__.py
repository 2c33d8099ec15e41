"""What people are shown of the tile games."""

"""Code that helps agents choose moves in Town Builders. The rules do not use it."""

"""Code that helps agents choose moves in TOWN66. The rules do not use it."""

"""Code that helps agents choose moves in TOWN66 solo. The rules do not use it."""

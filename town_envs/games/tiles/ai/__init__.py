"""Code that helps agents choose moves in TOWN66 and TOWN66 solo. The rules do not use it."""

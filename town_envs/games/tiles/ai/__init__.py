"""Strategy that both tile games share. The rules do not depend on it."""

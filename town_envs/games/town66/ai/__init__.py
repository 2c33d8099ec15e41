"""Strategy for TOWN66. The rules do not depend on it."""

"""Strategy for Town Builders. The rules do not depend on it."""

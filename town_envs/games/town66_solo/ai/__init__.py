"""Strategy for TOWN66 solo. The rules do not depend on it."""

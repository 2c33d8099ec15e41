"""How any loop seats its players, asks them, and tells them what happened."""

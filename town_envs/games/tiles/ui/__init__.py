"""Drawing and wording that both tile games share."""

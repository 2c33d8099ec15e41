"""The house tiles and the town, which TOWN66 and TOWN66 solo share."""

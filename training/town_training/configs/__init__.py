"""What a run is: the keys of a config, and how they are read."""

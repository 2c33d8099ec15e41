# Save a searching agent's moves as a data set, with the search's weight for each action.
town collect search:8 --game town66_solo --games 20 --out teacher.npz

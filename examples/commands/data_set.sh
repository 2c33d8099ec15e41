# A searching teacher's moves, with its weights over them.
town collect search:8 --game town66_solo --games 20 --out teacher.npz

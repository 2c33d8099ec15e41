"""Where the zips that Stable-Baselines3 saved from 0.2.0 look for their classes."""

import sys

from town_training.policies import move_policy, soap

sys.modules.update({f"{__name__}.move_policy": move_policy, f"{__name__}.soap": soap})

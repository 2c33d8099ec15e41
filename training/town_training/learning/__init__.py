"""Old module paths, which Stable-Baselines3 zips that were saved with release 0.2.0 refer to."""

import sys

from town_training.policies import move_policy, soap

sys.modules.update({f"{__name__}.move_policy": move_policy, f"{__name__}.soap": soap})

"""A convolutional policy that configs can name. Run these commands from this folder:

town train own_network.yaml --import own_network --out runs/cnn
town eval runs/cnn --import own_network
"""

from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import town_training

# In TOWN66 and TOWN66 solo, an observation begins with a 6×6 plane for each colour and for each
# shape.
PLANES = 12
TOWN = PLANES * 36


class TownPlanes(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Box, channels: int) -> None:
        super().__init__(space, channels * 36 + space.shape[0] - TOWN)
        self.town = nn.Sequential(
            nn.Conv2d(PLANES, channels, 3, padding=1), nn.ReLU(), nn.Flatten()
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        planes, rest = observations[:, :TOWN], observations[:, TOWN:]
        return torch.cat([self.town(planes.reshape(-1, PLANES, 6, 6)), rest], dim=1)


class CNN(MaskableActorCriticPolicy):
    def __init__(self, *arguments: Any, channels: int = 16, **settings: Any) -> None:
        settings["features_extractor_class"] = TownPlanes
        super().__init__(*arguments, features_extractor_kwargs={"channels": channels}, **settings)


town_training.register_policy("cnn", CNN)

"""The section `search` of a config."""

from typing import Any, ClassVar

from pydantic import Field

from town_envs.settings import MistakeError, Number, WholeNumber
from town_training.configs.algorithms import AlgorithmSettings
from town_training.configs.settings import Config, SelfPlaySettings


class SearchSettings(AlgorithmSettings):
    plays_league: ClassVar[bool] = False
    uses_cluster: ClassVar[bool] = True
    values_before_added: ClassVar[dict[str, Any]] = {"ent_coef": 0.0}

    simulations: WholeNumber = Field(32, ge=2, le=100_000, description="for each move")
    games: WholeNumber = Field(64, ge=1, le=100_000, description="played between updates")
    buffer: WholeNumber = Field(1024, ge=1, description="how many recent games are learnt from")
    reuse: Number = Field(4.0, gt=0, le=1000, description="moves learnt from, for each one played")
    batch_size: WholeNumber = Field(512, ge=1, le=100_000, description="moves in a minibatch")
    learning_rate: Number = Field(3e-4, gt=0, le=1, description="at the start; see `anneal`")
    td_lambda: Number = Field(0.9, ge=0, le=1, description="lower trusts the network's values more")
    vf_coef: Number = Field(1.0, ge=0, description="the weight of the value loss")
    ent_coef: Number = Field(0.2, ge=0, description="the entropy bonus, among the moves tried")
    epsilon: Number = Field(0.0, ge=0, le=1, description="the share of moves that explore")
    gate_games: WholeNumber = Field(
        2000,
        ge=0,
        le=1_000_000,
        description="in which a new network must beat the last; 0: no gate",
    )

    def check_with(self, config: Config) -> None:
        super().check_with(config)
        if config.self_play != SelfPlaySettings(player_counts=config.self_play.player_counts):
            fault = "algorithm: search plays only itself: of self_play it reads player_counts alone"
            raise MistakeError({"self_play": fault})


SECTION = SearchSettings

"""The `search` section of a config."""

from typing import Any, ClassVar

from pydantic import Field

from town_envs.settings import MistakeError, Number, WholeNumber
from town_training.configs.algorithms import AlgorithmSettings
from town_training.configs.settings import Config, SelfPlaySettings


class SearchSettings(AlgorithmSettings):
    """The `search` section of a config, which holds the settings of expert iteration.

    Each update has three stages. First, the `expert` search plays games against itself, using the
    best network so far. Second, a challenger network is trained on the recent games. Third, the
    challenger replaces the best network if the challenger wins a test match.

    Attributes:
        simulations: The number of simulations that the search runs for each move.
        games: The number of self-play games in each update.
        buffer: The size of the replay buffer, in games. The challenger is trained on this many of
            the most recent games.
        reuse: The number of training samples that are drawn from the replay buffer for each newly
            played move.
        batch_size: The number of positions in a minibatch.
        learning_rate: The optimizer's learning rate at the start of the run. If `anneal` is true,
            the rate decreases linearly to 0.
        td_lambda: The λ of the TD(λ) returns, which are the targets of the value function. Lower
            values rely more on the network's own value estimates, and less on the game's result.
        vf_coef: The weight of the value loss in the total loss.
        ent_coef: The weight of the entropy bonus, which is computed over the moves that the search
            tried. The bonus keeps the policy from becoming so certain that the search has too few
            moves to compare.
        epsilon: The probability that a self-play move is an exploring move. An exploring move is
            sampled from the network's policy at a high temperature, in place of the search's best
            move.
        gate_games: The number of games in the test match between the challenger and the best
            network. Both networks play the match without search. With the value 0, there is no
            match, and the challenger always replaces the best network.
    """

    plays_league: ClassVar[bool] = False
    uses_cluster: ClassVar[bool] = True
    values_before_added: ClassVar[dict[str, Any]] = {"ent_coef": 0.0}

    simulations: WholeNumber = Field(32, ge=2, le=100_000)
    games: WholeNumber = Field(64, ge=1, le=100_000)
    buffer: WholeNumber = Field(1024, ge=1)
    reuse: Number = Field(4.0, gt=0, le=1000)
    batch_size: WholeNumber = Field(512, ge=1, le=100_000)
    learning_rate: Number = Field(3e-4, gt=0, le=1)
    td_lambda: Number = Field(0.9, ge=0, le=1)
    vf_coef: Number = Field(1.0, ge=0)
    ent_coef: Number = Field(0.2, ge=0)
    epsilon: Number = Field(0.0, ge=0, le=1)
    gate_games: WholeNumber = Field(2000, ge=0, le=1_000_000)

    def check_with(self, config: Config) -> None:
        super().check_with(config)
        if config.self_play != SelfPlaySettings(player_counts=config.self_play.player_counts):
            fault = "algorithm: search plays only itself, so self_play may set only player_counts"
            raise MistakeError({"self_play": fault})


SECTION = SearchSettings

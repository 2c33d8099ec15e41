"""Draws the pictures in this folder from seeded games: python docs/images/draw.py"""

from pathlib import Path

from town_envs import AECGame
from town_envs.agents import make_agent
from town_envs.api.single.gymnasium_env import SoloEnv
from town_envs.games import find_game
from town_envs.pictures import raster, scenes
from town_envs.records import Record

FOLDER = Path(__file__).parent
SEED = 1


def played(game: str, agents: list[str]) -> Record:
    if len(agents) == 1:
        env = SoloEnv(find_game(game).ruleset())
    else:
        env = AECGame(game, num_players=len(agents))
    players = [make_agent(name, SEED) for name in agents]
    env.reset(seed=SEED)
    actions = []
    while env.legal_moves():
        actions.append(players[env.states.to_move[0]].act(env))
        env.step(actions[-1])
    env.reset(seed=SEED)
    return Record.from_env(env, actions, agents)


def save_still(record: Record, share_played: float) -> None:
    position = record.positions[int(share_played * len(record.moves))]
    picture = raster.image(scenes.picture(record.ruleset, position, 0, record.players), zoom=1.25)
    picture.save(FOLDER / f"{record.ruleset.game.name}.png", optimize=True)


def main() -> None:
    town66 = played("town66", ["search", "greedy"])
    town66.save_gif(FOLDER / "town66.gif", seat=0)
    save_still(town66, 0.6)
    save_still(played("town66_solo", ["greedy"]), 0.9)
    save_still(played("town_builders", ["greedy", "random", "greedy", "random"]), 0.8)


if __name__ == "__main__":
    main()

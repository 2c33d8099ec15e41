"""The command `town compile`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command("compile")
def compile_games(
    games: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="GAME",
            show_default="every game",
            help="The names of the games to compile.",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            help="The number of processes that compile at the same time.",
            show_default="one for each core",
        ),
    ] = None,
) -> None:
    """Compile the games and the built-in agents now, so that later programs start quickly.

    The command also compiles the training code if torch is installed, and the JAX environments if
    JAX is installed. Run the command when you build a container image or set up a cluster. To
    choose the folder for the compiled code, set the environment variable `NUMBA_CACHE_DIR`.
    """
    from town_envs.games import GAMES, find_game
    from town_envs.system.hardware import cores
    from town_training.warming import compile_all

    chosen = list(dict.fromkeys(map(find_game, games or GAMES)))
    compile_all(chosen, cores() if workers is None else workers)
    print(f"Compiled {', '.join(game.id for game in chosen)}")

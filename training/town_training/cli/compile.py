"""`town compile`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command("compile")
def compile_games(
    games: Annotated[
        list[str] | None, typer.Argument(metavar="[GAME]...", show_default="every game")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Processes to compile in.", show_default="one for each core")
    ] = None,
) -> None:
    """Compile everything now, so that nothing waits for it later."""
    from town_envs.games import GAMES, find_game
    from town_envs.system.hardware import cores
    from town_training.warming import compile_all

    chosen = list(dict.fromkeys(map(find_game, games or GAMES)))
    compile_all(chosen, cores() if workers is None else workers)
    print(f"Compiled {', '.join(game.id for game in chosen)}")

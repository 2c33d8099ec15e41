"""`town play` and `town replay`."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes any free one.")
]
Browser = Annotated[bool, typer.Option(help="Open the page in the default browser.")]


@commands.command()
def play(
    checkpoints: Annotated[
        list[str] | None,
        typer.Argument(help="Checkpoints or run folders to offer beside the built-in agents."),
    ] = None,
    port: Port = 8066,
    browser: Browser = True,
    seed: Annotated[int | None, typer.Option(min=0, help="Deal the same games each time.")] = None,
) -> None:
    """Play against the agents in a browser."""
    _require_server("town play")
    from town_envs.play.menu import Menu
    from town_envs.play.server import listen, serve
    from town_envs.play.table import Table
    from town_training.agents import agent_for, trained_on

    paths = {f"checkpoint {number}": path for number, path in enumerate(checkpoints or [], 1)}
    variants = {}
    with listen(port) as listener:
        for label, path in paths.items():
            if (ruleset := trained_on(path)) is None:
                raise ValueError(f"{path} is not a checkpoint or a run folder")
            agent_for(path, ruleset)
            variants[f"options of {label}"] = ruleset
            print(f"{label}: {path}, for {ruleset.game.id}")
        serve(Table(Menu(agent_for, paths, variants), seed).app(), listener, open_browser=browser)


@commands.command()
def replay(
    record: Annotated[Path, typer.Argument(help="A game saved by `town eval` or `town play`.")],
    gif: Annotated[
        Path | None, typer.Option(help="Write an animation to this file, and start no server.")
    ] = None,
    seat: Annotated[
        int | None, typer.Option(help="Show only what this seat saw, instead of everything.")
    ] = None,
    port: Port = 8067,
    browser: Browser = True,
) -> None:
    """Step through a saved game in a browser, or write it as an animation."""
    from town_envs.records import Record

    game = Record.load(record)
    if gif is not None:
        if gif.expanduser().resolve() == record.expanduser().resolve():
            raise ValueError(f"--gif would overwrite the record {record}")
        game.save_gif(gif, seat)
        print(f"Wrote {gif}")
        return
    _require_server("town replay")
    from town_envs.play.replay import replay_app
    from town_envs.play.server import listen, serve

    with listen(port) as listener:
        serve(replay_app(game, seat), listener, open_browser=browser)


def _require_server(feature: str) -> None:
    from town_envs.core.checks import require

    for module in ("starlette", "uvicorn"):
        require(module, "play", feature)

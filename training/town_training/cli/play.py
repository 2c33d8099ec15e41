"""`town play` and `town replay`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from town_envs.agents import BatchedAgent
    from town_envs.core.game import Ruleset

commands = typer.Typer()

Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 takes any free one.")
]
Browser = Annotated[bool, typer.Option(help="Open the page in the default browser.")]
MoreAgents = Annotated[
    list[str] | None,
    typer.Argument(
        help="Players to offer beside the built-in ones: a checkpoint, search:N, module:name..."
    ),
]


@commands.command()
def play(
    players: MoreAgents = None,
    port: Port = 8066,
    browser: Browser = True,
    seed: Annotated[int | None, typer.Option(min=0, help="Deal the same games each time.")] = None,
) -> None:
    """Play against the agents in a browser."""
    _require_server("town play")
    from town_envs.arena.balance.recommended import recommended_rulesets
    from town_envs.arena.evaluation.rotation import wide_enough
    from town_envs.games import GAMES
    from town_envs.play.app import GameApp
    from town_envs.play.menu import Menu, is_shown
    from town_envs.play.server import listen, serve
    from town_envs.play.warming import warm_up_in_background
    from town_training.cli.lineup import agent_named

    with listen(port) as listener:
        labelled = _labelled(players or [])
        agents = {f"options of {label}": agent_named(name) for label, name in labelled.items()}
        variants = {
            note: wide_enough(agent.trained_on.base, [agent])
            for note, agent in agents.items()
            if agent.trained_on
        }
        menu = Menu(_resolve, labelled, variants, recommended_rulesets())
        _introduce(labelled, menu.rulesets())
        for game in GAMES:
            if not is_shown(game):
                print(f"{game.id} is not on the menu: it needs a drawing.py and a wording.py")
        warm_up_in_background(menu, menu.rulesets())
        serve(GameApp(menu, seed).app(), listener, open_browser=browser)


@commands.command()
def replay(
    record: Annotated[Path, typer.Argument(help="A game saved by `town eval` or `town play`.")],
    players: MoreAgents = None,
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
    from town_envs.checks import InputError
    from town_envs.records import Record

    game = Record.load(record)
    if gif is not None:
        if players:
            raise InputError("players review a game in the browser, so they do not go with --gif")
        if gif.expanduser().resolve() == record.expanduser().resolve():
            raise InputError(f"--gif would overwrite the record {record}")
        game.save_gif(gif, seat)
        print(f"Wrote {gif}")
        return
    _require_server("town replay")
    from town_envs.play.menu import Menu
    from town_envs.play.replay import replay_app
    from town_envs.play.server import listen, serve
    from town_envs.play.warming import warm_up_in_background

    with listen(port) as listener:
        labelled = _labelled(players or [])
        _introduce(labelled, [game.ruleset])
        menu = Menu(_resolve, labelled)
        app = replay_app(game, seat, menu)
        warm_up_in_background(menu, [game.ruleset])
        serve(app, listener, open_browser=browser)


def _labelled(names: Sequence[str]) -> dict[str, str]:
    """Each player by what the page calls it, which is never a path."""
    from town_envs.agents.registry import is_known_name, is_path

    labelled, checkpoints = {}, 0
    for name in names:
        search, at, _ = name.partition("@") if is_known_name(name) else ("", "", name)
        label = name
        if at or (not search and is_path(name)):
            checkpoints += 1
            label = f"{search}{at}checkpoint {checkpoints}"
        labelled[label] = name
    return labelled


def _introduce(labelled: dict[str, str], rulesets: Sequence["Ruleset"]) -> None:
    """Say where each player can play, and refuse one that was asked for and can play nowhere."""
    from town_envs.agents.registry import offered

    for name in offered():
        try:
            _resolve(name, rulesets[0])
        except (ValueError, OSError, ImportError) as error:
            print(f"{name} is not on the menu: {error}")
    for label, name in labelled.items():
        agent, games, refusal = _resolve(name, rulesets[0]), [], None
        for ruleset in rulesets:
            try:
                agent.check(ruleset)
                games.append(ruleset.game.id)
            except ValueError as error:
                refusal = refusal or error
        if not games:
            from town_envs.checks import InputError

            raise InputError(f"{name} cannot play here: {refusal}")
        print(f"{f'{label}: ' * (label != name)}{name}, for {', '.join(dict.fromkeys(games))}")


def _resolve(name: str, _: "Ruleset") -> "BatchedAgent":
    from town_training.cli.lineup import agent_named

    return agent_named(name)


def _require_server(feature: str) -> None:
    from town_envs.checks import require

    for module in ("starlette", "uvicorn"):
        require(module, "play", feature)

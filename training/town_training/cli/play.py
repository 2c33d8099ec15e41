"""The commands `town play` and `town replay`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from town_envs.agents import BatchedAgent
    from town_envs.core.game import Ruleset

commands = typer.Typer()

Port = Annotated[
    int,
    typer.Option(
        min=0,
        max=65535,
        help="The port on which the server listens. The value 0 chooses any free port. The server "
        "accepts connections only on 127.0.0.1.",
    ),
]
Browser = Annotated[bool, typer.Option(help="Whether to open the page in your default browser.")]
MoreAgents = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="AGENT",
        help="Agents to add to the page's menu, next to the built-in agents. Examples are a "
        "checkpoint's folder, a run's folder, `search:50` and `module:name`. The menu shows a "
        "folder as `checkpoint 1`, `checkpoint 2` and so on.",
    ),
]


@commands.command()
def play(
    agents: MoreAgents = None,
    port: Port = 8066,
    browser: Browser = True,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="The seed of the deals. With a seed, the server deals the same games every time "
            "it is started.",
        ),
    ] = None,
) -> None:
    """Play against the agents in your browser.

    The command starts a web server on this machine. On the page, you choose a game, your seat, and
    an agent for each other seat. Games are lost when the server stops, unless you save their
    records from the page. This command needs the `play` extra.
    """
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
        labelled = _labelled(agents or [])
        loaded = {f"options of {label}": agent_named(name) for label, name in labelled.items()}
        variants = {
            note: wide_enough(agent.trained_on.members[0], [agent])
            for note, agent in loaded.items()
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
    record: Annotated[
        Path,
        typer.Argument(
            metavar="RECORD",
            help="The saved game: a JSON file from `town eval --record` or from the page of `town "
            "play`.",
        ),
    ],
    agents: MoreAgents = None,
    gif: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Write the game to this file as an animated GIF, and do not start the server. The "
            "game may have at most 1,000 moves.",
        ),
    ] = None,
    seat: Annotated[
        int | None,
        typer.Option(
            help="Show only what the player in this seat could see. Seats are numbered from 0. "
            "Without this option, all hidden tiles are shown."
        ),
    ] = None,
    port: Port = 8067,
    browser: Browser = True,
) -> None:
    """Step through a saved game in your browser, or save the game as an animated GIF.

    In the browser, any agent on the menu can review the game and list the most costly moves. The
    browser page needs the `play` extra, and `--gif` needs the `render` extra.
    """
    from town_envs.checks import InputError
    from town_envs.records import Record

    game = Record.load(record)
    if gif is not None:
        if agents:
            raise InputError(
                "agents can review a game only in the browser: leave out AGENT or --gif"
            )
        if gif.expanduser().resolve() == record.expanduser().resolve():
            raise InputError(f"--gif would overwrite the record {record}")
        game.save_gif(gif, seat)
        print(f"Wrote {gif}")
        return
    _require_server("town replay")
    from town_envs.arena.evaluation.rotation import wide_enough
    from town_envs.play.menu import Menu
    from town_envs.play.replay import replay_app
    from town_envs.play.server import listen, serve
    from town_envs.play.warming import warm_up_in_background
    from town_training.cli.lineup import agent_named

    with listen(port) as listener:
        labelled = _labelled(agents or [])
        reviewers = [agent_named(name) for name in labelled.values()]
        game = dataclasses.replace(game, ruleset=wide_enough(game.ruleset, reviewers))
        _introduce(labelled, [game.ruleset])
        menu = Menu(_resolve, labelled)
        app = replay_app(game, seat, menu)
        warm_up_in_background(menu, [game.ruleset])
        serve(app, listener, open_browser=browser)


def _labelled(names: Sequence[str]) -> dict[str, str]:
    """Map each agent's label on the page to the agent's name. A label never shows a path."""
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
    """Print which games each agent can play, and raise if a requested agent can play none."""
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

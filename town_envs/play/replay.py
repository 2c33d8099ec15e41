"""The requests behind `town replay`."""

from starlette.applications import Starlette
from starlette.responses import Response

from town_envs.core.checks import whole_number, with_keys
from town_envs.play.frames import frame
from town_envs.play.server import answer, application, route
from town_envs.records import Record


def replay_app(record: Record, seat: int | None = None) -> Starlette:
    """`seat` is whose view the page starts with."""

    def shown(turn: object, viewer: object) -> Response:
        moves = len(record.moves)
        moment = whole_number("turn", turn, 0, moves)
        viewing = (
            None if viewer is None else whole_number("seat", viewer, 0, len(record.players) - 1)
        )
        return answer(frame(record, moment, viewing, record.players) | {"moves": moves})

    def asked_for(body: object) -> Response:
        fields = with_keys("a frame", body, ("turn", "seat"))
        return shown(fields["turn"], fields["seat"])

    opening = shown(0, seat)
    routes = [route("GET", "/api/opening", lambda: opening), route("POST", "/api/frame", asked_for)]
    return application("replay.html", routes)

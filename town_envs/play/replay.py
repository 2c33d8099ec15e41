"""The web application of `town replay`."""

import hashlib

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import Response

from town_envs.checks import with_keys
from town_envs.play.frames import moment
from town_envs.play.menu import Menu
from town_envs.play.review import Reviews
from town_envs.play.server import answer, application, route
from town_envs.records import Record


def replay_app(record: Record, seat: int | None = None, menu: Menu | None = None) -> Starlette:
    """Build the application that shows one record.

    The page starts with the view of `seat`. `menu` has the agents that can review the game.
    """
    reviewers = menu or Menu()
    opening, reviews = moment(record, 0, seat, record.players), Reviews(reviewers, record)

    # A page may stay open after its server stops, and a new server on that port may have another
    # record.
    own_id = hashlib.sha256(record.to_json().encode()).hexdigest()[:16]

    def opened() -> Response:
        agents = reviewers.agents(record.ruleset)
        return answer(opening | {"id": own_id, "agents": agents, "about": reviewers.about()})

    def require_ours(name: str) -> None:
        if name != own_id:
            raise HTTPException(404, "the server now shows another record. Reload to see it")

    def asked_for(name: str, body: object) -> Response:
        require_ours(name)
        fields = with_keys("a frame", body, ("turn", "seat"))
        return answer(moment(record, fields["turn"], fields["seat"], record.players))

    def reviewed(name: str, body: object) -> Response:
        require_ours(name)
        return answer(reviews.advance(**with_keys("a review", body, ("agent", "seat"))))

    routes = [
        route("GET", "/api/opening", opened),
        route("POST", "/api/records/{name}/frame", asked_for),
        route("POST", "/api/records/{name}/review", reviewed),
    ]
    return application("replay.html", routes)

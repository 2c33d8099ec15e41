"""The requests behind `town replay`."""

from starlette.applications import Starlette
from starlette.responses import Response

from town_envs.checks import with_keys
from town_envs.play.frames import moment
from town_envs.play.menu import Menu
from town_envs.play.review import Reviews
from town_envs.play.server import answer, application, route
from town_envs.records import Record


def replay_app(record: Record, seat: int | None = None, menu: Menu | None = None) -> Starlette:
    """`seat` is whose view the page starts with, and `menu` has the agents that may review."""
    reviewers = menu or Menu()
    opening, reviews = moment(record, 0, seat, record.players), Reviews(reviewers, record)

    def opened() -> Response:
        agents = reviewers.agents(record.ruleset)
        return answer(opening | {"agents": agents, "about": reviewers.about()})

    def asked_for(body: object) -> Response:
        fields = with_keys("a frame", body, ("turn", "seat"))
        return answer(moment(record, fields["turn"], fields["seat"], record.players))

    def reviewed(body: object) -> Response:
        return answer(reviews.advance(**with_keys("a review", body, ("agent", "seat"))))

    routes = [
        route("GET", "/api/opening", opened),
        route("POST", "/api/frame", asked_for),
        route("POST", "/api/review", reviewed),
    ]
    return application("replay.html", routes)

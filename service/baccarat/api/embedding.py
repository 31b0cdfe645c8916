"""The HTTP port as an application for a host to mount."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from starlette.types import ASGIApp, Receive, Scope, Send

from baccarat.api.access import Access
from baccarat.api.dispatch import Dispatcher
from baccarat.api.transport.host_login import FindPlayer, HostLogin, signed_in
from baccarat.api.transport.http_app import HttpApp
from baccarat.api.transport.sites import parse_origin
from baccarat.house.house import House


def asgi_app(
    house: House | Callable[[], House], access: Access | FindPlayer, *, origins: Iterable[str] = ()
) -> ASGIApp:
    """Connect, gRPC-Web and the pages, to mount under any prefix and serve on the loop that opened the house.

    `house` may be a function that gives it, for a host that mounts first and opens the house in its lifespan.
    `access` may be the host's own function from a request to a player's id, or to None if nobody is signed in; that
    player has a player token's rights. `origins` are the other sites whose pages may call the services, and frame ours.
    """
    if isinstance(origins, str):
        raise TypeError("origins is a list of sites; put this one in a list")
    sites = [parse_origin(each) for each in origins]
    if not isinstance(access, Access) and not callable(access):
        raise TypeError(f"access must be an Access or a function of a request, not {type(access).__name__}")
    admitting = access if isinstance(access, Access) else HostLogin(access, sites)

    @lru_cache(maxsize=1)
    def app_of(opened: House) -> HttpApp:
        _check_house(opened, admitting)
        return HttpApp(Dispatcher(opened, admitting), sites)

    if not callable(house) or hasattr(house, "__aenter__"):
        return app_of(house)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        await app_of(house())(scope, receive, send)

    return app


def _check_house(house: object, access: Access) -> None:
    if not isinstance(house, House):
        raise TypeError(f"asgi_app needs the house of `async with open_house(...)`, not a {type(house).__name__}")
    if isinstance(access, HostLogin) and not any(signed_in("anyone").may_use(t.rules) for t in house.tables.values()):
        raise ValueError(
            "a signed-in player cannot play where the host keeps the money: "
            'give a table wallet = "credits" or "operator"'
        )

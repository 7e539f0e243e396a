"""Keeping the page to the person who started it: other users and other web sites can reach a loopback port too."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

LOOPBACK = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(port: int, token: str) -> Middleware:
    """Refuses a request unless its path begins with `token`, and it is to and from this server's own address."""
    host = f"{LOOPBACK}:{port}"
    origin = f"http://{host}"

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.path.removeprefix("/").partition("/")[0]
        has_token = secrets.compare_digest(given.encode(errors="replace"), token.encode())
        is_ours = request.headers.get("Host") == host and request.headers.get("Origin", origin) == origin
        if not (has_token and is_ours):
            raise web.HTTPForbidden(text="Open the whole address that isogloss review printed when it last started.")
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Forbid the browser to load anything from elsewhere, to take text as markup, or to keep a copy."""
    response.headers.update(_HEADERS)

"""Serving a workspace's page on the loopback address."""

import asyncio
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

import xxhash
from aiohttp import web

from isogloss.errors import IsoglossError
from isogloss.review.access import LOOPBACK, add_headers, guard
from isogloss.review.routes import Routes, explain_errors
from isogloss.review.workspace import Workspace

_PORTS = range(20_000, 30_000)  # below those that systems hand out to outgoing connections
_LARGEST_REQUEST = 32 << 20  # bytes; it may hold a day's edits, if the disk was full


def serve(workspace: Workspace, port: int | None = None, *, browser: bool = True) -> None:
    """Print the page's address, and serve it and run the model until Ctrl+C. The workspace is then closed."""

    async def run() -> None:
        async with serving(workspace, port) as address:
            print(address, flush=True)
            threading.Thread(target=workspace.learner.run, daemon=True).start()
            if browser:  # Some browsers do not return until they are closed.
                threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
            await asyncio.Event().wait()

    with closing(workspace), suppress(KeyboardInterrupt):
        asyncio.run(run())


@asynccontextmanager
async def serving(workspace: Workspace, port: int | None = None) -> AsyncIterator[str]:
    """Yields the page's address, which holds a new secret."""
    with _listen(workspace, port) as listener:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        application = web.Application(
            middlewares=[guard(port, token), explain_errors], client_max_size=_LARGEST_REQUEST
        )
        application.on_response_prepare.append(add_headers)
        application.add_routes(Routes(workspace).under(f"/{token}"))
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{LOOPBACK}:{port}/{token}/"
        finally:
            await runner.cleanup()


def _listen(workspace: Workspace, port: int | None) -> socket.socket:
    """A browser keeps unsaved edits apart for each port, so by default a folder always gets the same one."""
    usual = _PORTS[xxhash.xxh32_intdigest(os.fsencode(workspace.folder)) % len(_PORTS)]
    try:
        return socket.create_server((LOOPBACK, usual if port is None else port))
    except OSError as error:
        if port is not None:
            raise IsoglossError(f"Port {port} cannot be used ({error.strerror}). Choose another --port.") from error
        return socket.create_server((LOOPBACK, 0))

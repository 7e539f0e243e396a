import asyncio
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest
from elan_files import write_story
from reviewing import SPOKEN, InProcess, add_drafts

from isogloss.review.server import serving
from isogloss.review.workspace import Workspace


@pytest.fixture
def story(tmp_path):
    """A field worker's file with a media offset: one sentence is typed on `tx@A`, and four have drafts."""
    path = write_story(tmp_path / "field", SPOKEN, [SPOKEN[0], "", None, "", ""], offset=500)
    add_drafts(path, "tx@A", ["oka ban", "ko an ab", "bon nak", "an oka"])
    return path


@pytest.fixture
def open_folder():
    """Makes workspaces whose model runs in the test's own process."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            closing(Workspace(*arguments, worker=InProcess, **options))
        )


@pytest.fixture
def workspace(story, open_folder):
    return open_folder(story.parent)


@pytest.fixture(scope="session")
def served():
    """A context manager that serves a workspace from another thread, and yields the address."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()

    @contextmanager
    def serve(workspace, port=0):
        server = serving(workspace, port)
        address = asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()

    yield serve
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def address(workspace, served):
    with served(workspace) as address:
        yield address

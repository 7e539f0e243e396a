"""The `review` command."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from isogloss.cli import options as o

logger = logging.getLogger(__name__)


def review(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Recordings, with or without ELAN files.")],
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="The model to start from. It is never changed.")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="The pre-trained encoder of a first model, as for train.")
    ] = None,
    device: o.Device = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    port: Annotated[int | None, Option(min=0, max=65535, metavar="N", help="By default, one for each folder.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Correct drafts in the browser, while the model learns from each correction."""
    from isogloss.review.server import serve
    from isogloss.review.workspace import Workspace

    workspace = Workspace(folder, model, tier=tier, channel=channel, encoder=encoder, device=device)
    if workspace.models.current not in (None, model):
        logger.info(f"Going on with the model that has learned here before, {workspace.models.current}.")
    logger.info("Leave this window open while you work, and press Ctrl+C to stop. The page is at:")
    serve(workspace, port, browser=not no_browser)

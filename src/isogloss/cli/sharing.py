"""The commands that hand a model to others."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument

from isogloss.cli import options as o


def push(
    folder: Annotated[Path, Argument(metavar="DIR", help="A model, an adapter or a pronunciation matrix.")],
    repo: Annotated[str, Argument(metavar="REPO", help="Its name on the Hub, such as my-team/my-model.")],
    public: o.Public = False,
    include_lm: o.IncludeLm = False,
) -> None:
    """Upload to a private repository on the Hub. No audio, transcript or local path goes with it."""
    from isogloss.workflows.push import push

    push(folder, repo, public=public, include_lm=include_lm)

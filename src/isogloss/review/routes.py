"""What the page can ask for. A file is only ever named by its key in the workspace, and never by a path."""

import asyncio
import json
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError

from isogloss.corpus.writers.phrases import milliseconds
from isogloss.errors import IsoglossError
from isogloss.processing.audio import as_wav
from isogloss.review.downloads import Format, download
from isogloss.review.elan_file import Contents, ElanFile
from isogloss.review.segments import Edit, Place, Seconds, Segment
from isogloss.review.sound import waveform
from isogloss.review.workspace import Workspace

_PAGE = Path(__file__).parent / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}  # Windows may guess others.
_LONGEST_CLIP = 1800.0  # seconds


class _Sync(BaseModel):
    """The page's unsaved edits, the file and the second that it is at, and the version of that file which it has."""

    edits: list[Edit] = []
    recording: str | None = None
    second: Seconds = 0.0
    version: str | None = None


class _Stretch(BaseModel):
    recording: str
    start: Seconds
    end: Seconds
    tier: str = ""


class _Download(BaseModel):
    recording: str
    format: Format


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answer bad input with its message."""
    try:
        return await handler(request)
    except (IsoglossError, ValidationError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


class Routes:
    """Slow work goes to threads, so that sound is served during a save."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._page = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}

    def under(self, prefix: str) -> list[web.RouteDef]:
        """The routes, each beginning with `prefix`."""
        return [
            web.post(f"{prefix}/sync", self.sync),
            web.post(f"{prefix}/learn", self.learn),
            web.get(f"{prefix}/sound", self.sound),
            web.get(f"{prefix}/waveform", self.waveform),
            web.get(f"{prefix}/alternatives", self.alternatives),
            web.get(f"{prefix}/download", self.download),
            web.get(f"{prefix}/", self.page),
            web.get(f"{prefix}/{{name}}", self.page),
        ]

    async def page(self, request: web.Request) -> web.Response:
        """One of the page's own files."""
        path = self._page.get(request.match_info.get("name", "index.html"))
        if path is None:
            raise web.HTTPNotFound
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")

    async def sync(self, request: web.Request) -> web.Response:
        """Save the page's edits, and tell it all that has changed."""
        asked = _Sync.model_validate_json(await request.read())
        return web.json_response(text=await asyncio.to_thread(lambda: json.dumps(self._synced(asked))))

    async def learn(self, request: web.Request) -> web.Response:
        """Start training."""
        self._workspace.learner.ask_to_learn()
        return web.Response()

    async def sound(self, request: web.Request) -> web.Response:
        """A stretch as WAV, which every browser plays, whatever the recording's format."""
        file, stretch = self._stretch(request)
        samples = await asyncio.to_thread(file.clip(stretch.start, stretch.end).load)
        return web.Response(body=as_wav(samples), content_type="audio/wav")

    async def waveform(self, request: web.Request) -> web.Response:
        """The outline of a stretch."""
        file, stretch = self._stretch(request)
        return web.json_response(await asyncio.to_thread(waveform, file.clip(stretch.start, stretch.end)))

    async def alternatives(self, request: web.Request) -> web.Response:
        """Pairs of a draft's word and its other readings."""
        file, stretch = self._stretch(request)
        place = Place(stretch.tier, milliseconds(stretch.start), milliseconds(stretch.end))
        return web.json_response(list(self._workspace.learner.alternatives.get((file.name, place), {}).items()))

    async def download(self, request: web.Request) -> web.Response:
        """Subtitles or readable text."""
        asked = _Download.model_validate(dict(request.query))
        file = self._file(asked.recording)
        name, text = await asyncio.to_thread(download, file.name, file.contents, asked.format)
        return web.Response(text=text, headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"})

    def _synced(self, asked: _Sync) -> dict[str, Any]:
        workspace = self._workspace
        settled, failure = workspace.save(asked.edits)
        reply: dict[str, Any] = {"settled": settled, "failure": failure, "folder": str(workspace.folder)}
        file = workspace.files.get(asked.recording or "")
        workspace.visit(file, asked.second)
        if file is not None:
            contents = self._opened(file) if asked.version is None else file.contents
            if contents.version != asked.version:
                reply["file"] = _described(contents)
        return reply | workspace.overview()

    def _opened(self, file: ElanFile) -> Contents:
        try:
            self._workspace.open(file)
        except IsoglossError as error:
            return Contents(file.contents.version, problem=str(error))
        return file.contents

    def _file(self, name: str) -> ElanFile:
        if name not in self._workspace.files:
            raise web.HTTPNotFound(text="The folder has no such recording.")
        return self._workspace.files[name]

    def _stretch(self, request: web.Request) -> tuple[ElanFile, _Stretch]:
        stretch = _Stretch.model_validate(dict(request.query))
        if stretch.end - stretch.start > _LONGEST_CLIP:
            raise IsoglossError("This segment is too long to play. Cut it in ELAN.")
        return self._file(stretch.recording), stretch


def _described(contents: Contents) -> dict[str, Any]:
    names = [field.name for field in fields(Segment)]
    return {
        "version": contents.version,
        "problem": contents.problem,
        "speakers": list(contents.speakers.items()),
        "segments": [{name: getattr(segment, name) for name in names} for segment in contents.segments],
    }

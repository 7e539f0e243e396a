"""The folder under review: its ELAN files, and the recordings that have none yet."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from isogloss.corpus.readers.folder import read_folder
from isogloss.corpus.readers.folder_files import FolderFiles, stem_of
from isogloss.corpus.readers.rows import Request, Row
from isogloss.errors import IsoglossError
from isogloss.processing.audio import Clip
from isogloss.progress import with_progress
from isogloss.review.elan_file import ElanFile

logger = logging.getLogger(__name__)

WORK_FOLDER = ".isogloss-review"
"""It is hidden, so that no command reads it as part of the corpus."""

_NEW_TIER = "phrases"


def find_files(folder: Path, tiers: Sequence[str] = (), channel: int | None = None) -> dict[str, ElanFile]:
    """The files to review, by their names within `folder`. Tiers are chosen as by every other command."""
    if not folder.is_dir():
        raise IsoglossError(f"There is no folder {folder}. Give the folder that holds your recordings.")
    files = {}
    for path, rows in with_progress(sorted(_editable(folder, tiers), key=itemgetter(0)), "Reading"):
        name = path.relative_to(folder).as_posix()
        names = list(dict.fromkeys(row.tier or _NEW_TIER for row in rows))
        recording = Clip.of(rows[0].audio, channel=channel)
        files[name] = file = ElanFile(name, path, recording, names, folder / WORK_FOLDER / "originals" / name)
        file.refresh()
        file.release()
    if not files:
        raise IsoglossError(f"{folder} has nothing to review. Put recordings or ELAN files in it.")
    return files


def _editable(folder: Path, tiers: Sequence[str]) -> Iterator[tuple[Path, list[Row]]]:
    """The path that each recording's ELAN file has or will have, and the recording's rows."""
    request = Request(tuple(tiers), need_text=False)
    sources: defaultdict[Path, list[Row]] = defaultdict(list)
    for row in read_folder(folder, request):
        sources[Path(row.document or row.origin)].append(row)
    for entry in request.inventory:
        if entry.doubtful:
            logger.warning(entry.note)

    transcripts = FolderFiles.of(folder).transcripts
    for source, rows in sources.items():
        path = transcripts.get(stem_of(source), [source.with_suffix(".eaf")])[0]
        if path.suffix.lower() != ".eaf":  # A new ELAN file would be read in its place.
            logger.warning(f"{path} is not an ELAN file, so its recording is not shown.")
        elif not path.resolve().is_relative_to(folder.resolve()):
            logger.warning(f"{path} is a link to a file outside the folder, so it is not shown.")
        else:
            yield path, rows

"""A simulated corrector in `isogloss review`: how many character edits does learning save?

    python benchmarks/review_corrector.py MODEL CORPUS -o DIR [--minutes 30] [--slow] [--order file|doubt] [--batches N]

Random rows of CORPUS that MODEL has never met are joined into one recording, with a segment for each. The corrector
replaces each draft with the row's text, and after each batch waits for the new drafts. With `--slow` it takes so long
over a batch that a long round can end meanwhile. Its edits are set against those that MODEL's own drafts need.
Repeating the command goes on where `--batches` stopped it.
"""

import argparse
import json
import time
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from review_folder import join_clips, write_empty_segments
from rounds import shuffled_rows, take

from isogloss import IsoglossProcessor
from isogloss.evaluation.metrics import count_errors
from isogloss.processing.audio import Clip
from isogloss.processing.history import History, is_among, joined
from isogloss.review import jobs
from isogloss.review.rounds import BATCH_SECONDS
from isogloss.review.segments import Edit, Segment, State
from isogloss.review.worker import Worker
from isogloss.review.workspace import Workspace
from isogloss.saving import write_json

NAME = "story.eaf"
confidences: dict[float, float] = {}
"""For the start of each segment, the mean confidence of its latest draft's words."""


class InProcess(Worker):
    """Runs the jobs here, where their results can be read."""

    def run(self, job, *arguments, unless=None):
        result = job(*arguments)
        for transcript in result.transcripts if job is jobs.draft else ():
            confidences[transcript.start] = fmean([word.confidence for word in transcript.words] or [0])
        return result


def prepare(folder: Path, model: str, corpus: str, minutes: float) -> dict[float, str]:
    """Make the folder if it is new. Returns the true text for the start of each segment."""
    history = History.load(model)
    met = joined(history.trained, history.held_out)
    clips = ((row, Clip.from_row(row)) for row in shuffled_rows(corpus))
    rows = take((row for row, clip in clips if not is_among(met, clip, clip.duration())), minutes)
    recording = (folder / NAME).with_suffix(".wav")
    spans = join_clips(recording, (Clip.from_row(row).load() for row in rows))
    if not (folder / NAME).exists():
        write_empty_segments(recording, spans)
    return {start: row["text"] for (start, _), row in zip(spans, rows, strict=True)}


def drafts_in(workspace: Workspace) -> list[Segment]:
    return [segment for segment in workspace.files[NAME].contents.segments if segment.state is State.DRAFT]


def next_batch(workspace: Workspace, order: str) -> list[Segment]:
    drafts = drafts_in(workspace)
    if order == "doubt":
        drafts.sort(key=lambda segment: confidences[segment.start])
    batch = []
    while drafts and sum(segment.seconds for segment in batch) < BATCH_SECONDS:
        batch.append(drafts.pop(0))
    return batch


def draft_all(workspace: Workspace) -> None:
    while workspace.learner.step():
        pass


def confirm(workspace: Workspace, batch: list[Segment], truth: dict[float, str]) -> None:
    corrected = [replace(segment, text=truth[segment.start], state=State.CHECKED) for segment in batch]
    edits = [Edit(uuid.uuid4().hex, NAME, old.tier, (old,), (new,)) for old, new in zip(batch, corrected, strict=True)]
    settled, failure = workspace.save(edits)
    if failure or any(settled.values()):
        raise SystemExit(failure or settled)


def learn(workspace: Workspace) -> float:
    """The seconds from the end of a batch until the drafts that come next are renewed."""
    started, learner = time.monotonic(), workspace.learner
    learner.position = NAME, drafts_in(workspace)[0].start
    learner.step()
    learner.step()
    return time.monotonic() - started


def after_long_round(workspace: Workspace, batch: list[Segment]) -> list[Segment]:
    """The batch as it is once a long round has ended and renewed it. That is too late to save any of its edits."""
    workspace.learner.step()
    workspace.learner.step()
    places = {segment.place for segment in batch}
    return [segment for segment in drafts_in(workspace) if segment.place in places]


def report(batches: list[dict], left: int) -> None:
    print("| Batch | Characters | Edits, model fixed | Edits, model learning | Seconds |")
    print("|---|---|---|---|---|")
    for number, batch in enumerate(batches, 1):
        print("|", " | ".join(map(str, [number, *batch.values()])), "|")
    fixed, learning = (sum(batch[name] for batch in batches) for name in ("fixed", "learning"))
    print(
        f"\n{learning} edits in place of {fixed}: {1 - learning / max(fixed, 1):.1%} fewer. {left} segments are left."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("corpus")
    parser.add_argument("-o", dest="folder", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--slow", action="store_true", help="Type so slowly that each long round has its time.")
    parser.add_argument("--order", choices=("file", "doubt"), default="file", help="doubt takes the least sure first.")
    parser.add_argument("--batches", type=int, default=10**6, help="Stop after this many.")
    arguments = parser.parse_args()
    truth = prepare(arguments.folder, arguments.model, arguments.corpus, arguments.minutes)
    normalizer = IsoglossProcessor.from_pretrained(arguments.model).normalizer

    def count(segments: list[Segment]) -> list[list[int]]:
        """The edits that each needs, and its characters. Capitals and punctuation are not counted."""
        references = [normalizer(truth[segment.start]) for segment in segments]
        return count_errors(references, [normalizer(segment.text) for segment in segments])["cer"].tolist()

    journal = arguments.folder / ".benchmark.json"
    with closing(Workspace(arguments.folder, arguments.model, worker=InProcess)) as workspace:
        draft_all(workspace)
        if journal.exists():
            record = json.loads(journal.read_bytes())
        else:
            drafts = drafts_in(workspace)
            fixed = {str(segment.start): edits for segment, (edits, _) in zip(drafts, count(drafts), strict=True)}
            record = {"fixed": fixed, "batches": []}
        for _ in range(arguments.batches):
            if not arguments.slow:
                workspace.learner.schedule.note_long_round()  # None is then due.
            if arguments.order == "doubt":
                draft_all(workspace)
            if not (batch := next_batch(workspace, arguments.order)):
                break
            edits, characters = map(sum, zip(*count(batch), strict=True))
            fixed_edits = sum(record["fixed"][str(segment.start)] for segment in batch)
            if arguments.slow and workspace.learner.schedule.allows_long_round():
                batch = after_long_round(workspace, batch)
            confirm(workspace, batch, truth)
            seconds = round(learn(workspace)) if drafts_in(workspace) else ""
            record["batches"].append(
                {"characters": characters, "fixed": fixed_edits, "learning": edits, "seconds": seconds}
            )
            write_json(journal, record)
        report(record["batches"], len(drafts_in(workspace)))


if __name__ == "__main__":
    main()

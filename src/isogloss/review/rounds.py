"""When the model learns from the confirmed segments, and for how long.

A quick round follows each batch, so that the person soon sees its effect. It is too short to learn all that the speech
can teach, so now and then a long round goes over everything while the person types.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from isogloss.review.elan_file import ElanFile
from isogloss.review.items import Item, confirmed_items, seconds_in

BATCH_SECONDS = 60.0
"""The newly confirmed speech that starts a quick round."""
LONG_ROUND_SECONDS = 300.0
"""How long a long round takes. One is due each time that the confirmed speech passes a multiple of this."""

QUICK_ROUND: Mapping[str, Any] = {"shortest_minutes": 0.8}
"""Its length, as an option of `train`. It leaves time to renew the next drafts within a minute."""
LONG_ROUND: Mapping[str, Any] = {"max_minutes": LONG_ROUND_SECONDS / 60}

_LITTLE_SPEECH_SECONDS = 3600.0
_BOLD_LEARNING_RATE = 4e-3


def recipe_for(learned_seconds: float) -> dict[str, Any]:
    """The other options of a round, for a model that has learned so much speech."""
    arguments = {
        "replay_weight": 8.0,  # With less, so small a batch is learned by heart.
        "save_steps": 10**9,  # The dev set is scored only at the start and the end.
    }
    options = {"speeds": (1.0,), "arguments": arguments}  # Drafting has cached each segment at this speed.
    if not 0 < learned_seconds < _LITTLE_SPEECH_SECONDS:
        return options
    # A young model gains more from going far and then halfway back to its start. An older one has more to lose.
    return options | {"learning_rate": _BOLD_LEARNING_RATE, "arguments": arguments | {"averaged_checkpoints": 2}}


class Schedule:
    """Follows the confirmed segments of `files`. Those that are there at the start make no round due."""

    def __init__(self, files: Sequence[ElanFile]) -> None:
        self._files = files
        self.note_batch()
        self.note_long_round()

    def note_batch(self) -> None:
        """A round begins that takes in all that is confirmed."""
        self._taught, self._taught_at = confirmed_items(self._files), time.monotonic()

    def note_long_round(self) -> None:
        """All that was taken in has been learned at length."""
        self._stretches_revised = self._stretches_taught()

    def waiting(self) -> set[Item]:
        """The confirmed segments that no round has taken in."""
        return confirmed_items(self._files) - self._taught

    def has_batch(self) -> bool:
        """Whether a quick round is due."""
        return seconds_in(self.waiting()) >= BATCH_SECONDS

    def allows_long_round(self) -> bool:
        """Whether one is due, and would end before the next batch at the pace that the person has kept so far."""
        if self._stretches_taught() <= self._stretches_revised:
            return False
        elapsed = time.monotonic() - self._taught_at
        return seconds_in(self.waiting()) * (elapsed + LONG_ROUND_SECONDS) <= BATCH_SECONDS * elapsed

    def _stretches_taught(self) -> float:
        return seconds_in(self._taught) // LONG_ROUND_SECONDS

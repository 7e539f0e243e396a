"""The changes to a person's own tiers that the page can make. Drafting never needs them."""

from collections.abc import Collection
from xml.etree.ElementTree import SubElement

from isogloss.corpus.readers.elan import annotations_at
from isogloss.corpus.writers.elan import ElanDocument
from isogloss.corpus.writers.phrases import milliseconds
from isogloss.review.segments import RefusedError


class EditableDocument(ElanDocument):
    """An ELAN document in which a typed text can be corrected, and a speaker renamed."""

    @property
    def earliest(self) -> float:
        """The second of the recording at which its own clock starts."""
        return self._offset / 1000

    def set_text(self, tier: str, start: float, end: float, text: str) -> None:
        """Change the text of the one annotation that a tier has between two times."""
        found = annotations_at(self._root, self._offset, tier, milliseconds(start), milliseconds(end))
        if len(found) != 1:
            raise RefusedError(f"This text is spread over several annotations of the tier {tier}. Change it in ELAN.")
        value = found[0].find("ANNOTATION_VALUE")
        if value is None:
            value = SubElement(found[0], "ANNOTATION_VALUE")
        value.text = text

    def set_participant(self, tiers: Collection[str], name: str) -> None:
        """Name the speaker of those of `tiers` that the document has."""
        for tier in self._root.iterfind("TIER"):
            if tier.get("TIER_ID") in tiers:
                tier.set("PARTICIPANT", name)

"""Grouping clips of similar length, so that little work is spent on padding."""

from __future__ import annotations

from collections.abc import Sequence


def length_batches(durations: Sequence[float], seconds: float) -> list[list[int]]:
    """Indices, longest first, in batches of at most `seconds` with their padding. A longer clip goes alone."""
    batches: list[list[int]] = []
    for index in sorted(range(len(durations)), key=lambda index: -durations[index]):
        if not batches or (len(batches[-1]) + 1) * durations[batches[-1][0]] > seconds:
            batches.append([])
        batches[-1].append(index)
    return batches


def pass_seconds(device_type: str) -> float:
    """The audio in one encoder pass without gradients: enough to keep the device busy, in modest memory."""
    return 20.0 if device_type == "cpu" else 240.0

"""Stretches of time, as (start, end) in seconds."""

from collections.abc import Iterable

Span = tuple[float, float]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that touch joined and empty ones dropped."""
    joined: list[Span] = []
    for start_s, end_s in sorted(span for span in spans if span[1] > span[0]):
        if joined and start_s <= joined[-1][1] + 1e-3:
            start_s, earlier_end_s = joined.pop()
            end_s = max(end_s, earlier_end_s)
        joined.append((start_s, end_s))
    return joined


def total_seconds(spans: Iterable[Span]) -> float:
    return sum(end_s - start_s for start_s, end_s in spans)

"""The best set of spans that do not cross, by the CKY algorithm."""

from collections.abc import Mapping

Span = tuple[int, int]


def best_nested(gains: Mapping[Span, float]) -> list[Span]:
    """Of spans with positive gains, those that do not cross and gain the most together."""
    spans = sorted(gains, key=lambda span: (span[0], -span[1]))
    return _by_chart(gains) if _any_cross(spans) else spans


def _any_cross(spans: list[Span]) -> bool:
    """For spans in the order in which they open."""
    open_ends: list[int] = []
    for start, end in spans:
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < end:
            return True
        open_ends.append(end)
    return False


def _by_chart(gains: Mapping[Span, float]) -> list[Span]:
    import numpy as np  # here, so that listing the plugins does not wait for it

    words = max(end for _, end in gains)
    # The best total within each span, by (width, start) and by (width, end), so that all the
    # splits of all the spans of one width are two slices.
    by_start, by_end = np.zeros((2, words + 1, words + 1))
    for (start, end), gain in gains.items():
        by_start[end - start, start] = by_end[end - start, end] = gain
    left_width = np.zeros(by_start.shape, int)
    for width in range(2, words + 1):
        starts = words + 1 - width
        splits = by_start[1:width, :starts] + by_end[width - 1 : 0 : -1, width:]
        left_width[width, :starts] = splits.argmax(axis=0) + 1
        by_start[width, :starts] += splits.max(axis=0)
        by_end[width, width:] = by_start[width, :starts]
    spans = [(0, words)]
    for start, end in spans:  # which grows, from the top down
        if end - start > 1:
            middle = start + int(left_width[end - start, start])
            spans += [(start, middle), (middle, end)]
    return [span for span in spans if span in gains]

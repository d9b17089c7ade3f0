"""A *layout* says which seqs of a log are messages: the lengths of its runs of events and of messages, by turns.

Messages at 3, 4 and 6 are `[2, 2, 1, 1]`.
"""

from collections.abc import Iterable, Iterator, Sequence

from ..log.spans import spans_of


def layout_of(message_seqs: Iterable[int]) -> list[int]:
    layout: list[int] = []
    previous_last = 0
    for first, last in spans_of(message_seqs):
        layout += [first - previous_last - 1, last - first + 1]
        previous_last = last
    return layout


def message_seqs(layout: Sequence[int]) -> Iterator[int]:
    last = 0
    for event_count, message_count in zip(layout[::2], layout[1::2], strict=False):
        first = last + event_count + 1
        last = first + message_count - 1
        yield from range(first, last + 1)


def count_messages(layout: Sequence[int]) -> int:
    return sum(layout[1::2])

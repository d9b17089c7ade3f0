"""The system and pinned messages, which every context has. All versions of one system message share an anchor."""

import heapq
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from .system_prompts import Fingerprint

# A system message is compared with so many of the latest prompts, and as many of the other system messages.
_MOST_COMPARED = 500
_PAGE_ANCHORS = 256


class Versions(NamedTuple):
    """What is known of the times that one system message was sent, changed or not."""

    first_seq: int
    last_seq: int
    # Where it stands among the system messages, as a `seq`.
    place: int
    # Whether it was first sent before anything was said.
    is_prompt: bool
    # Of the latest version.
    fingerprint: Fingerprint


class Anchor(NamedTuple):
    """A system or pinned message, which is in every context."""

    seq: int
    tokens: int
    # Only a system message has them.
    versions: Versions | None = None

    @property
    def is_system(self) -> bool:
        """Whether it is an anchor for being a system message, and not for being pinned."""
        return self.versions is not None


# Anchors in order. A change copies only one page and the tuple of pages, however many anchors there are.
_Pages = tuple[tuple[Anchor, ...], ...]


class Anchors(Struct, frozen=True, omit_defaults=True):
    """A session's anchors. Iteration gives them all, in order."""

    # The system messages that were first sent before anything was said, and the later ones.
    prompts: _Pages = ()
    instructions: _Pages = ()
    pinned: _Pages = ()

    def __iter__(self) -> Iterator[Anchor]:
        return heapq.merge(*map(chain[Anchor].from_iterable, (self.prompts, self.instructions, self.pinned)))

    def at(self, seq: int) -> Anchor | None:
        """The anchor of the message with this `seq`."""
        pages = (pages[_page_for(pages, seq)] for pages in (self.prompts, self.instructions, self.pinned) if pages)
        return next((anchor for page in pages for anchor in page if anchor.seq == seq), None)

    def latest_system(self) -> list[Anchor]:
        """Those that a new system message may be a version of."""
        return [*_latest(self.prompts), *_latest(self.instructions)]

    def plus(self, anchor: Anchor) -> "Anchors":
        return self._changed(_plus, anchor)

    def minus(self, anchor: Anchor) -> "Anchors":
        return self._changed(_minus, anchor)

    def _changed(self, change: Callable[[_Pages, Anchor], _Pages], anchor: Anchor) -> "Anchors":
        if anchor.versions is None:
            return Anchors(self.prompts, self.instructions, change(self.pinned, anchor))
        if anchor.versions.is_prompt:
            return Anchors(change(self.prompts, anchor), self.instructions, self.pinned)
        return Anchors(self.prompts, change(self.instructions, anchor), self.pinned)


def _page_for(pages: _Pages, seq: int) -> int:
    return max(0, bisect_right(pages, seq, key=lambda page: page[0].seq) - 1)


def _plus(pages: _Pages, anchor: Anchor) -> _Pages:
    index = _page_for(pages, anchor.seq)
    page = list(pages[index]) if pages else []
    insort(page, anchor)
    return _with_page(pages, index, page)


def _minus(pages: _Pages, anchor: Anchor) -> _Pages:
    index = _page_for(pages, anchor.seq)
    return _with_page(pages, index, [other for other in pages[index] if other.seq != anchor.seq])


def _with_page(pages: _Pages, index: int, page: list[Anchor]) -> _Pages:
    """An empty page is dropped, and one that is too full is split."""
    parts = (tuple(page[start : start + _PAGE_ANCHORS]) for start in range(0, len(page), _PAGE_ANCHORS))
    return (*pages[:index], *parts, *pages[index + 1 :])


def _latest(pages: _Pages) -> Iterator[Anchor]:
    return islice(chain.from_iterable(map(reversed, reversed(pages))), _MOST_COMPARED)


def earlier_version(anchors: Anchors, new: Fingerprint, last_said_seq: int) -> Anchor | None:
    """The anchor that a system message is a version of. Of several, it is the closest, and then the latest.

    `last_said_seq` is that of the last message before it that is no system message.
    """
    candidates: list[tuple[bool, float, Anchor]] = []
    for anchor in anchors.latest_system():
        if not anchor.versions:
            continue
        earlier = anchor.versions.fingerprint
        is_same_turn = anchor.versions.last_seq > last_said_seq
        if new.is_version_of(earlier, anchor.versions.is_prompt, is_same_turn):
            candidates.append((new.is_copy_of(earlier), new.overlap(earlier), anchor))
    return max(candidates)[-1] if candidates else None


def with_system_message(
    anchors: Anchors,
    new: Anchor,
    fingerprint: Fingerprint,
    last_said_seq: int,
    is_abandoned: Callable[[int], bool],
) -> tuple[Anchors, int]:
    """The anchors once a system message has arrived, and the tokens of the version that it makes needless."""
    earlier = earlier_version(anchors, fingerprint, last_said_seq)
    if earlier is None or earlier.versions is None:
        versions = Versions(new.seq, new.seq, new.seq, is_prompt=not last_said_seq, fingerprint=fingerprint)
        return anchors.plus(new._replace(versions=versions)), 0

    others = anchors.minus(earlier)
    versions = earlier.versions._replace(last_seq=new.seq, fingerprint=fingerprint)
    is_copy = fingerprint.is_copy_of(earlier.versions.fingerprint) and not is_abandoned(earlier.seq)
    if is_copy and not _is_overruled(versions, others.latest_system(), is_abandoned):
        # It stays where it was, so that the front of the context does too.
        new = earlier
    elif is_copy or not versions.is_prompt:
        versions = versions._replace(place=new.seq)

    was_in_context = not (is_abandoned(earlier.seq) and is_abandoned(versions.first_seq))
    return others.plus(new._replace(versions=versions)), earlier.tokens if was_in_context else 0


def _is_overruled(versions: Versions, others: list[Anchor], is_abandoned: Callable[[int], bool]) -> bool:
    """Whether a later instruction stands behind this one, which must then come last to be in force again."""
    return any(
        other.versions.place > versions.place and not other.versions.is_prompt and not is_abandoned(other.seq)
        for other in others
        if other.versions
    )

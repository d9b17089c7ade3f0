"""The system and pinned messages, which every context has. All versions of one system message share an anchor."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .system_prompts import Fingerprint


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


def earlier_version(anchors: Iterable[Anchor], new: Fingerprint, last_said_seq: int) -> Anchor | None:
    """The anchor that a system message is a version of. Of several, it is the closest, and then the latest.

    `last_said_seq` is that of the last message before it that is no system message.
    """
    candidates: list[tuple[bool, float, Anchor]] = []
    for anchor in anchors:
        if not anchor.versions:
            continue
        earlier = anchor.versions.fingerprint
        is_same_turn = anchor.versions.last_seq > last_said_seq
        if new.is_version_of(earlier, anchor.versions.is_prompt, is_same_turn):
            candidates.append((new.is_copy_of(earlier), new.overlap(earlier), anchor))
    return max(candidates)[-1] if candidates else None


def with_system_message(
    anchors: tuple[Anchor, ...],
    new: Anchor,
    fingerprint: Fingerprint,
    last_said_seq: int,
    is_abandoned: Callable[[int], bool],
) -> tuple[tuple[Anchor, ...], int]:
    """The anchors once a system message has arrived, and the tokens of the version that it makes needless."""
    earlier = earlier_version(anchors, fingerprint, last_said_seq)
    if earlier is None or earlier.versions is None:
        versions = Versions(new.seq, new.seq, new.seq, is_prompt=not last_said_seq, fingerprint=fingerprint)
        return (*anchors, new._replace(versions=versions)), 0

    others = [anchor for anchor in anchors if anchor is not earlier]
    versions = earlier.versions._replace(last_seq=new.seq, fingerprint=fingerprint)
    is_copy = fingerprint.is_copy_of(earlier.versions.fingerprint) and not is_abandoned(earlier.seq)
    if is_copy and not _is_overruled(versions, others, is_abandoned):
        # It stays where it was, so that the front of the context does too.
        new = earlier
    elif is_copy or not versions.is_prompt:
        versions = versions._replace(place=new.seq)

    was_in_context = not (is_abandoned(earlier.seq) and is_abandoned(versions.first_seq))
    return tuple(sorted([*others, new._replace(versions=versions)])), earlier.tokens if was_in_context else 0


def _is_overruled(versions: Versions, others: list[Anchor], is_abandoned: Callable[[int], bool]) -> bool:
    """Whether a later instruction stands behind this one, which must then come last to be in force again."""
    return any(
        other.versions.place > versions.place and not other.versions.is_prompt and not is_abandoned(other.seq)
        for other in others
        if other.versions
    )

"""The order in which transcripts are taken in, told from the two ends of each file."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...protocol.times import format_time, now
from .feeds import open_regular
from .registry import SPECS

_END_BYTES = 1 << 14
_TIME = re.compile(rb'"(?:timestamp|startTime)": ?"(\d{4}-[^"]{5,40})"')
# A UUID without its first group, since a pattern that begins with a literal is found many times faster.
_UUID = re.compile(rb"-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}")
_CONVERSATION_ID = re.compile(rb'"sessionId": ?"([^"]+)"')
_RECORD_ID = re.compile(rb'"uuid": ?"([^"]+)"')


class _Glance(NamedTuple):
    """What a file's path and its two ends show."""

    path: Path
    first_time: bytes = b""
    mtime: int = 0
    last_time: bytes = b""
    # The UUIDs by which its conversation goes, and all that it mentions as it begins.
    own_ids: frozenset[bytes] = frozenset()
    mentioned_ids: frozenset[bytes] = frozenset()
    first_record_id: bytes = b""


def creation_order(path: Path) -> tuple[bytes, int]:
    """A sort key that puts parents before their forks: the first time stated in the file, then its mtime."""
    return _age(_glance_at(path))


def newest_first(paths: Iterable[Path]) -> list[Path]:
    """The files by their latest activity, but with each family together and in `creation_order`.

    So a parent comes before its forks and sub-agents, which are then stored right the first time. One whose family
    does not show here is read again when its parent arrives.
    """
    families = _families([_glance_at(path) for path in paths])
    families.sort(key=lambda family: max((one.last_time, one.mtime) for one in family), reverse=True)
    return [one.path for family in families for one in sorted(family, key=_age)]


def _age(glance: _Glance) -> tuple[bytes, int]:
    return glance.first_time, glance.mtime


def _glance_at(path: Path) -> _Glance:
    with suppress(OSError), open_regular(path) as file:
        status = os.fstat(file.fileno())
        head = file.read(_END_BYTES)
        tail = os.pread(file.fileno(), _END_BYTES, max(0, status.st_size - _END_BYTES))
        # A copy of a folder has new mtimes, so the stated time goes first.
        last_time = max(_TIME.findall(tail), default=_as_stated(status.st_mtime_ns))
        own_ids = _UUID.findall(os.fsencode(path.name) + b" " + _first(_CONVERSATION_ID, head))
        mentioned_ids = _UUID.findall(os.fsencode(path) + b" " + head)
        first_time, record_id = _first(_TIME, head), _first(_RECORD_ID, head)
        ids = frozenset(own_ids), frozenset(mentioned_ids)
        return _Glance(path, first_time, status.st_mtime_ns, last_time, *ids, record_id)
    return _Glance(path)


def _as_stated(mtime_ns: int) -> bytes:
    """An mtime as a transcript would state it. Some file systems hold times that no date can."""
    return format_time(min(max(0, mtime_ns // 1000), now())).encode()


def _first(pattern: re.Pattern[bytes], data: bytes) -> bytes:
    found = pattern.search(data)
    return found[1] if found else b""


def _families(glances: list[_Glance]) -> list[list[_Glance]]:
    """Group the files that are linked by traits, directly or through others."""
    known_ids = {own_id for glance in glances for own_id in glance.own_ids}
    folders = {glance.path.parent for glance in glances}
    ordered_folders = {folder for folder in folders if any(spec.hands_on_keys(folder) for spec in SPECS.values())}
    traits = [_traits(glance, known_ids, ordered_folders) for glance in glances]
    bearers: defaultdict[Hashable, list[int]] = defaultdict(list)
    for number, own_traits in enumerate(traits):
        for trait in own_traits:
            bearers[trait].append(number)

    families: list[list[_Glance]] = []
    placed: set[int] = set()
    for first in range(len(glances)):
        members: list[int] = []
        reached = [first]
        while reached:
            number = reached.pop()
            if number not in placed:
                placed.add(number)
                members.append(number)
                reached += [other for trait in traits[number] for other in bearers.pop(trait, ())]
        if members:
            families.append([glances[number] for number in sorted(members)])
    return families


def _traits(glance: _Glance, known_ids: set[bytes], ordered_folders: set[Path]) -> list[Hashable]:
    """What a file has in common with any that it was forked, copied or started from."""
    folder = glance.path.parent
    traits: list[Hashable] = [("conversation", known) for known in glance.mentioned_ids & known_ids]
    traits.append(("beginning", glance.first_time or folder))
    if glance.first_record_id:
        traits.append(("record", glance.first_record_id))
    if folder in ordered_folders:
        traits.append(("keys", folder))
    return traits

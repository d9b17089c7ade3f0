"""Masking what is quoted from a session, with all that its log shows about its secrets."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from ...protocol.jsontext import Object
from ...protocol.secrets.redaction import Redactor, named_texts, secrets_in_text
from ...protocol.secrets.remnants import Remnants
from ...protocol.slices import slices
from ...state.hooks import Mask
from ...state.sessions.history import History, fingerprint
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.recent import RecentValues
from ..sessions.reader import SessionReader

_CACHED_SESSIONS = 256
# A reading can be given up between two steps, and goes on from there.
_STEP_CHARACTERS = 1 << 20
# A secret and the name beside it are whole in one slice if they are no longer than this.
_OVERLAP = 1000
# The fields of a line that hold what someone said, ran or recorded.
_SEARCHED_FIELDS = ("content", "tool_calls", "message", "summary", "note", "task")


class _Found(NamedTuple):
    """The secrets in a log up to a seq. They hold while the line there has this fingerprint."""

    through: int = 0
    fingerprint: str = ""
    secrets: frozenset[str] = frozenset()


class SessionSecrets:
    """The secrets in the logs of the sessions that hooks quote. They are kept in memory only.

    A value that one message shows to be secret may stand bare in another. So a whole log is read before any of it is
    quoted, and after that only what is new.
    """

    def __init__(self, reader: SessionReader, feed: ChangeFeed) -> None:
        self._reader = reader
        self._found = RecentValues[str, _Found](_CACHED_SESSIONS)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        feed.on_erase(self._erase)

    async def read(self, session_id: str) -> frozenset[str]:
        """The secrets in a session's log as it now is. Call it after getting what is to be quoted."""
        async with self._locks.setdefault(session_id, asyncio.Lock()):
            session = await self._reader.get(session_id)
            history = self._reader.history(session)
            found = self._found.get(session.id) or _Found()
            while True:
                found = await self._reader.in_thread(partial(_read_on, found), history)
                self._found.put(session.id, found)
                if found.through >= session.last_seq:
                    return found.secrets

    async def _erase(self, _erasure: Erasure) -> None:
        self._found.clear()


def masker(secrets: frozenset[str]) -> Mask:
    """Make the function that masks these secrets, what is left of them, and any that a text itself shows. It blocks."""
    redactor = Redactor()
    redactor.remember(secrets)
    remnants = Remnants(secrets)

    def mask(text: str) -> str:
        redactor.learn(text)
        return remnants.mask(redactor.redact(text))

    return mask


def _read_on(found: _Found, history: History) -> _Found:
    """Take one step of a reading. It begins again if the log is not the one that was read."""
    if found.through and fingerprint(history, found.through) != found.fingerprint:
        found = _Found()
    secrets = set(found.secrets)
    through = history.session.last_seq
    characters = 0
    for line in history.raw_lines(found.through):
        for text, name in _searched_texts(line):
            # One that is known by its shape is found again in what is quoted. But a private key is known only by its
            # first line, and its other lines may be quoted without that.
            secrets.update(secrets_in_text(text, name, by_shape="PRIVATE KEY" in text))
            characters += len(text)
        if characters >= _STEP_CHARACTERS:
            through = line["seq"]
            break
    return _Found(through, fingerprint(history, through), frozenset(secrets))


def _searched_texts(line: Object) -> Iterator[tuple[str, str]]:
    for text, name in named_texts([line.get(field) for field in _SEARCHED_FIELDS]):
        for piece in slices(text, _OVERLAP):
            yield piece, name

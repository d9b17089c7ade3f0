"""Masking what is quoted from a session, with all that its log shows about its secrets."""

import asyncio
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ...protocol.jsontext import Object
from ...protocol.secrets.redaction import Redactor, named_texts, secrets_in_text
from ...protocol.secrets.remnants import Remnants
from ...protocol.slices import slices
from ...state.hooks import Mask
from ...state.sessions.history import History, fingerprint
from ...storage.hooks import SecretPlaceFiles, SecretPlaces
from ..log.change_feed import ChangeFeed, Erasure
from ..runtime.recent import RecentValues
from ..sessions.locks import Locks
from ..sessions.reader import SessionReader

_CACHED_SESSIONS = 256
# A reading can be given up between two steps, and goes on from there.
_STEP_CHARACTERS = 1 << 20
# Reading fewer lines than this again takes less time than saving the places.
_LINES_WORTH_SAVING = 200
# A secret and the name beside it are whole in one slice if they are no longer than this.
_OVERLAP = 1000
# The fields of a line that hold what someone said, ran or recorded.
_SEARCHED_FIELDS = ("content", "tool_calls", "message", "summary", "note", "task")


class _Found(NamedTuple):
    """The secrets in a log so far."""

    places: SecretPlaces = SecretPlaces()
    secrets: frozenset[str] = frozenset()
    # How far the places are on disk.
    saved_through: int = 0


class SessionSecrets:
    """The secrets in the logs of the sessions that hooks quote. They are kept in memory, and only their seqs on disk.

    A value that one message shows to be secret may stand bare in another. So a whole log is read before any of it is
    quoted, and after that only what is new.
    """

    def __init__(self, reader: SessionReader, files: SecretPlaceFiles, feed: ChangeFeed) -> None:
        self._reader = reader
        self._files = files
        self._found = RecentValues[str, _Found](_CACHED_SESSIONS)
        self._locks = Locks()
        feed.on_erase(self._erase)

    async def read(self, session_id: str) -> frozenset[str]:
        """The secrets in a session's log as it now is. Call it after getting what is to be quoted."""
        async with self._locks.session(session_id):
            session = await self._reader.get(session_id)
            history = self._reader.history(session)
            found = self._found.get(session.id)
            while True:
                found = await self._reader.in_thread(partial(self._step, found), history)
                self._found.put(session.id, found)
                if found.places.through >= session.last_seq:
                    return found.secrets

    def _step(self, found: _Found | None, history: History) -> _Found:
        if found is None or not found.places.hold_for(history):
            found = _found_at(self._files.load(history), history)
        found = _read_on(found, history)
        if found.places.through - found.saved_through < _LINES_WORTH_SAVING:
            return found
        self._files.save(history, found.places)
        return found._replace(saved_through=found.places.through)

    async def _erase(self, erasure: Erasure) -> None:
        self._found.clear()
        for session_id in erasure.session_ids:
            await asyncio.to_thread(self._files.discard, session_id)


def masker(secrets: frozenset[str]) -> Mask:
    """Make the function that masks these secrets, what is left of them, and any that a text itself shows. It blocks."""
    redactor = Redactor()
    redactor.remember(secrets)
    remnants = Remnants(secrets)

    def mask(text: str) -> str:
        redactor.learn(text)
        return remnants.mask(redactor.redact(text))

    return mask


def _found_at(places: SecretPlaces, history: History) -> _Found:
    lines = (history.raw_line(seq) or {} for seq in places.seqs)
    secrets = frozenset(secret for line in lines for secret in _secrets_in(_searched_texts(line)))
    return _Found(places, secrets, saved_through=places.through)


def _read_on(found: _Found, history: History) -> _Found:
    """Take one step of a reading."""
    secrets = set(found.secrets)
    seqs = list(found.places.seqs)
    through = history.session.last_seq
    characters = 0
    for line in history.raw_lines(found.places.through):
        texts = list(_searched_texts(line))
        if new_secrets := _secrets_in(texts) - secrets:
            secrets |= new_secrets
            seqs.append(line["seq"])
        characters += sum(len(text) for text, _name in texts)
        if characters >= _STEP_CHARACTERS:
            through = line["seq"]
            break
    places = SecretPlaces(through, fingerprint(history, through), tuple(seqs))
    return found._replace(places=places, secrets=frozenset(secrets))


def _secrets_in(texts: Iterable[tuple[str, str]]) -> set[str]:
    found: set[str] = set()
    for text, name in texts:
        # One that is known by its shape is found again in what is quoted. But a private key is known only by its
        # first line, and its other lines may be quoted without that.
        found.update(secrets_in_text(text, name, by_shape="PRIVATE KEY" in text))
    return found


def _searched_texts(line: Object) -> Iterator[tuple[str, str]]:
    for text, name in named_texts([line.get(field) for field in _SEARCHED_FIELDS]):
        for piece in slices(text, _OVERLAP):
            yield piece, name

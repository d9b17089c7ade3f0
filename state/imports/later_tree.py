"""A conversation with branches that is imported again. Its messages are matched with the log's by their ids."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import cast

from ...protocol.jsontext import Object, dumps
from ...protocol.times import parse_time
from ..log import events
from ..log.lines import amended
from ..log.messages import Message, is_earlier_stage, is_message, is_resend_of, seq_of
from ..sessions.change import Change
from ..sessions.history import History
from ..sessions.rewind import LiveHeadlines
from .items import add_event, add_message, as_message
from .metadata import SessionMetadata, id_prefix
from .sizes import MessageSizes


class LaterTree:
    """The `Extension` for a conversation of an account's export."""

    def __init__(self, items: Callable[[], Iterable[Object]], metadata: SessionMetadata, history: History) -> None:
        self._items = items
        self._metadata = metadata
        self._history = history
        self._sizes = MessageSizes()
        self._seqs_by_id: dict[str, int] = {}
        self._stored_records: set[bytes] = set()
        # What the imports before said of the conversation.
        self._earlier_title: str | None = None
        self._is_older_copy = False
        # Whether messages were appended to the session here.
        self._has_own_turns = False
        for line in history.lines():
            self._note(line)

        ids = {item["id"] for item in items() if "role" in item}
        self._has_new_messages = not ids <= self._seqs_by_id.keys()
        last_id = next(reversed(self._seqs_by_id), None)
        if not self._has_new_messages and last_id not in ids:
            self._is_older_copy = True
        self.diverges = self._has_own_turns and self._has_new_messages
        self.added = 0

    def _note(self, line: Object) -> None:
        if is_message(line):
            self._sizes.note(line)
            message_id = str(line.get("id"))
            if message_id.startswith(id_prefix(self._metadata.format)):
                self._seqs_by_id[message_id] = seq_of(line)
            else:
                self._has_own_turns = True
        elif line["type"] == "source_record":
            self._stored_records.add(dumps(line["record"]))
        elif line["type"] == "import":
            updated_at = self._metadata.updated_at
            if "updated" in line and updated_at is not None and parse_time(line["updated"]) > updated_at:
                self._is_older_copy = True
            self._earlier_title = line.get("title", self._earlier_title)

    def extend(self, change: Change) -> None:
        if self._is_older_copy and not self._has_new_messages:
            return
        # By seq, for each message that the tree has: whether it is off the live branch.
        is_abandoned: dict[int, bool] = {}
        records: list[Object] = []
        for item in self._items():
            if "role" in item:
                self._sync_message(change, item, is_abandoned)
            elif dumps(item["record"]) not in self._stored_records:
                records.append(item)
        if not self._has_own_turns:
            self._sync_branches(change, is_abandoned)
        self._sync_title(change)
        for record in records:
            # A service adds fields to all conversations at once, which is no news of any one.
            if change.lines or "unknown" in record:
                add_event(change, record)

    def _sync_message(self, change: Change, item: Object, is_abandoned: dict[int, bool]) -> None:
        """Add or amend a message, and note which branch it is on. An older copy has no say in what is live."""
        seq = self._seqs_by_id.get(item["id"])
        if seq is None:
            message = add_message(change, item)
            self._sizes.note(message)
            self.added += 1
            is_abandoned[seq_of(message)] = self._is_older_copy or "abandoned" in item
        elif not self._is_older_copy:
            is_abandoned[seq] = "abandoned" in item
            stored = cast("Message", self._history.line(seq))
            if _supersedes(as_message(item), stored):
                self._sizes.amend(change, stored, as_message(item))

    def _sync_branches(self, change: Change, is_abandoned: dict[int, bool]) -> None:
        """Make the tree's live branch the log's. A message that the tree no longer has goes with the one after it."""
        before = self._sizes.abandoned(change)
        abandoned: set[int] = set()
        # Where an export has only the live branch, a new one follows the messages that it has replaced.
        is_dropped = False
        for seq in reversed(self._sizes.seqs):
            if seq in is_abandoned:
                is_new = seq > change.before.last_seq
                is_dropped = not self._is_older_copy and (is_new or is_abandoned[seq])
                if is_abandoned[seq]:
                    abandoned.add(seq)
            elif is_dropped or seq in before:
                abandoned.add(seq)
        if abandoned != before:
            change.record(
                self._live_headlines(change, abandoned).added_to(self._sizes.rewind(change, abandoned), change.session)
            )

    def _live_headlines(self, change: Change, abandoned: set[int]) -> LiveHeadlines:
        """The headlines of the stored and the new messages, without those that are abandoned."""
        new_versions = {line["of"]: line for line in change.lines if line.get("type") == "amend"}
        headlines = LiveHeadlines()
        for line in chain(self._history.lines(), change.lines):
            if "role" in line and line["seq"] not in abandoned:
                amendment = new_versions.get(line["seq"])
                headlines.add(cast("Message", amended(line, amendment) if amendment else line))
        return headlines

    def _sync_title(self, change: Change) -> None:
        """Take over a new title, unless the user has given the session one here."""
        session = change.session
        title = self._metadata.title
        has_users_title = session.title_source == "given" and session.title != self._earlier_title
        if title and title != session.title and not has_users_title and not self._is_older_copy:
            change.record(events.Titled(title))


def _supersedes(new: Message, stored: Message) -> bool:
    """Whether a message has changed. An export that was separated from its pictures does not take those away."""
    if is_resend_of(stored, new) or _picture_count(new) < _picture_count(stored):
        return False
    return not is_earlier_stage(new, stored)


def _picture_count(message: Message) -> int:
    content = message["content"]
    return 0 if isinstance(content, str) else sum(part.get("type") == "image" for part in content)

"""The list of messages that a Gemini CLI transcript's operations build.

To compact or reset its history, Gemini CLI appends copies of the messages that it keeps, under new ids, and then
removes the old ones. Here nothing is removed, and the copies are marked as echoes.
"""

from collections.abc import Callable, Reversible
from dataclasses import dataclass

from .....protocol.jsontext import Object, dumps
from ...feeds import Position
from ...fields import as_list, as_object, as_objects, as_text
from ...parts import parts_in, text_in
from ...tree import ROOT, Tree
from .prompts import SUMMARY_PREFIX, is_boilerplate

# The reply that Gemini CLI puts after a summary.
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"


def text_of_record(record: Object) -> str:
    """A message's text, without its thoughts."""
    return _joined_text(parts_in(record.get("content")))


def _joined_text(parts: list[Object]) -> str:
    return "".join(text_in(part) for part in parts if not part.get("thought"))


def _opens_with_boilerplate(record: Object) -> bool:
    return any(is_boilerplate(text_in(part)) for part in parts_in(record.get("content"))[:1])


def _fingerprint(record: Object) -> bytes:
    """What a message has in common with its copy: its type, its text and the names of its tools."""
    parts = parts_in(record.get("content"))
    calls = as_objects(record.get("toolCalls")) or [as_object(part.get("functionCall")) for part in parts]
    responses = [as_object(part.get("functionResponse")) for part in parts]
    tool_names = [use.get("name") for use in calls + responses if use]
    text = _joined_text([part for part in parts if not is_boilerplate(text_in(part))])
    return dumps([record.get("type"), text, tool_names])


@dataclass
class Entry:
    """A message in its latest version, or a record that is not understood."""

    record: Object
    line: int
    # Where it first stood, if a read could begin there.
    position: Position | None
    # Whether it says again, under a new id, what an earlier one said.
    is_echo: bool = False
    # Whether it is the summary of a compaction.
    is_summary: bool = False


class Chat:
    """A conversation's messages, as the operations so far have left them."""

    def __init__(self, tree: Tree, require_full_read: Callable[[], None]) -> None:
        # By id, in order.
        self.entries: dict[str, Entry] = {}
        self._tree = tree
        self._require_full_read = require_full_read
        # The ids that the model would be sent, each with the id that it is a copy of, or with itself.
        self._context: dict[str, str] = {}
        # The ids of the messages that have been appended since the last record of any other kind.
        self._run: list[str] = []

    def put(self, record: Object, line: int, position: Position | None) -> bool:
        """Append a message, or replace the one that has its id. Return whether it is new."""
        message_id = as_text(record.get("id")) or f"message-{len(self.entries)}"
        if known := self.entries.get(message_id):
            known.record = record
            return False
        self.entries[message_id] = Entry(record, line, position)
        self._context[message_id] = message_id
        self._run.append(message_id)
        self._tree.begin_turn()
        self._tree.turns[message_id] = self._tree.tip
        return True

    def put_unknown(self, record: Object, line: int) -> None:
        """Keep a record that is neither a message nor an operation, in its place among the messages."""
        self.entries[f"line-{line}"] = Entry(record, line, None)

    def end_run(self) -> None:
        """Take note that something other than a new message has come."""
        self._run = []

    def set_messages(self, records: list[Object], line: int) -> None:
        """Apply a `$set` of the whole list."""
        self._require_full_read()
        self.end_run()
        kept_ids = {as_text(record.get("id")) for record in records}
        removed_ids = [message_id for message_id in self._context if message_id not in kept_ids]
        for record in records:
            if as_text(record.get("id")) in self.entries:
                self._revise(record)
            else:
                self.put(record, line, None)
        self._remove(removed_ids)

    def patch(self, patch: Object) -> None:
        """Apply a `$patch`, which revises some messages and removes others."""
        for update in (patch, *as_objects(patch.get("updates"))):
            if "id" in update:
                self._revise(update)
        if removed_ids := [as_text(message_id) for message_id in as_list(patch.get("removeIds"))]:
            self._require_full_read()
            self._remove(removed_ids)

    def rewind_to(self, message_id: str) -> None:
        """Apply a `$rewindTo`, which takes back this message and all after it."""
        self._require_full_read()
        original_id = self._context.get(message_id, message_id)
        turn = self._tree.turns.get(original_id, ROOT)
        # It can name one that an earlier rewind has taken back.
        if turn in self._tree.branch(self._tree.tip):
            self._tree.tip = self._tree.parent(turn)
        self._forget_positions()

    def hold_back_unfinished_compaction(self) -> None:
        """Mark as echoes the last messages, if they look like a compaction whose removal is not written yet."""
        start = self._start_of_summary_in_run()
        if start is None:
            return
        for message_id in self._run[start:]:
            self.entries[message_id].is_echo = True
            self.entries[message_id].position = None
        self._require_full_read()

    def _start_of_summary_in_run(self) -> int | None:
        for index, message_id in enumerate(self._run):
            text = text_of_record(self.entries[message_id].record).strip()
            if text.startswith(SUMMARY_PREFIX):
                return index
            if index > 0 and text == _ACKNOWLEDGEMENT:
                return index - 1
        return None

    def _revise(self, update: Object) -> None:
        """Take new text, and calls that were missing. The rest restates the message, with old tool output masked."""
        entry = self.entries.get(as_text(update.get("id")))
        if entry is None:
            self._require_full_read()
            return
        if text_of_record(update) not in ("", text_of_record(entry.record)):
            old_responses = [part for part in parts_in(entry.record.get("content")) if "functionResponse" in part]
            new_parts = parts_in(update.get("content"))
            if old_responses:
                new_parts = [part for part in new_parts if "functionResponse" not in part]
            entry.record = entry.record | {"content": old_responses + new_parts}
        if not entry.record.get("toolCalls") and as_objects(update.get("toolCalls")) and "type" in update:
            entry.record = entry.record | {"toolCalls": update["toolCalls"]}

    def _remove(self, removed_ids: list[str]) -> None:
        """Take messages out of the model's context, and mark their copies, which were appended just before."""
        # The ids of the originals, by fingerprint.
        originals: dict[bytes, list[str]] = {}
        for message_id in removed_ids:
            if message_id in self._context:
                original_id = self._context.pop(message_id)
                originals.setdefault(_fingerprint(self.entries[original_id].record), []).append(original_id)

        candidate_ids = self._possible_copies(self._run)
        summary = self._summary_among(candidate_ids, originals)
        if summary:
            summary.is_summary = True
        else:
            # When it resets its history, it notes the time after each copy, so the copies are not all in one run.
            across_runs = self._possible_copies(self.entries)
            if any(self.entries[message_id].record.get("type") == "gemini" for message_id in across_runs):
                candidate_ids = across_runs

        for message_id in reversed(candidate_ids):
            entry = self.entries[message_id]
            matching_ids = originals.get(_fingerprint(entry.record))
            if matching_ids or summary:
                entry.is_echo = True
            if matching_ids:
                self._context[message_id] = matching_ids.pop()
        self._forget_positions()

    def _possible_copies(self, message_ids: Reversible[str]) -> list[str]:
        """The last of these that are in the context in their own right, back to a reply that a model really gave."""
        found: list[str] = []
        for message_id in reversed(message_ids):
            record = self.entries[message_id].record
            is_from_model = record.get("tokens") or record.get("model")
            if is_from_model or self._context.get(message_id) != message_id:
                break
            found.append(message_id)
        found.reverse()
        return found

    def _summary_among(self, message_ids: list[str], originals: dict[bytes, list[str]]) -> Entry | None:
        """The summary, if the removal ends a compaction. That begins with a new user's message and a made-up reply."""
        entries = [self.entries[message_id] for message_id in message_ids]
        turns = [entry for entry in entries if not _opens_with_boilerplate(entry.record)]
        opening_types = [entry.record.get("type") for entry in turns[:2]]
        if originals and opening_types == ["user", "gemini"] and _fingerprint(turns[0].record) not in originals:
            return turns[0]
        return None

    def _forget_positions(self) -> None:
        """Let no read begin before this point, since it would have to be a full one."""
        for entry in self.entries.values():
            entry.position = None

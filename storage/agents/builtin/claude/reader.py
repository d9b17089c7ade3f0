"""Reading Claude Code's transcripts: records that form a tree by `uuid` and `parentUuid`, a line for each block."""

import re

from .....protocol.jsontext import Object, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.normalization import normalized_part
from ...feeds import Feed
from ...fields import UsageFields, as_object, as_text, read_json_object, usage_of
from ...parts import all_start_with, content_of, parts_in, split_injected, text_in
from ...reader import Reader
from ...tree import ROOT

# The records that say nothing of the conversation.
BOOKKEEPING_TYPES = set(
    """
    agent-color agent-name agent-setting agent_metadata api-request api-request-blob api-request-route
    api-request-shape atis-latch attachment attribution-snapshot content-replacement cost-state file-history-snapshot
    mode permission-mode pr-link progress queue-operation system tag tools-used worktree-state
    """.split()
)
# The field that has the title, by the type of the record. They go from the weakest to the strongest.
TITLE_FIELDS = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}

_INJECTED_PREFIXES = (
    "<command-",
    "<local-command-",
    "<task-notification",
    "<bash-",
    "<ide_",
    "<teammate",
    "[Request interrupted",
    "<system-reminder>",
    "<user-prompt-submit-hook>",
)
_BOILERPLATE_PREFIXES = ("<system-reminder>", "<local-command-", "<command-name>", "<ide_")
_REMINDER_SPAN = r"<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>"
# A reminder that begins or ends a line. One in the middle of a sentence is a quotation.
_REMINDER = re.compile(
    rf"(?:^|(?<=>)){_REMINDER_SPAN}|{_REMINDER_SPAN}(?=[ \t]*(?:$|<system-reminder>))", re.DOTALL | re.MULTILINE
)
_USAGE_FIELDS = UsageFields("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# It stands for any turn that lies before the bookmark.
_BEFORE_BOOKMARK = -1


class ClaudeReader(Reader):
    """The reader of Claude Code's transcripts."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        # The reply that further lines can add to, the id that the API gave it, and its parts so far.
        self._reply: Object | None = None
        self._reply_api_id = ""
        self._reply_parts: list[Object] = []
        self._prompt_turns: set[int] = set()
        # The record that Claude Code named as the end of the live branch, if no message has come since.
        self._leaf_id = ""
        self._summary_records: list[Object] = []
        # The file's name goes first, since a fork's copied records can still name the session that they were made in.
        stem, _, _ = feed.source.path.name.partition(".")
        self._conversation_id = stem if _UUID.fullmatch(stem) else ""

    def read_record(self, record: Object) -> None:
        kind = as_text(record.get("type"))
        uuid = as_text(record.get("uuid"))
        if uuid in self.tree.turns:
            return
        is_message = kind in ("user", "assistant") and is_object(record.get("message"))
        is_queued_prompt = kind == "attachment" and as_object(record.get("attachment")).get("type") == "queued_command"
        is_boundary = kind == "system" and record.get("subtype") == "compact_boundary"
        if is_message or is_queued_prompt or is_boundary or not self.metadata.created:
            self.note_time(record)
        if is_message or is_boundary:
            self._read_metadata(record, is_boundary)

        record_id = uuid or f"line-{self.line}"
        if is_message:
            self._read_message(record_id, kind, record)
            turn = self.tree.tip
        elif is_queued_prompt:
            # It was typed while the agent was at work.
            queued = record["attachment"]
            self._read_user_text(record_id, parts_in(queued.get("prompt")), queued, self.tree.tip)
            turn = self.tree.tip
        else:
            turn = self._parent_turn(record)
            self._read_other(kind, record)
        if uuid:
            self.tree.turns[uuid] = turn

    def _read_metadata(self, record: Object, is_boundary: bool) -> None:
        metadata = self.metadata
        session_id = as_text(record.get("sessionId") or record.get("session_id"))
        is_first = self.is_full_read and not metadata.roots
        if is_first or is_boundary:
            root_id = as_text(record.get("uuid")) or session_id
            metadata.roots.append(f"{root_id}@{self.state.get('time')}")
        if not self.is_full_read:
            return
        metadata.cwd = metadata.cwd or as_text(record.get("cwd"))
        if not metadata.id and record.get("isSidechain") and as_text(record.get("agentId")):
            self._identify_subagent(session_id, record["agentId"])
        if metadata.relation != "subagent":
            self._identify_conversation(session_id, record)

    def _identify_subagent(self, parent_id: str, agent_id: str) -> None:
        self.metadata.id = f"{parent_id}/{agent_id}"
        self.metadata.session_id = f"agent-{agent_id}"
        self.metadata.set_parent(parent_id, "subagent")
        sidecar = read_json_object(self.feed.source.path.with_suffix(".meta.json"))
        self.metadata.title = as_text(sidecar.get("description"))

    def _identify_conversation(self, session_id: str, record: Object) -> None:
        """Take its id from the record. If the record names another session too, it is a fork of that."""
        self._conversation_id = self._conversation_id or session_id
        self.metadata.id = self._conversation_id
        # Whether it has had a turn that is no sub-agent's.
        self.state["main"] = self.state.get("main") or not record.get("isSidechain")
        forked_from = as_text(as_object(record.get("forkedFrom")).get("sessionId"))
        for origin in (forked_from, as_text(record.get("requestSessionId")), session_id):
            if origin and origin != self._conversation_id:
                self.metadata.set_parent(origin, "fork")
                return

    def _parent_turn(self, record: Object) -> int:
        """The turn that the record follows."""
        preserved = as_object(as_object(record.get("compactMetadata")).get("preservedSegment"))
        parent_id = as_text(preserved.get("tailUuid") or record.get("logicalParentUuid") or record.get("parentUuid"))
        if parent_id:
            return self._turn_of(parent_id)
        has_null_parent = "parentUuid" in record and record["parentUuid"] is None
        if record.get("type") == "user" and has_null_parent and not record.get("isCompactSummary"):
            # The conversation starts anew.
            return ROOT if self.is_full_read else _BEFORE_BOOKMARK
        return self.tree.tip

    def _turn_of(self, record_id: str) -> int:
        # In a full read, a record that is not there was on a line that cannot be read. It need not end the branch.
        if_missing = self.tree.tip if self.is_full_read else _BEFORE_BOOKMARK
        return self.tree.turns.get(record_id, if_missing)

    def _read_message(self, record_id: str, kind: str, record: Object) -> None:
        if record.get("isSidechain") and self.state.get("main"):
            # Old versions wrote a sub-agent's turns among its parent's.
            self.add_event(SourceRecord(record))
        elif kind == "assistant":
            self._read_reply_line(record_id, record)
        else:
            self._read_user_line(record_id, record)

    def _read_reply_line(self, record_id: str, record: Object) -> None:
        """Add the line's blocks to the reply that they are part of."""
        message = record["message"]
        api_id = as_text(message.get("id"))
        reply = self._reply
        if reply is None or not api_id or api_id != self._reply_api_id:
            reply = self._begin_reply(record_id, record, api_id)
        for block in parts_in(message.get("content")):
            if block.get("type") == "tool_use":
                reply.setdefault("tool_calls", []).append(_tool_call(block))
            else:
                self._reply_parts.append(normalized_part(block))
        reply["content"] = content_of(self._reply_parts)
        self._leaf_id = ""
        # Every line repeats the usage, and the last has the final count of output.
        usage = usage_of(message.get("usage"), _USAGE_FIELDS)
        if usage and "origin" not in reply:
            reply["usage"] = usage

    def _begin_reply(self, record_id: str, record: Object, api_id: str) -> Object:
        # A reply and its results are one turn whatever their parents, since parallel calls look like a branch.
        self.set_bookmark(self.feed.position())
        self.tree.begin_turn()
        model = as_text(record["message"].get("model"))
        if model == "<synthetic>" or record.get("isApiErrorMessage"):
            self._reply = self.add_message(record_id, "assistant", "", origin="injected", _sd={"boilerplate": True})
        else:
            self._reply = self.add_message(record_id, "assistant", "", model=model)
        self._reply_api_id = api_id
        self._reply_parts = []
        return self._reply

    def _read_user_line(self, record_id: str, record: Object) -> None:
        """Add the line's tool results, and then whatever else it has."""
        blocks = parts_in(record["message"].get("content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        others = [block for block in blocks if block.get("type") != "tool_result"]
        for index, block in enumerate(results):
            takes_record_id = index == 0 and not others
            self._read_tool_result(record_id if takes_record_id else f"{record_id}#{index}", block)
        is_at_bookmark = not self.is_full_read and not self.tree.turns
        parent_turn = self.tree.tip if results or is_at_bookmark else self._parent_turn(record)
        if record.get("isCompactSummary"):
            self._begin_turn_after(parent_turn)
            self.add_compaction(record_id, "\n".join(text_in(block) for block in others))
        elif others:
            self._read_user_text(record_id, others, record, parent_turn)

    def _read_tool_result(self, message_id: str, block: Object) -> None:
        parts = [normalized_part(part) for part in parts_in(block.get("content"))]
        reminders = ""
        if parts:
            parts[-1], reminders = _split_trailing_reminders(parts[-1])
        call_id = as_text(block.get("tool_use_id"))
        result = self.add_message(message_id, "tool", content_of(parts), tool_call_id=call_id, reminders=reminders)
        result["is_error"] = bool(block.get("is_error"))
        self._leaf_id = ""

    def _read_user_text(self, record_id: str, blocks: list[Object], record: Object, parent_turn: int) -> None:
        user_input = split_injected(blocks, _INJECTED_PREFIXES, _REMINDER)
        if not _is_from_person(record):
            user_input = user_input.all_injected()
        self._begin_turn_after(parent_turn)
        if user_input.typed and record.get("type") == "user":
            self.set_bookmark(self.feed.position())
            self._reply = None
            self._prompt_turns.add(self.tree.tip)
        self.add_user_input(record_id, user_input, all_start_with(user_input.injected, _BOILERPLATE_PREFIXES))

    def _begin_turn_after(self, turn: int) -> None:
        """Begin a turn. Unless `turn` is the tip, that is a rewind."""
        if turn != self.tree.tip:
            self.require_full_read()
            self.tree.tip = turn
            self._reply = None
            self.bookmark = None
        self.tree.begin_turn()
        self._leaf_id = ""

    def _read_other(self, kind: str, record: Object) -> None:
        if kind == "last-prompt":
            self._leaf_id = as_text(record.get("leafUuid"))
        elif kind == "summary":
            self._summary_records.append(record)
        elif kind in TITLE_FIELDS:
            self._read_title(record)
        elif kind not in BOOKKEEPING_TYPES:
            self.add_unknown_record(record, kind)

    def _read_title(self, record: Object) -> None:
        rank = list(TITLE_FIELDS).index(record["type"])
        title = as_text(record.get(TITLE_FIELDS[record["type"]]))
        if title and rank >= self.state.get("title_rank", 0):
            self.metadata.title = title
            self.state["title_rank"] = rank

    def finish(self) -> None:
        # A file can begin with the titles of other conversations.
        for record in self._summary_records:
            if as_text(record.get("leafUuid")) in self.tree.turns:
                self._read_title(record)
        if self._leaf_id:
            self._rewind_to_leaf()

    def _rewind_to_leaf(self) -> None:
        """Apply a rewind that nothing has followed yet, which shows only in the leaf that Claude Code last named."""
        if self.bookmark:
            # So that a leaf which the next read cannot place does not cause a second full read.
            self.bookmark.state["harmless_leaf"] = self._leaf_id
        leaf_turn = self._turn_of(self._leaf_id)
        if leaf_turn == self.tree.tip or self._leaf_id == self.state.get("harmless_leaf"):
            return
        self.require_full_read()
        # A leaf that takes back no prompt has only fallen behind.
        differing_turns = set(self.tree.branch(self.tree.tip)) ^ set(self.tree.branch(leaf_turn))
        if differing_turns & self._prompt_turns:
            self.tree.tip = leaf_turn
            self.bookmark = None


def _tool_call(block: Object) -> Object:
    return {"id": as_text(block.get("id")), "name": as_text(block.get("name")), "arguments": block.get("input", {})}


def _is_from_person(record: Object) -> bool:
    return (
        not record.get("isMeta")
        and record.get("promptSource") != "system"
        and record.get("commandMode", "prompt") == "prompt"
        and as_object(record.get("origin")).get("kind", "human") == "human"
    )


def _split_trailing_reminders(part: Object) -> tuple[Object, str]:
    """The part without the reminders at its end, and those. Elsewhere, such a tag may be in what the tool read."""
    reminders = ""
    while (output := text_in(part).rstrip()).endswith("</system-reminder>"):
        before, tag, reminder = output.rpartition("<system-reminder>")
        begins_line = not before or before.endswith("\n")
        if not tag or not begins_line:
            break
        part = part | {"text": before.rstrip("\n")}
        reminders = tag + reminder + reminders
    return part, reminders

"""Reading Claude Code's transcripts: records that form a tree by `uuid` and `parentUuid`, a line for each block."""

import re

from .....protocol.jsontext import Object, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.normalization import normalized_part
from ...feeds import Feed
from ...fields import as_object, as_text, read_json_object
from ...parts import UserInput, content_of, parts_in, text_in
from ...reader import HAS_COPIES, Reader
from ...tree import ROOT
from .branches import Branches, is_never_a_rewind
from .prompt_queue import PromptQueue, Queued, unknown_operation
from .record_types import IGNORED_SUBTYPES, IGNORED_TYPES, KEPT_SUBTYPES, TITLE_FIELDS, subtype_of
from .tool_results import read_tool_result
from .usage import usage_of_reply
from .user_text import is_boilerplate, is_caveat, is_machine_text, user_input_of

# Where its request for a title failed, Claude Code has saved the error as the title.
_FAILED_TITLE = re.compile(r"API Error(?::| \()|Invalid API key ·|Credit balance is too low$|Prompt is too long$")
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
        self._branches = Branches(self.tree)
        self._queue = PromptQueue()
        # Whether the last user record announced a command that Claude Code carries out by itself.
        self._follows_caveat = False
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
        is_queued_prompt = kind == "attachment" and subtype_of(record) == "queued_command"
        is_boundary = kind == "system" and subtype_of(record) == "compact_boundary"
        if is_message or is_queued_prompt or is_boundary or not self.metadata.created:
            self.note_time(record)
        if is_message or is_boundary:
            self._read_metadata(record, is_boundary)

        record_id = uuid or f"line-{self.line}"
        if is_message:
            self._read_message(record_id, kind, record)
            turn = self.tree.tip
        elif is_queued_prompt:
            self._read_queued_attachment(record_id, record["attachment"])
            turn = self.tree.tip
        else:
            turn = self._turn_before(record, is_prompt=False)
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
        metadata.note_branch(as_text(record.get("gitBranch")))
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
        # The file of a side question or of a compaction begins with its parent's records.
        self.state[HAS_COPIES] = True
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

    def _turn_before(self, record: Object, is_prompt: bool) -> int:
        """The turn that the record follows, which is the tip unless there has been a rewind."""
        tip = self.tree.tip
        if is_never_a_rewind(record):
            return tip
        preserved = as_object(as_object(record.get("compactMetadata")).get("preservedSegment"))
        parent_id = as_text(preserved.get("tailUuid") or record.get("logicalParentUuid") or record.get("parentUuid"))
        if not parent_id:
            starts_anew = is_prompt and "parentUuid" in record and record["parentUuid"] is None
            if not starts_anew:
                return tip
            turn = ROOT if self.is_full_read else _BEFORE_BOOKMARK
        else:
            turn = self._turn_of(parent_id)
        if turn in (tip, _BEFORE_BOOKMARK) or self._branches.is_rewind(turn, is_prompt):
            return turn
        if is_prompt and parent_id:
            # A later rewind to before this prompt names the same parent, and must leave the same turns.
            self.tree.turns[parent_id] = tip
        return tip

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
        # Every line repeats the usage, and the count of output grows until it is final.
        usage = usage_of_reply(message.get("usage"))
        counted_output = reply.get("usage", {}).get("output_tokens", 0)
        if usage and "origin" not in reply and usage["output_tokens"] >= counted_output:
            reply["usage"] = usage

    def _begin_reply(self, record_id: str, record: Object, api_id: str) -> Object:
        self._add_delivered()
        self._queue.note_reply()
        self._set_bookmark_here()
        self._follows_caveat = False
        # A reply and its results are one turn whatever their parents, since parallel calls look like a branch.
        self.tree.begin_turn()
        self._branches.replies.add(self.tree.tip)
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
        if record.get("isCompactSummary"):
            self._add_delivered()
            self._begin_user_turn(record, is_prompt=False, has_results=bool(results))
            self.add_compaction(record_id, "\n".join(text_in(block) for block in others))
        elif others:
            self._read_user_text(record_id, others, record, has_results=bool(results))

    def _read_tool_result(self, message_id: str, block: Object) -> None:
        parts, reminders, has_saved_output = read_tool_result(block, self.feed.source)
        call_id = as_text(block.get("tool_use_id"))
        result = self.add_message(message_id, "tool", content_of(parts), tool_call_id=call_id, reminders=reminders)
        result["is_error"] = bool(block.get("is_error"))
        if has_saved_output:
            result["_sd"] = {"saved_output": True}
        self._leaf_id = ""

    def _read_user_text(self, record_id: str, blocks: list[Object], record: Object, has_results: bool) -> None:
        user_input = user_input_of(blocks, record, self._follows_caveat)
        self._follows_caveat = is_caveat(blocks) and len(blocks) == 1 and not user_input.typed
        is_prompt = bool(user_input.typed)
        prompt_time = as_text(record.get("timestamp")) if is_prompt else None
        removed = self._queue.note_user_record(blocks, prompt_time)
        self._take_time_of(removed)
        self._add_delivered()
        self._begin_user_turn(record, is_prompt, has_results)
        if is_prompt and not removed:
            self._set_bookmark_here()
        if is_prompt:
            self._reply = None
            self._branches.prompts.add(self.tree.tip)
        self._add_input(record_id, user_input)

    def _read_queued_attachment(self, record_id: str, attachment: Object) -> None:
        """Add what arrived while the agent was at work, and went to the model within the turn."""
        blocks = parts_in(attachment.get("prompt"))
        self._take_time_of(self._queue.note_attachment(blocks))
        self._begin_turn_after(self.tree.tip)
        self._add_input(record_id, user_input_of(blocks, attachment))

    def _take_time_of(self, removed: Queued | None) -> None:
        """Give the record the time of the queue's entry that it repeats.

        A read that ended between the two has stored the entry under another id. The time makes them match.
        """
        if removed:
            self.note_time({"timestamp": removed.timestamp})

    def _read_queue_operation(self, record: Object) -> None:
        if operation := unknown_operation(record):
            self.add_unknown_record(record, f"queue-operation/{operation}")
        if self._queue.lacks_subject_of(record):
            self.require_full_read()
        self._queue.apply(record)

    def _add_delivered(self) -> None:
        """Add what went from the queue to the model with no record of its own. It joins the turn that it came in."""
        for queued in self._queue.take_delivered():
            record_time = self.state.get("time")
            self.note_time({"timestamp": queued.timestamp})
            self._add_input(queued.id, user_input_of(queued.blocks, {}))
            self.state["time"] = record_time

    def _add_input(self, message_id: str, user_input: UserInput) -> None:
        self.add_user_input(message_id, user_input, is_boilerplate(user_input))

    def _set_bookmark_here(self) -> None:
        """Let the next read begin at this record, unless it would then miss the text of a prompt in the queue."""
        if not self._queue.has_prompts:
            self.set_bookmark(self.feed.position())

    def _begin_user_turn(self, record: Object, is_prompt: bool, has_results: bool) -> None:
        is_at_bookmark = not self.is_full_read and not self.tree.turns
        goes_on = has_results or is_at_bookmark
        self._begin_turn_after(self.tree.tip if goes_on else self._turn_before(record, is_prompt))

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
        elif kind == "queue-operation":
            self._read_queue_operation(record)
        elif kind == "relocated":
            self.metadata.later_cwd = as_text(record.get("relocatedCwd")) or self.metadata.later_cwd
        elif kind == "summary":
            self._summary_records.append(record)
        elif kind in TITLE_FIELDS:
            self._read_title(record)
        elif kind in IGNORED_SUBTYPES:
            self._read_by_subtype(kind, record)
        elif kind not in IGNORED_TYPES:
            self.add_unknown_record(record, kind)

    def _read_by_subtype(self, kind: str, record: Object) -> None:
        subtype = subtype_of(record)
        if subtype in KEPT_SUBTYPES[kind]:
            self.add_event(SourceRecord(record))
        elif subtype and subtype not in IGNORED_SUBTYPES[kind]:
            self.add_unknown_record(record, f"{kind}/{subtype}")

    def _read_title(self, record: Object) -> None:
        rank = list(TITLE_FIELDS).index(record["type"])
        title = as_text(record.get(TITLE_FIELDS[record["type"]]))
        if is_machine_text(title) or _FAILED_TITLE.match(title):
            self.metadata.refused_titles.append(title)
        elif rank >= self.state.get("title_rank", 0):
            self.metadata.title = title
            self.state["title_rank"] = rank

    def finish(self) -> None:
        self._add_delivered()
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
        if self._branches.differ_in_prompts(self.tree.tip, leaf_turn):
            self.tree.tip = leaf_turn
            self.bookmark = None


def _tool_call(block: Object) -> Object:
    return {"id": as_text(block.get("id")), "name": as_text(block.get("name")), "arguments": block.get("input", {})}

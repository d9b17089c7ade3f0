"""Claude Code's transcripts: records that form a tree by `uuid` and `parentUuid`, with a line for each block."""

import re

from .....protocol.jsontext import Object, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.log.normalization import normalized_part
from ...feeds import Feed
from ...fields import content_of, json_in, mapping, parts_in, separated, text, usage_of
from ...reader import Reader
from ...tree import ROOT

_NOT_TYPED = (
    *("<command-", "<local-command-", "<task-notification", "<bash-", "<ide_", "<teammate", "[Request interrupted"),
    *("<system-reminder>", "<user-prompt-submit-hook>"),
)
_BOILERPLATE = ("<system-reminder>", "<local-command-", "<command-name>", "<ide_")
_SPAN = r"<system-reminder>(?:(?!<system-reminder>).)*?</system-reminder>"
# One in the middle of a sentence is a quotation.
_REMINDER = re.compile(rf"(?:^|(?<=>)){_SPAN}|{_SPAN}(?=[ \t]*(?:$|<system-reminder>))", re.DOTALL | re.MULTILINE)
BOOKKEEPING_TYPES = {
    *"agent-color agent-name agent-setting api-request api-request-blob api-request-route api-request-shape".split(),
    *"atis-latch attachment attribution-snapshot content-replacement cost-state file-history-snapshot mode".split(),
    *"agent_metadata permission-mode pr-link progress queue-operation system tag tools-used worktree-state".split(),
}
# The field of each, from the weakest to the strongest.
TITLE_FIELDS = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
_MADE_UP: Object = {"origin": "injected", "_sd": {"boilerplate": True}}
_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A turn that lies before the bookmark.
_EARLIER = -1


class ClaudeReader(Reader):
    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        self._reply: Object | None = None
        self._reply_id = ""
        self._blocks: list[Object] = []
        self._prompts: set[int] = set()
        self._leaf = ""
        self._summaries: list[Object] = []
        # A fork's copied records can still name the session that they were made in.
        self._session = stem if _UUID.fullmatch(stem := feed.source.path.name.partition(".")[0]) else ""

    def take(self, record: Object) -> None:
        kind, uuid = text(record.get("type")), text(record.get("uuid"))
        if uuid in self.tree.turns:
            return
        is_turn = kind in ("user", "assistant") and is_object(record.get("message"))
        is_queued = kind == "attachment" and mapping(record.get("attachment")).get("type") == "queued_command"
        is_boundary = kind == "system" and record.get("subtype") == "compact_boundary"
        if is_turn or is_queued or is_boundary or not self.metadata.created:
            self.take_time(record)
        if is_turn or is_boundary:
            self._describe(record, is_boundary)
        name = uuid or f"line-{self.line}"
        turn = None
        if is_turn and record.get("isSidechain") and self.state.get("main"):
            # Old versions wrote a sub-agent's turns among its parent's.
            self.event(SourceRecord(record))
        elif is_turn and kind == "assistant":
            self._take_block(name, record["message"], bool(record.get("isApiErrorMessage")))
        elif is_turn:
            self._take_user(name, record)
        elif is_queued:
            # Typed while the agent was at work.
            queued = record["attachment"]
            self._take_text(name, parts_in(queued.get("prompt")), queued, self.tree.tip)
        else:
            turn = self._turn_before(record)
            self._take_other(kind, record)
        if uuid:
            self.tree.turns[uuid] = self.tree.tip if turn is None else turn

    def _describe(self, record: Object, is_boundary: bool) -> None:
        metadata, session = self.metadata, text(record.get("sessionId") or record.get("session_id"))
        if is_boundary or (self.is_full_read and not metadata.roots):
            metadata.roots.append(f"{text(record.get('uuid')) or session}@{self.state.get('time')}")
        if not self.is_full_read:
            return
        metadata.cwd = metadata.cwd or text(record.get("cwd"))
        if not metadata.id and record.get("isSidechain") and (agent := text(record.get("agentId"))):
            metadata.id, metadata.session_id = f"{session}/{agent}", f"agent-{agent}"
            metadata.parent, metadata.relation = session, "subagent"
            metadata.title = text(json_in(self.feed.source.path.with_suffix(".meta.json")).get("description"))
        if metadata.relation != "subagent":
            metadata.id = self._session = self._session or session
            self.state["main"] = self.state.get("main") or not record.get("isSidechain")
            origins = (mapping(record.get("forkedFrom")).get("sessionId"), record.get("requestSessionId"), session)
            if origin := next((one for one in map(text, origins) if one and one != metadata.id), None):
                metadata.parent, metadata.relation = origin, "fork"

    def _turn_before(self, record: Object) -> int:
        """A parent that is not there was on a line that cannot be read, and need not end the branch."""
        kept = mapping(mapping(record.get("compactMetadata")).get("preservedSegment"))
        parent = text(kept.get("tailUuid") or record.get("logicalParentUuid") or record.get("parentUuid"))
        if not parent:
            starts_anew = record.get("type") == "user" and record.get("parentUuid", "") is None
            starts_anew &= not record.get("isCompactSummary")
            return (ROOT if self.is_full_read else _EARLIER) if starts_anew else self.tree.tip
        return self.tree.turns.get(parent, self.tree.tip if self.is_full_read else _EARLIER)

    def _take_block(self, name: str, message: Object, is_error: bool) -> None:
        """A reply and its results are one turn whatever their parents, since parallel calls look like a branch."""
        reply_id, model = text(message.get("id")), text(message.get("model"))
        if self._reply is None or not reply_id or reply_id != self._reply_id:
            self.could_begin_at(self.feed.position())
            self.tree.grow()
            about = _MADE_UP if model == "<synthetic>" or is_error else {"model": model}
            self._reply, self._reply_id, self._blocks = self.say(name, "assistant", "", **about), reply_id, []
        for block in parts_in(message.get("content")):
            if block.get("type") == "tool_use":
                call = {
                    "id": text(block.get("id")),
                    "name": text(block.get("name")),
                    "arguments": block.get("input", {}),
                }
                self._reply.setdefault("tool_calls", []).append(call)
            else:
                self._blocks.append(normalized_part(block))
        self._reply["content"], self._leaf = content_of(self._blocks), ""
        # Every line repeats the usage, and the last has the final count of output.
        usage = usage_of(message.get("usage"), _USAGE)
        if usage and "origin" not in self._reply:
            self._reply["usage"] = usage

    def _take_user(self, name: str, record: Object) -> None:
        blocks = parts_in(record["message"].get("content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for n, block in enumerate(results):
            self._take_result(f"{name}#{n}" if n or len(blocks) > len(results) else name, block)
        rest = [block for block in blocks if block.get("type") != "tool_result"]
        turn = self.tree.tip if results or not (self.is_full_read or self.tree.turns) else self._turn_before(record)
        if record.get("isCompactSummary"):
            self._branch(turn)
            self.compacted(name, "\n".join(text(block.get("text")) for block in rest))
        elif rest:
            self._take_text(name, rest, record, turn)

    def _take_result(self, name: str, block: Object) -> None:
        parts = [normalized_part(part) for part in parts_in(block.get("content"))]
        reminders = ""
        # Only at the end: what a tool read may have such a tag in it too.
        while parts and (output := text(parts[-1].get("text")).rstrip()).endswith("</system-reminder>"):
            before, tag, reminder = output.rpartition("<system-reminder>")
            if not tag or before[-1:] not in ("", "\n"):
                break
            parts[-1], reminders = parts[-1] | {"text": before.rstrip("\n")}, tag + reminder + reminders
        call = text(block.get("tool_use_id"))
        result = self.say(name, "tool", content_of(parts), tool_call_id=call, reminders=reminders)
        result["is_error"], self._leaf = bool(block.get("is_error")), ""

    def _take_text(self, name: str, blocks: list[Object], about: Object, turn: int) -> None:
        typed, injected = separated(blocks, lambda said: said.startswith(_NOT_TYPED), _REMINDER)
        if (
            about.get("isMeta")
            or about.get("promptSource") == "system"
            or about.get("commandMode", "prompt") != "prompt"
            or mapping(about.get("origin")).get("kind", "human") != "human"
        ):
            typed, injected = [], injected + typed
        self._branch(turn)
        if typed and about.get("type") == "user":
            self.could_begin_at(self.feed.position())
            self._reply = None
            self._prompts.add(self.tree.tip)
        self.say_for_user(
            name, typed, injected, all(text(part.get("text")).startswith(_BOILERPLATE) for part in injected)
        )

    def _branch(self, turn: int) -> None:
        if turn != self.tree.tip:
            self.require_full_read()
            self.tree.tip, self._reply, self.bookmark = turn, None, None
        self.tree.grow()
        self._leaf = ""

    def _take_other(self, kind: str, record: Object) -> None:
        if kind == "last-prompt":
            self._leaf = text(record.get("leafUuid"))
        elif kind == "summary":
            self._summaries.append(record)
        elif kind in TITLE_FIELDS:
            self._take_title(record)
        elif kind not in BOOKKEEPING_TYPES:
            self.unknown(record, kind)

    def _take_title(self, record: Object) -> None:
        rank = list(TITLE_FIELDS).index(record["type"])
        if (title := text(record.get(TITLE_FIELDS[record["type"]]))) and rank >= self.state.get("title_rank", 0):
            self.metadata.title, self.state["title_rank"] = title, rank

    def finish(self) -> None:
        # A file can begin with the titles of other conversations.
        for record in self._summaries:
            if text(record.get("leafUuid")) in self.tree.turns:
                self._take_title(record)
        leaf = self.tree.turns.get(self._leaf, self.tree.tip if self.is_full_read or not self._leaf else _EARLIER)
        if self.bookmark and self._leaf:
            # So that a leaf which the next reading cannot place is not looked into twice.
            self.bookmark.state["harmless_leaf"] = self._leaf
        if leaf == self.tree.tip or self._leaf == self.state.get("harmless_leaf"):
            return
        self.require_full_read()
        # A rewind that nothing has followed yet. A leaf that takes back no prompt has only fallen behind.
        if self._prompts & (set(self.tree.path(self.tree.tip)) ^ set(self.tree.path(leaf))):
            self.tree.tip, self.bookmark = leaf, None

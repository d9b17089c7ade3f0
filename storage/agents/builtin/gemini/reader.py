"""Gemini CLI's chats: a log of operations on a list of messages, or in older versions that list as one document."""

import hashlib
import re
from collections.abc import Reversible
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from .....protocol.jsontext import Object, dumps, is_array, is_object
from .....state.log.events import Bookmark, SourceRecord
from .....state.tokens.usage import count_in
from ...feeds import Feed, Position
from ...fields import content_of, image_part, items, json_in, mapping, objects, parts_in, separated, text, usage_of
from ...reader import ECHO, Reader
from ...tree import ROOT

_BOILERPLATE = (
    "<session_context>",
    "<hook_context>",
    "Here is the user's editor context",
    "Here is a summary of changes",
)
_NOT_TYPED = (
    *_BOILERPLATE,
    "<state_snapshot>",
    "System: Please continue.",
    "System: Potential loop detected",
    "I ran the following shell command:\n```",
)
_NOT_ANSWERED = "[The previous response was interrupted"
_REFERENCED_FILES = "--- Content from referenced files ---"
_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
_FAILED = re.compile(r"(?m)^Exit Code: -?[1-9]\d*$")
_NOTICES = ("info", "warning", "error")


@dataclass
class _Entry:
    record: Object
    line: int
    # Where it first stood.
    position: Position | None
    # It says again, under a new id, what an earlier one said.
    is_echo: bool = False
    # The summary of a compaction.
    is_summary: bool = False


def _said(record: Object) -> str:
    return "".join(text(part.get("text")) for part in parts_in(record.get("content")) if not part.get("thought"))


def _gist(record: Object) -> bytes:
    """What a message has in common with its copy."""
    parts = parts_in(record.get("content"))
    calls = objects(record.get("toolCalls")) or [mapping(part.get("functionCall")) for part in parts]
    calls += [mapping(part.get("functionResponse")) for part in parts]
    said = _said({"content": [part for part in parts if not text(part.get("text")).startswith(_BOILERPLATE)]})
    return dumps([record.get("type"), said, [call.get("name") for call in calls if call]])


def _part(part: Object) -> Object:
    if isinstance(part.get("text"), str):
        return {"type": "reasoning" if part.get("thought") else "text", "text": part["text"]}
    inline = mapping(part.get("inlineData"))
    if text(inline.get("mimeType")).startswith("image/"):
        return image_part(inline["mimeType"], inline.get("data"))
    return {"type": next(iter(part), "empty"), **part}


def project_root(folder: Path) -> str:
    with suppress(OSError, ValueError):
        return (folder / ".project_root").read_text().strip()
    return ""


def project_hash(cwd: str) -> str:
    return hashlib.sha256(cwd.encode(errors="replace")).hexdigest()


class GeminiReader(Reader):
    """Any message can be revised at any time, so all are held until the end, as Gemini CLI itself holds them."""

    def __init__(self, feed: Feed, start: Bookmark | None = None) -> None:
        super().__init__(feed, start)
        self._entries: dict[str, _Entry] = {}
        # The ids that its model would be sent, each with the one that it is a copy of, or itself.
        self._context: dict[str, str] = {}
        # The messages that are new since the last operation.
        self._run: list[str] = []
        # By call: the result that was given for it, if one was.
        self._results: dict[str, Object | None] = {}
        self._reply_id = ""

    def take(self, record: Object) -> None:
        if isinstance(record.get("$rewindTo"), str):
            self._rewind(record["$rewindTo"])
        elif is_object(patch := record.get("$patch")):
            self._patch(patch)
        elif isinstance(record.get("id"), str):
            if self._put(record, self.feed.position()):
                return
        elif is_object(changed := record.get("$set")):
            self._set(changed)
        elif "sessionId" in record:
            self._describe(record)
            for message in objects(record.get("messages")):
                self._put(message, None)
        else:
            name = f"line-{self.line}"
            self._entries[name] = _Entry(record, self.line, None)
        self._run = []

    def _put(self, record: Object, position: Position | None) -> bool:
        """Whether it is new."""
        name = text(record.get("id")) or f"message-{len(self._entries)}"
        if known := self._entries.get(name):
            known.record = record
            return False
        self._entries[name] = _Entry(record, self.line, position)
        self._context[name] = name
        self._run.append(name)
        self.tree.grow()
        self.tree.turns[name] = self.tree.tip
        return True

    def _describe(self, header: Object) -> None:
        metadata, path = self.metadata, self.feed.source.path
        self.take_time({"timestamp": header.get("startTime")})
        metadata.id = metadata.id or text(header.get("sessionId"))
        if header.get("kind") == "subagent":
            self.state["is_subagent"] = True
            if path.parent.parent.name == "chats":
                metadata.parent, metadata.relation = path.parent.name, "subagent"
        project = next((folder.parent for folder in path.parents[:2] if folder.name == "chats"), path.parent)
        metadata.cwd = project_root(project)
        if not metadata.cwd:
            known = [
                *mapping(json_in(project.parent.parent / "projects.json").get("projects")),
                *items(header.get("directories")),
            ]
            metadata.cwd = next(
                (cwd for cwd in map(text, known) if project_hash(cwd) == header.get("projectHash")), None
            )
        self._set({"summary": header.get("summary")})

    def _set(self, changed: Object) -> None:
        # A sub-agent's summary is its result.
        if (summary := text(changed.get("summary"))) and not self.state.get("is_subagent"):
            self.metadata.title = summary
        if is_array(changed.get("messages")):
            self.require_full_read()
            self._run, listed = [], objects(changed["messages"])
            names = {text(record.get("id")) for record in listed}
            removed = [name for name in self._context if name not in names]
            for record in listed:
                if text(record.get("id")) in self._entries:
                    self._revise(record)
                else:
                    self._put(record, None)
            self._remove(removed)

    def _patch(self, patch: Object) -> None:
        for update in (patch, *objects(patch.get("updates"))):
            if "id" in update:
                self._revise(update)
        if removed := [text(name) for name in items(patch.get("removeIds"))]:
            self.require_full_read()
            self._remove(removed)

    def _revise(self, update: Object) -> None:
        """Only new text counts. The rest restates a message for the model, with old tool output masked."""
        if (entry := self._entries.get(text(update.get("id")))) is None:
            self.require_full_read()
            return
        if _said(update) not in ("", _said(entry.record)):
            calls = [part for part in parts_in(entry.record.get("content")) if "functionResponse" in part]
            rest = [part for part in parts_in(update.get("content")) if not (calls and "functionResponse" in part)]
            entry.record = entry.record | {"content": calls + rest}
        if not entry.record.get("toolCalls") and objects(update.get("toolCalls")) and "type" in update:
            entry.record = entry.record | {"toolCalls": update["toolCalls"]}

    def _remove(self, removed: list[str]) -> None:
        """Messages leave the model's context, not the conversation. Those just before may be their copies."""
        gone = [self._context.pop(name) for name in removed if name in self._context]
        run, burst = self._unanswered(self._run), self._unanswered(self._entries)
        # When it resets its history, it notes the time after each copy, as it does after a turn.
        has_copied_reply = any(self._entries[name].record.get("type") == "gemini" for name in burst)
        originals: dict[bytes, list[str]] = {}
        for name in gone:
            originals.setdefault(_gist(self._entries[name].record), []).append(name)
        turns = [self._entries[name] for name in run if not _said(self._entries[name].record).startswith(_BOILERPLATE)]
        kinds = [entry.record.get("type") for entry in turns[:2]]
        is_compaction = bool(gone) and kinds == ["user", "gemini"] and _gist(turns[0].record) not in originals
        for name in reversed(burst if has_copied_reply and not is_compaction else run):
            entry = self._entries[name]
            if alike := originals.get(_gist(entry.record)):
                entry.is_echo, self._context[name] = True, alike.pop()
            entry.is_echo |= is_compaction
        if is_compaction:
            turns[0].is_summary = True
        # No reading may begin before this, since it would have to be a whole one.
        for entry in self._entries.values():
            entry.position = None

    def _unanswered(self, names: Reversible[str]) -> list[str]:
        """The last of them that are in the context, back to a reply that a model really gave."""

        def counts(name: str) -> bool:
            record = self._entries[name].record
            return self._context.get(name) == name and not (record.get("tokens") or record.get("model"))

        return list(takewhile(counts, reversed(names)))[::-1]

    def _rewind(self, name: str) -> None:
        self.require_full_read()
        # It can name one that an earlier rewind has taken back.
        if (turn := self.tree.turns.get(self._context.get(name, name), ROOT)) in self.tree.path(self.tree.tip):
            self.tree.tip = self.tree.parent(turn)
        for entry in self._entries.values():
            entry.position = None

    def _hold_back(self) -> None:
        """A compaction shows only in the removal that ends it, which may not be written yet."""
        for n, name in enumerate(self._run):
            said = _said(self._entries[name].record).strip()
            if said.startswith("<state_snapshot>") or (n and said == _ACKNOWLEDGEMENT):
                for later in self._run[n - (said == _ACKNOWLEDGEMENT) :]:
                    self._entries[later].is_echo, self._entries[later].position = True, None
                self.require_full_read()
                return

    def finish(self) -> None:
        self._hold_back()
        tip = self.tree.tip
        for name, entry in self._entries.items():
            record, self.line = entry.record, entry.line
            self.tree.tip = self.tree.turns.get(name, tip)
            self.take_time(record)
            kind, parts = record.get("type"), parts_in(record.get("content"))
            if entry.is_echo:
                if entry.is_summary:
                    self.compacted(name, _said(record))
                self.say(name, "user" if kind == "user" else "assistant", _said(record), origin="injected")[ECHO] = True
            elif kind == "gemini":
                self.could_begin_at(entry.position)
                self._say_reply(name, record, parts)
            elif kind == "user":
                if not any("functionResponse" in part for part in parts):
                    self.could_begin_at(entry.position)
                self._say_user(name, record, parts)
            elif kind in _NOTICES:
                self.event(SourceRecord(record))
            else:
                self.unknown(record, kind or next(iter(record), None))
        self.tree.tip = tip

    def _say_user(self, name: str, record: Object, parts: list[Object]) -> None:
        for response in filter(None, (mapping(part.get("functionResponse")) for part in parts)):
            call = text(response.get("id") or response.get("name"))
            if call not in self._results:
                self.require_full_read()
            # Most results stand both here and beside their calls.
            if self._results.get(call) is None:
                self._say_result(call, [{"functionResponse": response}], None)
        rest = [_part(part) for part in parts if "functionResponse" not in part]
        cut = next((n for n, part in enumerate(rest) if text(part.get("text")).strip() == _REFERENCED_FILES), len(rest))
        typed, injected = separated(rest[:cut], lambda said: said.startswith(_NOT_TYPED))
        injected += rest[cut:]
        shown = [_part(part) for part in parts_in(record.get("displayContent"))]
        if shown and shown != typed:
            # A command or a mention of a file, which was expanded for the model.
            typed, injected = shown, injected + [part for part in typed if part not in shown]
        elif len(rest) < len(parts):
            typed, injected = (
                [part for part in typed if "text" in part],
                injected + [p for p in typed if "text" not in p],
            )
        self.say_for_user(
            name, typed, injected, all(text(part.get("text")).startswith(_BOILERPLATE) for part in injected)
        )

    def _say_reply(self, name: str, record: Object, parts: list[Object]) -> None:
        thoughts = [
            {
                "type": "reasoning",
                "text": ": ".join(filter(None, (text(one.get("subject")), text(one.get("description"))))),
            }
            for one in objects(record.get("thoughts"))
        ]
        said = [_part(part) for part in parts if "functionCall" not in part and not (thoughts and part.get("thought"))]
        given = objects(record.get("toolCalls")) or [
            mapping(part["functionCall"]) for part in parts if "functionCall" in part
        ]
        calls = [
            {
                "id": text(call.get("id") or call.get("name")),
                "name": text(call.get("name")),
                "arguments": call.get("args", {}),
            }
            for call in given
        ]
        usage = usage_of(record.get("tokens"), ("input", "output", "cached", ""), includes_cache=True)
        if usage:
            usage["output_tokens"] += count_in(record["tokens"], "thoughts")
        self.say(
            name,
            "assistant",
            content_of(thoughts + said),
            tool_calls=calls,
            origin=_said(record).startswith(_NOT_ANSWERED) and not record.get("model") and "injected",
            usage=usage,
            model=text(record.get("model")),
        )
        self._reply_id = name
        for call, about in zip(calls, given, strict=True):
            self._results[call["id"]] = None
            if about.get("result") is not None:
                self._say_result(call["id"], parts_in(about["result"]), about.get("status"))

    def _say_result(self, call: str, parts: list[Object], status: object) -> None:
        responses = [mapping(part["functionResponse"]) for part in parts if "functionResponse" in part]
        # A result can list those of the calls beside it too.
        own = next((one for one in responses if one.get("id") == call), responses[0] if responses else {})
        response = mapping(own.get("response"))
        output = response.get("output", response.get("error", response or ""))
        output = output if isinstance(output, str) else dumps(output).decode()
        rest = [_part(part) for part in parts + objects(own.get("parts")) if "functionResponse" not in part]
        content = content_of([{"type": "text", "text": output}, *rest])
        result = self.say(f"{self._reply_id}/{call}", "tool", content, tool_call_id=call, name=text(own.get("name")))
        # A command that fails still has the status `success`.
        failed = status in ("error", "cancelled") or "error" in response or _FAILED.search(output[-300:])
        result["is_error"] = bool(failed)
        self._results[call] = result

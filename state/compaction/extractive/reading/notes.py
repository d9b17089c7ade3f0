"""What a summary may draw on, gathered in one pass over the log and in bounded space.

The notes depend only on the log, so reading on from saved notes gives the same as reading from the start.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from msgspec import Struct, field

from .....protocol.jsontext import Object, is_object
from .... import todos
from ....context.tags import without_quotations
from ....log.messages import Message, ToolCall, is_heartbeat, seq_of, text_of
from ....sessions.titles import one_line, shorten
from ....todos import TodoList
from .. import passages
from ..passages import Kind, Passage, ends_of
from . import agent_summaries, carried, definitions, tool_speech, tools
from .facts import Facts
from .rules import Rules
from .tools import Action

# Raise it when the notes change, so that saved ones are not used.
VERSION = 6
# How much of a prompt is searched for rules. Less of it is kept.
_READ_OF_A_PROMPT = 400_000
# How pi and OpenClaw mark a reply that did not come to its end.
_BROKEN_OFF = ("aborted", "error", "length")
_SIDE_TASK_WIDTH = 200
_MOST_UNANSWERED_TASKS = 3
_PRUNE_EVERY = 500
_MOST_FILES = 500
_MOST_DEFINITIONS = 20
_MOST_COMMITS = 20
_MOST_FAILURES = 3
_MOST_AWAITED = 200


class Call(NamedTuple):
    """A tool call that awaits its result."""

    tool: str
    actions: list[Action]
    # What it writes on the to-do list.
    todo_arguments: Object | None
    # The names that it adds to a file, or takes out.
    definitions: dict[str, bool]


class Edits(NamedTuple):
    """What has been done to one file since the agent's last report."""

    seq: int
    # By name, whether it was added or taken out.
    definitions: dict[str, bool]


class Outcome(NamedTuple):
    """Something that a tool did, or failed to do."""

    seq: int
    action: Action
    error: str | None
    # In messages from the start.
    position: int


class Notes(Struct):
    """The facts gathered from a conversation for its summary. Dictionaries are in order of last use."""

    last_seq: int = 0
    # How many messages have been read, how many tool calls, and how many prompts.
    position: int = 0
    calls: int = 0
    turn: int = 0
    # How many changes and commands have succeeded since the last prompt.
    deeds_in_turn: int = 0
    # The seq of the last message that is part of the conversation, and whether that ended the assistant's turn.
    latest_seq: int = 0
    is_answered: bool = False
    has_prompt: bool = False
    in_heartbeat: bool = False
    # What a program has said since the assistant last spoke. It is a task only if the assistant answers it.
    unanswered_tasks: list[Passage] = field(default_factory=list[Passage])
    passages: list[Passage] = field(default_factory=list[Passage])
    rules: Rules = field(default_factory=Rules)
    # Whether the conversation began with a brief, which may have carried rules and facts from earlier ones.
    has_brief: bool = False
    # Gathered only after a brief, since it is slow, and other summaries do not list them. Ask `told_facts`.
    facts: Facts = field(default_factory=Facts)
    todo_list: TodoList = field(default_factory=TodoList)
    changed: dict[str, int] = field(default_factory=dict[str, int])
    unreported: dict[str, Edits] = field(default_factory=dict[str, Edits])
    commits: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])
    # The latest failures after which the same thing has not been tried again.
    failures: list[Outcome] = field(default_factory=list[Outcome])
    last_command: Outcome | None = None
    awaited: dict[str, Call] = field(default_factory=dict[str, Call])

    def take(self, message: Message) -> None:
        """Read the next message."""
        self.last_seq = seq_of(message)
        self.in_heartbeat = is_heartbeat(message, self.in_heartbeat)
        role = message["role"]
        # System messages are in every context.
        if self.in_heartbeat or role == "system":
            return
        if "origin" in message:
            self._take_injected(message)
            return
        if role == "user":
            self._take_prompt(message)
        elif role == "assistant":
            self._take_reply(message)
        else:
            self._take_result(message)
        self.position += 1
        if self.position % _PRUNE_EVERY == 0:
            self._prune()

    def take_agent_summary(self, seq: int, summary: str) -> None:
        """Read what the agent wrote when it compacted its own context. One that we wrote for it is passed over."""
        self.last_seq = seq
        if text := agent_summaries.own_words(summary):
            self.passages = [passage for passage in self.passages if passage.kind != "summary"]
            self.passages.append(Passage(seq, "summary", text, self.turn))

    def told_facts(self) -> Facts:
        """What the user has told of themselves. Unless there was a brief, that is read now, from the prompts kept."""
        if self.has_brief:
            return self.facts
        facts = Facts()
        for passage in passages.pruned(self.passages):
            if passage.kind == "prompt":
                facts.take(passage)
        return facts

    def _take_injected(self, message: Message) -> None:
        if "brief_of" in message.get("_sd", {}):
            self.has_brief = True
            carried.read_into(self.rules, self.facts, message)
            return
        if message["role"] != "user" or message.get("_sd", {}).get("boilerplate"):
            return
        text = ends_of(_spoken_text(message), passages.LONGEST)
        is_own_summary = any(passage.text == agent_summaries.own_words(text) for passage in self.passages[-1:])
        if not text or is_own_summary or len(self.unanswered_tasks) >= _MOST_UNANSWERED_TASKS:
            return
        if not self.has_prompt:
            self.unanswered_tasks.append(self._passage(message, "task", text))
        elif self.is_answered and not text.startswith("<"):
            # Between a person's turns, such as on a schedule. It is kept to say what the agent's next words answer.
            # What comes in a tag is the agent's notice to itself, on work that the person asked for.
            self.unanswered_tasks.append(self._passage(message, "task", shorten(one_line(text), _SIDE_TASK_WIDTH)))

    def _take_prompt(self, message: Message) -> None:
        text = _spoken_text(message) or _attachments(message)
        if not text:
            return
        self.unanswered_tasks.clear()
        self.has_prompt = True
        was_interrupted = not self.is_answered and bool(self.passages)
        is_sent_again = was_interrupted and any(passage.text == text for passage in self._passages_of_turn())
        self.latest_seq, self.is_answered = seq_of(message), False
        if is_sent_again:
            return
        self._begin_turn()
        self._add(self._passage(message, "prompt", text))

    def _passages_of_turn(self) -> Iterator[Passage]:
        return takewhile(lambda passage: passage.turn == self.turn, reversed(self.passages))

    def _begin_turn(self) -> None:
        self.turn += 1
        self.deeds_in_turn = 0

    def _take_reply(self, message: Message) -> None:
        if self.unanswered_tasks:
            self._begin_turn()
            self.passages += [task._replace(turn=self.turn) for task in self.unanswered_tasks]
            self.unanswered_tasks.clear()
        calls = message.get("tool_calls", ())
        text = _spoken_text(message)
        if not (calls or text):
            return
        self.latest_seq = seq_of(message)
        self.is_answered = not calls and message.get("stopReason") not in _BROKEN_OFF
        if self.is_answered:
            self.unreported.clear()
        if text:
            self._add(self._passage(message, "report" if self.is_answered else "step", text))
        for call in calls:
            self._take_call(message, call)

    def _take_call(self, message: Message, call: ToolCall) -> None:
        self.calls += 1
        tool = call["name"]
        arguments = call["arguments"] if is_object(call["arguments"]) else {}
        todo_arguments = todos.essentials(tool, arguments) if todos.changes_list(tool, arguments) else None
        actions = tools.actions(call)[:_MOST_FILES]
        changes_one_file = [action.kind for action in actions] == ["change"]
        defined = definitions.changed_by(actions[0].target, arguments) if changes_one_file else {}
        self.awaited[call["id"]] = Call(tool[:100], actions, todo_arguments, defined)
        if plan := tool_speech.proposed_plan(tool, arguments):
            self._add(self._passage(message, "plan", plan))
        if questions := tool_speech.questions(tool, arguments):
            self._add(self._passage(message, "report", questions))

    def _take_result(self, result: Message) -> None:
        seq = seq_of(result)
        call = self.awaited.pop(result.get("tool_call_id") or next(iter(self.awaited), ""), None)
        if call is None:
            return
        self.latest_seq, self.is_answered = seq, False
        if (words := tool_speech.refusal(call.tool, result)) is not None:
            refused = call.actions[0].target if call.actions else call.tool
            self._add(self._passage(result, "correction", words, f"refusing `{refused}`"))
            return
        if answers := tool_speech.answers(call.tool, result):
            self._add(self._passage(result, "correction", answers, "answering"))
        if report := tool_speech.subagent_report(call.tool, result):
            self._add(self._passage(result, "finding", without_quotations(report)))

        has_failed = tools.has_failed(call.actions, result)
        if call.todo_arguments is not None and not has_failed:
            self.todo_list.take(seq, call.tool, call.todo_arguments, text_of(result))
        for action in call.actions:
            if action.kind not in ("look", "read"):
                self._take_outcome(result, action, has_failed)
        if call.definitions and not has_failed:
            self._take_definitions(seq, call.actions[0].target, call.definitions)

    def _take_definitions(self, seq: int, path: str, changed: dict[str, bool]) -> None:
        earlier = self.unreported.pop(path, Edits(0, {})).definitions
        # To add a name and then take it out, or the other way round, is to leave it as it was.
        undone = {name for name, is_added in changed.items() if earlier.get(name, is_added) != is_added}
        net = [(name, is_added) for name, is_added in (earlier | changed).items() if name not in undone]
        if net:
            self.unreported[path] = Edits(seq, dict(net[-_MOST_DEFINITIONS:]))

    def _take_outcome(self, result: Message, action: Action, has_failed: bool) -> None:
        seq = seq_of(result)
        outcome = Outcome(seq, action, tools.complaint(result) if has_failed else None, self.position)
        if action.kind != "change":
            self.last_command = outcome
        if action.kind == "commit":
            self.commits += [(seq, commit) for commit in tools.commits(result)]
        if self.failures:
            tried = tools.subjects(action)
            self.failures = [failure for failure in self.failures if tried.isdisjoint(tools.subjects(failure.action))]
        if has_failed:
            self.failures = [*self.failures, outcome][-_MOST_FAILURES:]
            return
        self.deeds_in_turn += 1
        if action.kind == "change":
            self.changed.pop(action.target, None)
            self.changed[action.target] = seq

    def _passage(self, message: Message, kind: Kind, text: str, occasion: str = "") -> Passage:
        name = "" if message["role"] == "tool" else one_line(message.get("name", "")[:40])
        agent = one_line(message.get("agent", "")[:40])
        # A message's `agent` is the one whose conversation it is in, and so its speaker only in a reply.
        who = name or (agent if message["role"] == "assistant" else "")
        addressee = agent if kind in passages.FROM_USER else ""
        day = message.get("timestamp", "")[:10]
        return Passage(seq_of(message), kind, text, self.turn, who, day, occasion, self.deeds_in_turn, addressee)

    def _add(self, passage: Passage) -> None:
        if passage.kind in ("prompt", "correction"):
            self.rules.take(passage._replace(text=ends_of(passage.text, _READ_OF_A_PROMPT)))
        if passage.kind == "prompt" and self.has_brief:
            self.facts.take(passage)
        if len(passage.text) > passages.LONGEST:
            passage = passage._replace(text=ends_of(passage.text, passages.LONGEST))
        if passage.kind in ("report", "step"):
            self.rules.take(passage)
        self.passages.append(passage)

    def _prune(self) -> None:
        self.passages = passages.pruned(self.passages)
        del self.commits[:-_MOST_COMMITS]
        _keep_latest(self.changed, _MOST_FILES)
        _keep_latest(self.unreported, _MOST_FILES)
        _keep_latest(self.awaited, _MOST_AWAITED)


def _keep_latest(items: dict[str, Any], most: int) -> None:
    for key in list(items)[:-most]:
        del items[key]


def _spoken_text(message: Message) -> str:
    """The message's text, without any that we gave to a program and it sent back."""
    return ends_of(without_quotations(text_of(message)), _READ_OF_A_PROMPT).strip()


def _attachments(message: Message) -> str:
    """What stands for a prompt that has no words."""
    content = message["content"]
    has_other_parts = not isinstance(content, str) and any(part.get("type") != "text" for part in content)
    return "(an attachment)" if has_other_parts else ""

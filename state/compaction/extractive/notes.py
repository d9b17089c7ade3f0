"""What a summary may draw on, gathered in one pass over the log and in bounded space.

The notes depend only on the messages, so reading on from saved notes gives the same as reading from the start.
"""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct, field

from ...context.tags import OUR_TAGS, without_quotations
from ...log.messages import Message, is_heartbeat, is_prompt, seq_of, strings_in, text_of
from ...search.words import content_words
from ...sessions.titles import one_line, shorten
from . import tools
from .cues import firmness, is_assent, may_be_firm, sentences
from .names import names_in, passage, telling
from .tools import Action

# Raise it when the notes change, so that saved ones are not used.
VERSION = 3
K = TypeVar("K")
V = TypeVar("V")

# How much a mention says that work will come back to a name: the agent's own use says most.
_IN_CALL, _IN_PROSE, _IN_PROMPT, _IN_OUTPUT = 1.0, 0.8, 1.0, 0.3
_IN_TEXT = {"assistant": _IN_PROSE, "user": _IN_PROMPT, "tool": _IN_OUTPUT}
# The weight of a mention halves in this many messages.
_HALF_LIFE = 80
READ_OF_A_MESSAGE = 60_000
_PROSE_OF_A_MESSAGE = 6000
_PROMPT_WIDTH = 1200
_PRUNE_EVERY = 200
_PASSAGES = 2


class Said(NamedTuple):
    """A sentence or a passage of a message, with its seq."""

    seq: int
    text: str
    # The speaker's name, where messages have one.
    who: str = ""
    day: str = ""


class Rule(NamedTuple):
    """An instruction or a decision, with how firmly it was stated."""

    said: Said
    firmness: int


class Ran(NamedTuple):
    """A command that a tool ran, with its error if it failed."""

    seq: int
    command: str
    error: str | None
    # In messages from the start.
    position: int


class Name(Struct, array_like=True):
    """The tally of one name or identifier: how much and how lately it was used, and where."""

    weight: float
    position: int
    total: float
    # Lines that it stood in, with their seqs.
    passages: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])

    def note(self, seq: int, line: str) -> None:
        """Keep the most telling, and of those the latest."""
        if line and all(line != text for _, text in self.passages):
            self.passages.append((seq, line))
            if len(self.passages) > _PASSAGES:
                self.passages.remove(min(self.passages, key=lambda one: telling(one[1])))

    def score(self, position: int) -> float:
        return self.weight * 0.5 ** ((position - self.position) / _HALF_LIFE) + 0.25 * math.log1p(self.total)


class Notes(Struct):
    """The facts gathered from a conversation for its summary. Dictionaries are in order of last use."""

    last_seq: int = 0
    # Whether some of the messages were only skimmed.
    is_skimmed: bool = False
    position: int = 0
    calls: int = 0
    days: tuple[str, str] = ("", "")
    in_heartbeat: bool = False
    # What set the work going, for when no person typed anything.
    injected_task: Said | None = None
    # The last prompt, at length.
    request: Said | None = None
    prompts: list[Said] = field(default_factory=list[Said])
    # What the model said at the end of a turn, and the last that it said on the way.
    step: Said | None = None
    replies: list[Said] = field(default_factory=list[Said])
    rules: dict[str, Rule] = field(default_factory=dict[str, Rule])
    # Sentences that state something, and how many messages use each word.
    statements: list[Said] = field(default_factory=list[Said])
    word_counts: dict[str, int] = field(default_factory=dict[str, int])
    changed: dict[str, int] = field(default_factory=dict[str, int])
    read: dict[str, int] = field(default_factory=dict[str, int])
    commands: dict[str, Ran] = field(default_factory=dict[str, Ran])
    errors: dict[str, Ran] = field(default_factory=dict[str, Ran])
    awaited: dict[str, list[Action]] = field(default_factory=dict[str, list[Action]])
    names: dict[str, Name] = field(default_factory=dict[str, Name])

    def take(self, message: Message, skim: bool = False) -> None:
        """Skimming is over ten times quicker. It notes only what lasts: instructions, decisions, and what tools did."""
        self.is_skimmed |= skim
        role, seq = message["role"], seq_of(message)
        self.last_seq = seq
        self.in_heartbeat = is_heartbeat(message, self.in_heartbeat)
        if message.get("origin") == "injected" and role == "user" and not (self.injected_task or self.position):
            task = one_line(text_of(message)[:_PROMPT_WIDTH])
            self.injected_task = None if task.startswith(OUR_TAGS) else Said(seq, task)
        # System messages are in every context. Injected text may be an earlier summary.
        if self.in_heartbeat or role == "system" or "origin" in message:
            return
        self.position += 1
        day = message.get("timestamp", "")[:10]
        self.days = (self.days[0] or day, day)
        text = _ends(without_quotations(text_of(message)), READ_OF_A_MESSAGE)
        said = Said(seq, _ends(text, _PROSE_OF_A_MESSAGE), message.get("name", "")[:40], day)
        if role == "tool":
            self._take_result(message)
        elif skim:
            self._skim_prose(said, is_prompt(message))
        elif text.strip():
            self._take_prose(said, message)
        if not skim:
            self._take_names(text, _IN_TEXT[role])
        for call in message.get("tool_calls", ()):
            self.calls += 1
            self.awaited[call["id"]] = tools.actions(call)
            if not skim:
                self._take_names("\n".join(strings_in(call["arguments"]))[:READ_OF_A_MESSAGE], _IN_CALL)
        if self.position % _PRUNE_EVERY == 0:
            self._prune()

    def _skim_prose(self, said: Said, from_user: bool) -> None:
        if not may_be_firm(said.text):
            return
        for whole in filter(may_be_firm, sentences(said.text)):
            sentence = shorten(whole, 240)
            if level := firmness(sentence, from_user):
                _touch(self.rules, sentence.casefold(), Rule(said._replace(text=sentence), level))

    def _take_prose(self, said: Said, message: Message) -> None:
        from_user = is_prompt(message)
        parts = [shorten(sentence, 240) for sentence in sentences(said.text)]
        if from_user:
            if is_assent(said.text):
                return
            self.request = said._replace(text=one_line(said.text))
            self.prompts.append(said._replace(text=shorten(self.request.text, _PROMPT_WIDTH)))
        elif parts:
            self.step = said._replace(text=shorten(" ".join(parts), _PROMPT_WIDTH))
            if not message.get("tool_calls"):
                self.replies.append(self.step)
                self.step = None
        used: dict[str, None] = {}
        for sentence in parts:
            words = content_words(sentence)
            used |= dict.fromkeys(words)
            if level := firmness(sentence, from_user):
                _touch(self.rules, sentence.casefold(), Rule(said._replace(text=sentence), level))
            elif len(words) >= 3 and not sentence.endswith(("?", "？", ":", "：")):
                self.statements.append(said._replace(text=sentence))
        for word in used:
            self.word_counts[word] = self.word_counts.get(word, 0) + 1

    def _take_result(self, result: Message) -> None:
        seq, error = seq_of(result), tools.failure(result)
        for action in self.awaited.pop(result.get("tool_call_id") or next(iter(self.awaited), ""), ()):
            ran = Ran(seq, action.target, error, self.position)
            self.errors.pop(tools.subject(action), None)
            if error and action.kind in ("command", "change"):
                self.errors[tools.subject(action)] = ran
            if action.kind == "command":
                _touch(self.commands, action.target, ran)
            elif action.kind != "look" and not error:
                _touch(self.changed if action.kind == "change" else self.read, action.target, seq)

    def _take_names(self, text: str, weight: float) -> None:
        found = names_in(text)
        # A name among hundreds in a listing is less the point of it than one among a few.
        weight /= max(1, len(found) / 10) ** 0.3
        for name in found:
            known = self.names.get(name)
            if known is None:
                known = self.names[name] = Name(0, self.position, 0)
            fading = 0.5 ** ((self.position - known.position) / _HALF_LIFE)
            known.weight, known.position = known.weight * fading + weight, self.position
            known.total += weight
            if len(known.passages) < _PASSAGES or weight > _IN_OUTPUT or fading < 0.5:
                known.note(self.last_seq, passage(text, name))

    def rarity(self, text: str) -> float:
        """How much a text says that the rest of the conversation does not, for its length."""
        words = set(content_words(text))
        told = sum(math.log((self.position + 1) / self.word_counts.get(word, 1)) for word in sorted(words))
        specifics = len(re.findall(r"\d+|(?<=[a-z,] )[A-Z][a-z]+", text))
        return told * (1 + 0.25 * min(specifics, 3)) / (len(text.encode()) + 60) ** 0.8

    def _prune(self) -> None:
        del self.prompts[3:-300], self.replies[:-20]
        if len(self.statements) > 1500:
            kept = set(sorted(self.statements[:-300], key=lambda said: -self.rarity(said.text))[:700])
            self.statements = [said for said in self.statements[:-300] if said in kept] + self.statements[-300:]
        self.rules = _best(
            self.rules, 400, lambda rule: (rule.firmness, rule.firmness == 3 and -rule.said.seq, rule.said.seq)
        )
        self.names = _best(self.names, 3000, lambda name: name.score(self.position))
        self.word_counts = _best(self.word_counts, 8000, lambda count: count)
        for latest, most in (
            (self.changed, 500),
            (self.read, 200),
            (self.commands, 40),
            (self.errors, 20),
            (self.awaited, 200),
        ):
            for key in list(latest)[:-most]:
                del latest[key]


def _ends(text: str, most: int) -> str:
    """Head and tail, in whole words: what a person says stands before or after what they paste."""
    if len(text) <= most:
        return text
    return f"{shorten(text[: most // 2 + 1], most // 2)}\n{text[-most // 2 :].split(' ', 1)[-1]}"


def _touch(latest: dict[K, V], key: K, value: V) -> None:
    latest.pop(key, None)
    latest[key] = value


def _best(items: dict[K, V], most: int, worth: Callable[[V], Any]) -> dict[K, V]:
    """Cut back to `most` once there are half as many again, in the same order."""
    if len(items) <= most * 1.5:
        return items
    kept = set(sorted(items, key=lambda key: worth(items[key]), reverse=True)[:most])
    return {key: value for key, value in items.items() if key in kept}

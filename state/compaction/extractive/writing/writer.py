"""Laying out the hand-over note: the rules, what was said before, the latest request, and where things stand."""

import re
from collections.abc import Sequence

from ....log.messages import Message, is_prompt, seq_of, text_of
from ....sessions.titles import one_line, shorten
from ...summary import Limit
from .. import cues
from ..passages import Passage, shortlisted
from ..reading.notes import Notes
from ..reading.rules import Rule
from . import status
from .excerpts import Excerpts
from .room import Room
from .worth import Appraisal, is_short_reply

_RULES = "## Standing instructions and decisions"
_EARLIER = "## Earlier, in excerpts"
_LATEST = "## The latest request"
_LAST_HERE = "## The last request in this part"
# The most that each part may take of the whole. What was said takes all the rest.
_LASTING_SHARE = 0.6
_LESSER_RULES_SHARE = 0.08
_LATEST_REQUEST_SHARE, _LATEST_EXCERPT_SHARE = 0.35, 0.2
_LATEST_TURN_SHARE = 0.15
_FIRST_OPENING_SHARE, _FIRST_REQUEST_SHARE = 0.3, 0.15
_QUESTION_SHARE = 0.1
_LAST_WORDS_SHARE = 0.06
_PLAN_SHARE = 0.2
_LAST_REPORT_SHARE = 0.12
_USER_SHARE = 0.2
_TODO_SHARE = 0.15
_TOOLS_SHARE = 0.09
_EDITS_SHARE = 0.05
_COMMITS_SHARE = 0.05
_FILES_SHARE = 0.04
_LEAST_REACH, _REACH_FACTOR = 40_000, 5
_CHARACTERS_IN_A_TOKEN = 4
_TYPED = ("prompt", "correction")
_POINTER_WIDTH = 160
# A directive with one of these cannot be understood apart from its message.
_PRONOUN = re.compile(r"(?i)\b(?:it|this|that|them|these|those|there|here)\b")


def write(notes: Notes, limit: Limit, following: Sequence[Message] = ()) -> str:
    """The summary of the notes. `following` are the messages that a model sees after it."""
    note = _Note(notes, limit, following)
    note.fill()
    # The sizes of the parts need not add up to that of the whole.
    while limit.size(text := note.text()) > limit.amount:
        if not note.excerpts.undo_last():
            return _whole_lines_within(text, limit)
    return text


def appendix(notes: Notes, limit: Limit) -> str:
    """What a model's summary tends to blur, exactly: standing instructions, commits and files."""
    room = Room(limit)
    rules = [*notes.rules.lasting(), *filter(_stands_alone, notes.rules.of_firmness(cues.DIRECTIVE))]
    sections = [
        _rule_section(_fitting_rules(rules, room, 0.7)),
        status.file_lines(notes, room, 0.5),
        status.commit_lines(notes, room, 0.5),
    ]
    return _whole_lines_within(_joined(sections), limit)


class _Note:
    """A summary that is being written. Its parts get their room in order of worth, and are shown in order of time."""

    def __init__(self, notes: Notes, limit: Limit, following: Sequence[Message]) -> None:
        self._notes = notes
        self._limit = limit
        self._room = Room(limit)
        self._later_request = _later_request(following)
        self._passages = shortlisted(notes.passages, _reach(limit))
        requests = [index for index, passage in enumerate(self._passages) if _is_request(passage)]
        self._first = next((index for index in requests if not is_short_reply(self._passages[index])), None)
        self._latest = requests[-1] if requests else len(self._passages)
        self._request = self._passages[self._latest] if requests else None

        is_work = notes.calls > 0
        appraisal = Appraisal(self._passages, self._request, is_work)
        self.excerpts = Excerpts(self._passages, appraisal, self._room, is_work)
        self._rules: list[Rule] = []
        self._status: list[list[str]] = []

    def fill(self) -> None:
        notes, room, request = self._notes, self._room, self._request
        self._rules = _fitting_rules(notes.rules.lasting(), room, _LASTING_SHARE)

        next_step = self._later_request or status.next_step(notes, request)
        next_lines = room.fitting(self._status_heading(), [next_step] if next_step else [], share=0.3)
        room.spend(f"\n\n{_EARLIER}\n\n{self._latest_heading()}")
        if request and not self.excerpts.take_whole(self._latest, _LATEST_REQUEST_SHARE):
            self.excerpts.take_opening(self._latest, _LATEST_REQUEST_SHARE)
            self.excerpts.take_best([self._latest], _LATEST_EXCERPT_SHARE)
        if request and self._latest and is_short_reply(request):
            self.excerpts.take_end(self._latest - 1, _QUESTION_SHARE)
        self._take_last_words()
        self._take_lesser_rules()
        self.excerpts.note_told(rule.said.text for rule in self._rules)
        self.excerpts.take_best(range(self._latest + 1, len(self._passages)), _LATEST_TURN_SHARE)

        earlier_reports = [index for index in range(self._latest) if self._passages[index].kind == "report"]
        self.excerpts.take_best(earlier_reports[-1:], _LAST_REPORT_SHARE)
        plans = [index for index, one in enumerate(self._passages) if one.kind == "plan" and index > self._latest]
        self.excerpts.take_best(plans, _PLAN_SHARE)
        todos = status.todo_lines(notes, request, room, _TODO_SHARE)
        steps = status.step_lines(notes, request, room, _TOOLS_SHARE)
        if self._first is not None:
            self.excerpts.take_opening(self._first, _FIRST_OPENING_SHARE)
            self.excerpts.take_whole(self._first, _FIRST_REQUEST_SHARE)
        edits = status.edit_lines(notes, room, _EDITS_SHARE)
        commits = status.commit_lines(notes, room, _COMMITS_SHARE)
        files = status.file_lines(notes, room, _FILES_SHARE, request)
        self.excerpts.take_best((index for index, one in enumerate(self._passages) if one.kind in _TYPED), _USER_SHARE)
        self._status = [files, commits, todos, edits, steps, next_lines]
        self.excerpts.take_best(range(len(self._passages)))
        self._rules = [rule for rule in self._rules if not self._is_quoted_in_place(rule)]
        # Each part was paid for at its most.
        room.left = self._limit.amount - self._limit.size(self.text())
        self.excerpts.take_best(self.excerpts.quoted_passages())

    def _take_last_words(self) -> None:
        """How the agent's last message ends says what it was about to do, or what it waits for."""
        last = len(self._passages) - 1
        if last > self._latest and self._passages[last].kind in ("step", "report"):
            self.excerpts.take_end(last, _LAST_WORDS_SHARE)

    def _take_lesser_rules(self) -> None:
        """List the directives that stand alone, and quote the others and the decisions in their place if they fit."""
        rules = self._notes.rules
        directives = rules.of_firmness(cues.DIRECTIVE)
        self._rules += _fitting_rules(list(filter(_stands_alone, directives)), self._room, _LESSER_RULES_SHARE)
        floor = self._room.floor(_LESSER_RULES_SHARE)
        for rule in [*rules.of_firmness(cues.DECISION), *(rule for rule in directives if not _stands_alone(rule))][:50]:
            if not rule.withdrawal and self.excerpts.take_sentence(rule.said.seq, rule.said.text, floor):
                continue
            heading = "" if self._rules else f"\n\n{_RULES}"
            if rule.firmness == cues.DECISION and self._room.spend(f"{heading}\n{_rule_line(rule)}", floor):
                self._rules.append(rule)

    def _is_quoted_in_place(self, rule: Rule) -> bool:
        is_plain_decision = rule.firmness == cues.DECISION and not rule.withdrawal
        return is_plain_decision and self.excerpts.has_quoted(rule.said.seq, rule.said.text)

    def _latest_heading(self) -> str:
        return _LAST_HERE if self._later_request else _LATEST

    def _status_heading(self) -> str:
        return f"## Where things stand at [{self._notes.latest_seq}]"

    def text(self) -> str:
        earlier = self.excerpts.lines(range(self._latest))
        latest = self.excerpts.lines(range(self._latest, len(self._passages)))
        status_text = _joined(self._status)
        return _joined(
            [
                _rule_section(self._rules),
                [_EARLIER, *earlier] if earlier else [],
                [self._latest_heading(), *latest] if latest else [],
                [self._status_heading(), status_text] if status_text else [],
            ]
        )


def _reach(limit: Limit) -> int:
    """How many characters of each side's words are worth looking through, so that a small summary is a quick one."""
    characters = limit.amount * (_CHARACTERS_IN_A_TOKEN if limit.unit == "tokens" else 1)
    return max(_LEAST_REACH, _REACH_FACTOR * characters)


def _is_request(passage: Passage) -> bool:
    """ "Yes" and "go on" are no request: the one before them is still in hand."""
    return passage.kind in ("prompt", "task") and not cues.is_assent(passage.text)


def _later_request(following: Sequence[Message]) -> str:
    """A line that points to the latest request, if that comes after the summary."""
    for message in reversed(following):
        text = one_line(text_of(message)[:2000])
        if is_prompt(message) and not cues.is_assent(text):
            return f"The latest request comes after this summary: [{seq_of(message)}] {shorten(text, _POINTER_WIDTH)}"
    return ""


def _stands_alone(rule: Rule) -> bool:
    return not _PRONOUN.search(rule.said.text)


def _fitting_rules(rules: list[Rule], room: Room, share: float) -> list[Rule]:
    by_line = {_rule_line(rule): rule for rule in rules}
    return [by_line[line] for line in room.fitting(_RULES, by_line, share)]


def _rule_line(rule: Rule) -> str:
    said = rule.said
    speaker = said.who or ("" if rule.is_from_user else "Agent")
    text = f"{speaker}: {said.text}" if speaker else said.text
    if not rule.withdrawal:
        return f"- [{said.seq}] {text}"
    label = "Withdrawn" if rule.is_withdrawn else "But later"
    return f"- [{said.seq}] {text} ({label}, in [{rule.withdrawal.seq}]: {rule.withdrawal.text})"


def _rule_section(rules: list[Rule]) -> list[str]:
    in_order = sorted(rules, key=lambda rule: (rule.said.seq, rule.number))
    return [_RULES, *map(_rule_line, in_order)] if rules else []


def _joined(sections: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _whole_lines_within(text: str, limit: Limit) -> str:
    while limit.size(text) > limit.amount:
        text, _, _ = text.rpartition("\n")
    return text.rstrip()

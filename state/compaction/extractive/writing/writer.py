"""Laying out the hand-over note: the rules, what was said before, the latest request, and where things stand."""

from collections.abc import Iterable, Sequence

from ....log.messages import Message, is_prompt, seq_of, text_of
from ....sessions.titles import one_line, shorten
from ...summary import Limit
from .. import cues
from ..passages import Kind, Passage, shortlisted
from ..reading.notes import Notes
from ..reading.rules import Rule
from . import standing, status
from .excerpts import Excerpts
from .room import Room
from .rule_list import FACTS_HEADING, RuleList, needs_context, plain_directives, rules_in_context
from .worth import Appraisal, is_short_reply

_EARLIER = "## Earlier, in excerpts"
_LATEST = "## The latest request"
_LAST_HERE = "## The last request in this part"

# The most that each part may take of the whole, in the order in which they take it. What was said takes all the rest.
_LASTING_SHARE = 0.8
# This one counts all that is listed before it too.
_EXTRAS_SHARE = 0.6
_NEXT_SHARE = 0.3
_LATEST_WHOLE_SHARE, _LATEST_EXCERPT_SHARE = 0.35, 0.2
_QUESTION_SHARE = 0.1
_LAST_WORDS_SHARE = 0.06
_LESSER_RULES_SHARE = 0.08
_LATEST_TURN_SHARE = 0.15
_LAST_REPORT_SHARE = 0.12
_PLAN_SHARE = 0.2
_TODO_SHARE = 0.15
_STEPS_SHARE = 0.09
_FIRST_OPENING_SHARE, _FIRST_WHOLE_SHARE = 0.3, 0.15
_EDITS_SHARE = 0.05
_COMMITS_SHARE = 0.05
_FILES_SHARE = 0.04
_APPENDIX_RULES_SHARE, _APPENDIX_LIST_SHARE = 0.7, 0.5

# A summary looks through so many characters of each side's words, or so many times its own size.
_LEAST_REACH, _REACH_FACTOR = 40_000, 5
_CHARACTERS_IN_A_TOKEN = 4
_POINTER_WIDTH = 160


def write(notes: Notes, limit: Limit, following: Sequence[Message] = (), with_facts: bool = False) -> str:
    """The summary of the notes. `following` are the messages that a model sees after it.

    It lists what the user has told of themselves if asked, or if the conversation began with a brief.
    """
    note = _Note(notes, limit, following)
    note.fill(with_facts or notes.has_brief)
    return note.text_within_limit()


def appendix(notes: Notes, limit: Limit) -> str:
    """What a model's summary tends to blur, exactly: standing instructions, files and commits."""
    room = Room(limit)
    rule_list = RuleList(room)
    fact_list = RuleList(room, FACTS_HEADING)
    floor = room.floor(_APPENDIX_RULES_SHARE)
    rule_list.take(_said_here(notes.rules.lasting()), floor)
    if notes.has_brief:
        _list_items(standing.of_notes(notes, with_facts=True).all(), rule_list, fact_list, floor)
    rule_list.take(_said_here(plain_directives(notes.rules)), floor)
    files = status.file_lines(notes, room, _APPENDIX_LIST_SHARE)
    commits = status.commit_lines(notes, room, _APPENDIX_LIST_SHARE)
    return _whole_lines_within(_joined([rule_list.lines(), fact_list.lines(), files, commits]), limit)


class _Note:
    """A summary that is being written. Its parts get their room in order of worth, and are shown in order of time."""

    def __init__(self, notes: Notes, limit: Limit, following: Sequence[Message]) -> None:
        self._notes = notes
        self._limit = limit
        self._room = Room(limit)
        self._later_request = _later_request(following)
        self._passages = shortlisted(notes.passages, _reach(limit))

        # These two are indexes of passages. With no request, every passage is an earlier one.
        requests = [index for index, passage in enumerate(self._passages) if _is_request(passage)]
        requests = requests or self._of_kind("prompt", range(len(self._passages)))
        # A scheduled task does not take the place of a person's request.
        typed = [index for index in requests if self._passages[index].kind == "prompt"]
        self._first = next((index for index in requests if not is_short_reply(self._passages[index])), None)
        self._latest = (typed or requests)[-1] if requests else len(self._passages)
        self._request = self._passages[self._latest] if requests else None

        is_work = notes.calls > 0
        appraisal = Appraisal(self._passages, self._request, is_work)
        self._excerpts = Excerpts(self._passages, appraisal, self._room, is_work)
        self._rule_list = RuleList(self._room)
        self._fact_list = RuleList(self._room, FACTS_HEADING)
        self._status: list[list[str]] = []

    def fill(self, with_facts: bool) -> None:
        notes, room, request = self._notes, self._room, self._request
        outlasting = standing.of_notes(notes, with_facts) if with_facts else None
        self._take_standing(outlasting)
        next_step = self._take_next_step()
        self._take_latest_request()
        self._take_lesser_rules()
        self._take_latest_work()
        todos = status.todo_lines(notes, request, room, _TODO_SHARE)
        steps = status.step_lines(notes, request, room, _STEPS_SHARE)
        self._take_first_request()
        edits = status.edit_lines(notes, room, _EDITS_SHARE)
        commits = status.commit_lines(notes, room, _COMMITS_SHARE)
        files = status.file_lines(notes, room, _FILES_SHARE, request)
        self._status = [files, commits, todos, edits, steps, next_step]
        self._take_the_rest()
        self._status[0] = self._more_files(files)
        if outlasting:
            self._take_more_standing(outlasting)

    def _take_standing(self, outlasting: standing.Standing | None) -> None:
        """List the standing instructions, and all else that outlasts a session if that is wanted."""
        floor = self._room.floor(_LASTING_SHARE)
        if outlasting is None:
            self._rule_list.take(self._notes.rules.lasting(), floor)
            return
        instructions_floor = self._room.floor(_LASTING_SHARE * standing.INSTRUCTIONS_SHARE)
        extras_floor = self._room.floor(_EXTRAS_SHARE)
        _list_items(outlasting.instructions, self._rule_list, self._fact_list, instructions_floor)
        _list_items([*outlasting.essentials, *outlasting.instructions], self._rule_list, self._fact_list, floor)
        self._rule_list.take(_said_here(self._notes.rules.lasting()), floor)
        _list_items(outlasting.extras, self._rule_list, self._fact_list, extras_floor)

    def _take_more_standing(self, outlasting: standing.Standing) -> None:
        """List what did not fit in its share, in any room that is over."""
        self._room.left = self._limit.amount - self._limit.size(self._text())
        _list_items(outlasting.all(), self._rule_list, self._fact_list, floor=0)

    def _more_files(self, files: list[str]) -> list[str]:
        """The list of files again, in its own room and any that is over."""
        self._room.left = self._limit.amount - self._limit.size(self._text()) + self._limit.size("\n".join(files))
        return status.file_lines(self._notes, self._room, 1, self._request) or files

    def _take_next_step(self) -> list[str]:
        next_step = self._later_request or status.next_step(self._notes, self._request)
        return self._room.fitting(self._status_heading(), [next_step], _NEXT_SHARE) if next_step else []

    def _take_latest_request(self) -> None:
        """Quote the request, the question that it may answer, and the last words."""
        self._room.spend(f"\n\n{_EARLIER}\n\n{self._latest_heading()}")
        if self._request is None:
            return
        if not self._excerpts.take_whole(self._latest, _LATEST_WHOLE_SHARE):
            self._excerpts.take_opening(self._latest, _LATEST_WHOLE_SHARE)
            self._excerpts.take_best([self._latest], _LATEST_EXCERPT_SHARE)
        follows_agent = self._latest > 0 and not self._passages[self._latest - 1].is_from_user
        if follows_agent and is_short_reply(self._request):
            self._excerpts.take_end(self._latest - 1, _QUESTION_SHARE)
        # They say what the agent was about to do, or what it waits for.
        last = len(self._passages) - 1
        if self._passages[last].kind != "summary":
            self._excerpts.take_end(last, _LAST_WORDS_SHARE)

    def _take_lesser_rules(self) -> None:
        """List the plain directives, and quote the other rules in their place. Where that does not fit, list them."""
        self._rule_list.take(_said_here(plain_directives(self._notes.rules)), self._room.floor(_LESSER_RULES_SHARE))
        floor = self._room.floor(_LESSER_RULES_SHARE)
        for rule in _said_here(rules_in_context(self._notes.rules)):
            if rule.withdrawal or not self._excerpts.take_sentence(rule.said.seq, rule.said.text, floor):
                self._rule_list.take([rule], floor)
        self._excerpts.note_told(rule.said.text for rule in (*self._rule_list.rules, *self._fact_list.rules))

    def _take_latest_work(self) -> None:
        """Quote what was said since the latest request, the report before it, and a plan for it."""
        since_request = range(self._latest + 1, len(self._passages))
        self._excerpts.take_best(since_request, _LATEST_TURN_SHARE)
        self._excerpts.take_best(self._of_kind("report", range(self._latest))[-1:], _LAST_REPORT_SHARE)
        self._excerpts.take_best(self._of_kind("plan", since_request), _PLAN_SHARE)

    def _take_first_request(self) -> None:
        if self._first is not None:
            self._excerpts.take_opening(self._first, _FIRST_OPENING_SHARE)
            self._excerpts.take_whole(self._first, _FIRST_WHOLE_SHARE)

    def _take_the_rest(self) -> None:
        self._excerpts.take_best(range(len(self._passages)))
        self._rule_list.drop(self._is_quoted_in_place)
        # Each part was paid for at its most, so a little is left for the passages that are begun.
        self._room.left = self._limit.amount - self._limit.size(self._text())
        self._excerpts.take_best(self._excerpts.quoted_passages())

    def _of_kind(self, kind: Kind, indexes: range) -> list[int]:
        return [index for index in indexes if self._passages[index].kind == kind]

    def _is_quoted_in_place(self, rule: Rule) -> bool:
        return needs_context(rule) and not rule.withdrawal and self._excerpts.has_quoted(rule.said.seq, rule.said.text)

    def _latest_heading(self) -> str:
        return _LAST_HERE if self._later_request else _LATEST

    def _status_heading(self) -> str:
        return f"## Where things stand at [{self._notes.latest_seq}]"

    def _text(self) -> str:
        earlier = self._excerpts.lines(range(self._latest))
        latest = self._excerpts.lines(range(self._latest, len(self._passages)))
        status_text = _joined(self._status)
        return _joined(
            [
                self._rule_list.lines(),
                self._fact_list.lines(),
                [_EARLIER, *earlier] if earlier else [],
                [self._latest_heading(), *latest] if latest else [],
                [self._status_heading(), status_text] if status_text else [],
            ]
        )

    def text_within_limit(self) -> str:
        """The finished text. The sizes of its parts need not add up to its own, so the last choices may be undone."""
        text = self._text()
        while self._limit.size(text) > self._limit.amount and self._excerpts.undo_last():
            text = self._text()
        return _whole_lines_within(text, self._limit)


def _said_here(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if not rule.said.is_carried]


def _list_items(items: Iterable[standing.Item], rule_list: RuleList, fact_list: RuleList, floor: float) -> None:
    for kind, rule in items:
        (fact_list if kind == "fact" else rule_list).take([rule], floor)


def _reach(limit: Limit) -> int:
    """How many characters of each side's words are worth looking through, so that a small summary is a quick one."""
    characters = limit.amount * (_CHARACTERS_IN_A_TOKEN if limit.unit == "tokens" else 1)
    return max(_LEAST_REACH, _REACH_FACTOR * characters)


def _is_request(passage: Passage) -> bool:
    """Whether it asks for something new. After "yes" or "go on", the request before is still in hand."""
    return passage.opens_turn and not cues.is_assent(passage.text)


def _later_request(following: Sequence[Message]) -> str:
    """A line that points to the latest request, if that comes after the summary."""
    for message in reversed(following):
        text = one_line(text_of(message)[:2000])
        if is_prompt(message) and not cues.is_assent(text):
            return f"The latest request comes after this summary: [{seq_of(message)}] {shorten(text, _POINTER_WIDTH)}"
    return ""


def _joined(sections: list[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _whole_lines_within(text: str, limit: Limit) -> str:
    while text and limit.size(text) > limit.amount:
        text, _, _ = text.rpartition("\n")
    return text.rstrip()

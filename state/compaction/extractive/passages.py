"""What one party of a conversation wrote for another, and which of that is kept for a summary."""

from collections import Counter
from typing import Literal, NamedTuple

from ...sessions.titles import shorten

Kind = Literal[
    # What a person typed.
    "prompt",
    # What a person said in refusing a tool call, or in answer to a question that a tool put.
    "correction",
    # What a program asked for, such as a scheduler, or the agent that started a sub-agent.
    "task",
    # What the assistant said at the end of a turn, and on the way there.
    "report",
    "step",
    # A plan that the assistant put to the user.
    "plan",
    # What a sub-agent reported to the assistant.
    "finding",
    # What the agent wrote when it compacted its own context.
    "summary",
]
FROM_USER: tuple[Kind, ...] = ("prompt", "correction", "task")

LONGEST = 24_000
# Of each kind: how many of the latest are kept whole, and how many are kept at all.
_KEPT: dict[Kind, tuple[int, int]] = {
    "prompt": (30, 500),
    "correction": (30, 100),
    "task": (3, 30),
    "report": (30, 400),
    "step": (30, 150),
    "plan": (1, 1),
    "finding": (6, 6),
    "summary": (1, 1),
}
_OLD_CHARACTERS = 1200
# The conversation's first requests say what it is for, so they stay whole.
_OPENING_REQUESTS = 3


class Passage(NamedTuple):
    """The text of one message, or the part of a tool's call or result that is meant for a reader."""

    seq: int
    kind: Kind
    text: str
    # How many prompts there have been, up to and with this passage.
    turn: int
    # The speaker's name, where messages have one.
    who: str = ""
    day: str = ""
    # On what it was said, such as "refusing `git push`".
    occasion: str = ""
    # How many changes to files and commands had succeeded in this turn, by then.
    deeds: int = 0
    # The agent that a prompt is for, where there are several.
    addressee: str = ""

    @property
    def is_from_user(self) -> bool:
        return self.kind in FROM_USER

    @property
    def opens_turn(self) -> bool:
        return self.kind in ("prompt", "task")


def ends_of(text: str, most: int) -> str:
    """The head and the tail of a long text: what a person says stands before or after what they paste."""
    if len(text) <= most:
        return text
    half = most // 2 - 10
    head = shorten(text[: half + 1], half)
    _, _, whole_lines = text[-half:].partition("\n")
    _, _, whole_sentences = text[-half:].partition(". ")
    tail = whole_lines or whole_sentences
    # A cut inside a block of code must not turn the rest of it into prose, or prose into code.
    if head.count("```") % 2:
        head += "\n```"
    if tail.count("```") % 2:
        _, _, tail = tail.partition("```")
    return f"{head}\n{tail}"


def shortlisted(passages: list[Passage], reach: int) -> list[Passage]:
    """The latest passages of each side, up to so many characters, and those that sum up or open the conversation.

    The user's requests go no further back than the agent's reports, or the older would seem to have no answer.
    """
    opening_turns = [passage.turn for passage in passages if passage.opens_turn][:_OPENING_REQUESTS]
    # Of the opening turns, the request and the last report.
    opening = {(turn, kind) for turn in opening_turns for kind in ("prompt", "task", "report")}
    lengths = Counter[Kind]()
    earliest_turn = 0
    kept: list[Passage] = []
    for passage in reversed(pruned(passages)):
        is_in_reach = lengths[passage.kind] < (reach if passage.kind in ("prompt", "report") else reach // 4)
        lengths[passage.kind] += len(passage.text)
        if not is_in_reach and passage.kind == "report":
            earliest_turn = max(earliest_turn, passage.turn)
        is_opening = (passage.turn, passage.kind) in opening
        opening.discard((passage.turn, passage.kind))
        if is_opening or passage.kind in ("summary", "plan") or (is_in_reach and passage.turn >= earliest_turn):
            kept.append(passage)
    return kept[::-1]


def pruned(passages: list[Passage]) -> list[Passage]:
    """The passages without the oldest of each kind, and with the older ones cut to their ends."""
    opening = [passage.seq for passage in passages if passage.opens_turn][:_OPENING_REQUESTS]
    later_count = Counter[Kind]()
    kept: list[Passage] = []
    for passage in reversed(passages):
        most_whole, most = _KEPT[passage.kind]
        age = later_count[passage.kind]
        later_count[passage.kind] += 1
        if age < most_whole or passage.seq in opening or (age < most and len(passage.text) <= _OLD_CHARACTERS):
            kept.append(passage)
        elif age < most:
            kept.append(passage._replace(text=ends_of(passage.text, _OLD_CHARACTERS)))
    return kept[::-1]

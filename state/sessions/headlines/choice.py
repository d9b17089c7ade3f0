"""`Headlines`: a session's title and one-line summary, and how each message changes them."""

import re
from collections.abc import Callable
from enum import Enum, IntEnum
from typing import NamedTuple

from ...log.messages import Message, is_prompt, is_text, seq_of
from ..titles import TITLE_WIDTH
from .quotes import quote_answer, quote_prompt, quote_request, quote_short_answer
from .vocabulary import Substance

_NO_REQUEST = "(no request)"
_REPLY_LABEL = "Reply: "
# What agents write into a conversation, in the user's name or the model's, when a turn is broken off.
_INTERRUPTION = re.compile(r"\s*(?:\[Request interrupted|<turn_aborted>|\[The previous response was interrupted)")
_FAILURE = re.compile(r"API Error|Invalid API key|Credit balance|Prompt is too long|limit reached|hit your \w* ?limit")
_NOTICE_CHARACTERS = 100


class Rank(IntEnum):
    """How good a title is. Only one of a higher rank replaces it. Logs hold these numbers."""

    NONE = 0
    # The user has said only "hi" or "continue".
    PLEASANTRY = 1
    # "Fix this", a bare command, or our description of what was pasted.
    VAGUE = 2
    # A word or two of the user's, or the start of the agent's reply.
    HINT = 3
    REQUEST = 4
    # The user or the agent has named the session.
    GIVEN = 5


_RANKS = {
    Substance.PLEASANTRY: Rank.PLEASANTRY,
    Substance.VAGUE: Rank.VAGUE,
    Substance.FRAGMENT: Rank.HINT,
    Substance.FULL: Rank.REQUEST,
}


class Ending(Enum):
    """How the latest turn stands. A summary begins with the first label before a request, the second before an answer.

    An answer is quoted under a label where the turn has no request to quote, as after "yes, go on".
    """

    ANSWERED = ("Answered: ", "")
    UNANSWERED = ("Unanswered: ", "Unanswered after: ")
    UNFINISHED = ("Unfinished: ", "Unfinished after: ")
    INTERRUPTED = ("Interrupted: ", "Interrupted after: ")
    FAILED = ("Failed: ", "Failed after: ")


_REQUEST_LABELS = tuple(ending.value[0] for ending in Ending)
_LABELS = (*_REQUEST_LABELS, *(ending.value[1] for ending in Ending if ending.value[1]))


class Headlines(NamedTuple):
    """What a list shows of a session. The next ones follow from these and the next message alone."""

    title: str | None = None
    rank: Rank = Rank.NONE
    summary: str = ""
    # The messages that the two quote. 0 where an event has set them.
    title_seq: int = 0
    summary_seq: int = 0

    def after(self, message: Message) -> "Headlines":
        """The headlines once this message is added. It must be no part of a heartbeat turn."""
        if is_prompt(message):
            return self._after_prompt(message)
        if is_reply(message):
            return self._after_reply(message)
        ending = broken_ending(message)
        return self.ended(ending) if ending else self

    def decided_by(self, message: Message) -> "Headlines | None":
        """As `after`, for a settled title, if no earlier message bears on the summary. Or else None."""
        if is_prompt(message):
            quote = quote_prompt(message)
            summary = Ending.UNANSWERED.value[0] + quote.text if quote.substance == Substance.FULL else ""
        else:
            summary = quote_answer(message)
        return self._replace(summary=summary, summary_seq=seq_of(message)) if summary else None

    def _after_prompt(self, prompt: Message) -> "Headlines":
        quote = quote_prompt(prompt)
        titled = self._offered(quote.text or _NO_REQUEST, _RANKS[quote.substance], prompt)
        if quote.substance == Substance.PLEASANTRY:
            return titled
        if quote.substance == Substance.FULL or not self.summary:
            return titled._replace(summary=Ending.UNANSWERED.value[0] + quote.text, summary_seq=seq_of(prompt))
        return titled.ended(Ending.UNANSWERED)

    def _after_reply(self, reply: Message) -> "Headlines":
        titled = self
        if self.rank < Rank.HINT and (words := quote_answer(reply, TITLE_WIDTH - len(_REPLY_LABEL))):
            titled = self._offered(_REPLY_LABEL + words, Rank.HINT, reply)
        # What is said beside a tool call is only a step on the way.
        if reply.get("tool_calls"):
            return titled.ended(Ending.UNFINISHED)
        if report := quote_answer(reply):
            return titled._replace(summary=report, summary_seq=seq_of(reply))
        if self.summary.startswith(_REQUEST_LABELS) and (words := quote_short_answer(reply)):
            return titled._replace(summary=f"{self.summary_words} → {words}", summary_seq=seq_of(reply))
        return titled.ended(Ending.ANSWERED if _has_content(reply) else Ending.UNFINISHED)

    def _offered(self, title: str, rank: Rank, message: Message) -> "Headlines":
        return self._replace(title=title, rank=rank, title_seq=seq_of(message)) if rank > self.rank else self

    def ended(self, ending: Ending) -> "Headlines":
        """The same words under another label."""
        if not self.summary:
            return self
        before_request, before_answer = ending.value
        label = before_request if self.summary.startswith(_REQUEST_LABELS) else before_answer
        return self._replace(summary=label + self.summary_words)

    @property
    def summary_words(self) -> str:
        """The summary without its label."""
        return self.summary.partition(": ")[2] if self.summary.startswith(_LABELS) else self.summary

    def amended(self, message: Message) -> "Headlines":
        """The headlines with the new words of an earlier message, where they quote it."""
        if seq_of(message) not in (self.title_seq, self.summary_seq):
            return self
        alone = Headlines().after(message)
        result = self
        if seq_of(message) == self.title_seq and alone.title:
            result = result._replace(title=alone.title, rank=alone.rank)
        if seq_of(message) == self.summary_seq and alone.summary:
            label = self.summary.removesuffix(self.summary_words)
            result = result._replace(summary=label + alone.summary_words)
        return result

    def with_title(self, title: str | None, rank: int | None) -> "Headlines":
        """With the title that an event gives. Where that has no rank, the title is ranked as a prompt would be."""
        if not title:
            rank = Rank.NONE
        elif rank is None:
            rank = _RANKS[quote_request(title).substance]
        return self._replace(title=title or None, rank=Rank(rank), title_seq=0)

    def with_summary(self, summary: str) -> "Headlines":
        return self._replace(summary=summary, summary_seq=0)

    def without(self, is_abandoned: Callable[[int], bool], earlier: "Headlines") -> "Headlines":
        """With the `earlier` title or summary, or else none, in place of one that quotes an abandoned message."""
        result = self
        if is_abandoned(self.title_seq):
            other = Headlines() if is_abandoned(earlier.title_seq) else earlier
            result = result._replace(title=other.title, rank=other.rank, title_seq=other.title_seq)
        if is_abandoned(self.summary_seq):
            other = Headlines() if is_abandoned(earlier.summary_seq) else earlier
            result = result._replace(summary=other.summary, summary_seq=other.summary_seq)
        return result


def is_request(message: Message) -> bool:
    """Whether the message is a prompt that can settle a title. No message before it bears on the summary."""
    return is_prompt(message) and quote_prompt(message).substance == Substance.FULL


def is_reply(message: Message) -> bool:
    """Whether a message that is no prompt is the conversation's own next step, and was not broken off."""
    return message["role"] in ("user", "assistant") and "origin" not in message and not broken_ending(message)


def broken_ending(message: Message) -> Ending | None:
    """How the turn ended, if the message says that it was broken off."""
    if message["role"] not in ("user", "assistant"):
        return None
    stop_reason = message.get("stopReason")
    if stop_reason == "aborted":
        return Ending.INTERRUPTED
    if stop_reason == "error" or message.get("is_error"):
        return Ending.FAILED
    if "origin" not in message:
        return None
    notice = _start_of_notice(message)
    if _INTERRUPTION.match(notice):
        return Ending.INTERRUPTED
    return Ending.FAILED if message["role"] == "assistant" and _FAILURE.search(notice) else None


def _start_of_notice(message: Message) -> str:
    content = message["content"]
    if isinstance(content, str):
        return content[:_NOTICE_CHARACTERS]
    return content[0]["text"][:_NOTICE_CHARACTERS] if content and is_text(content[0]) else ""


def _has_content(reply: Message) -> bool:
    """Whether the reply has more than the model's reasoning."""
    content = reply["content"]
    if isinstance(content, str):
        return bool(content)
    return bool(content) and content[-1].get("type") not in ("thinking", "redacted_thinking", "reasoning")

"""A log held in a list, for testing the rules in `state` with no daemon and no disk."""

from contextlib import contextmanager

from sessiond.protocol.jsontext import dumps, loads
from sessiond.protocol.times import parse_time
from sessiond.state.log import events
from sessiond.state.log.lines import amended
from sessiond.state.sessions.change import Change
from sessiond.state.sessions.session import Session
from sessiond.state.tokens.counter import ROUGH, TokenCounter

NOW_TEXT = "2026-03-01T12:00:00Z"
NOW = parse_time(NOW_TEXT)
# One token for each word, so that a test can work out a size by counting. A message takes 4 more for its frame.
WORDS = TokenCounter(lambda text: len(text.split()))


class MemoryHistory:
    """A `History` that begins empty. Its first line has seq 1, since it has no header."""

    def __init__(self, *items, session_id="demo"):
        self.session = Session(session_id, status="active", underlying_status="active", last_message_at=NOW)
        self._lines = []
        self.append(*items)

    @contextmanager
    def changing(self):
        """Give a `Change`, and store its lines as JSON would give them back."""
        change = Change(self.session, NOW)
        yield change
        self._lines += [loads(dumps(line)) for line in change.lines]
        self.session = change.session

    def append(self, *items):
        """Add messages and events."""
        with self.changing() as change:
            for item in items:
                if isinstance(item, events.Event):
                    change.record(item)
                else:
                    change.add(item, NOW)

    def seen_as(self, session):
        view = MemoryHistory()
        view.session = session
        view._lines = list(self._lines)
        return view

    def raw_lines(self, after=0, through=None):
        return iter(self._lines[after:through])

    def raw_line(self, seq):
        return self._lines[seq - 1] if 0 < seq <= len(self._lines) else None

    def lines(self, after=0, through=None):
        return (self.line(line["seq"]) for line in self.raw_lines(after, through))

    def line(self, seq):
        if amendment_seq := self.session.amended.get(seq):
            return amended(self.raw_line(seq), self.raw_line(amendment_seq))
        return self.raw_line(seq)

    def forward(self, after=0, through=None):
        messages = (line for line in self.lines(after, through) if "role" in line)
        return (message for message in messages if not self.session.is_abandoned(message["seq"]))

    def backward(self, through=None):
        return reversed(list(self.forward(0, through)))

    def pick(self, seqs):
        picked = set(seqs)
        return (message for message in self.forward() if message["seq"] in picked)


def words(count):
    return " ".join(["word"] * count)


def sized(role, tokens, **fields):
    """A message that takes exactly that many tokens by the estimate."""
    message = {"role": role, "content": "", **fields}
    while ROUGH.message(message) < tokens - 8:
        message["content"] += "conversation "
    while ROUGH.message(message) < tokens:
        # A digit takes less than a token, so no size is skipped.
        message["content"] = "0" + message["content"]
    assert ROUGH.message(message) == tokens
    return message


def turns(count, tokens=100):
    """That many prompts, each with its answer. Every message takes `tokens`."""
    return [sized("user", tokens), sized("assistant", tokens)] * count


def compacted(kept_from, through, summary="What came before.", **fields):
    defaults = {"tokens_before": 0, "tokens_after": 0, "summarizer": "built-in", "summary_limit": "5000 tokens"}
    return events.Compacted(summary, kept_from, through, **defaults | fields)


def seqs(messages):
    """The seq of each message, or None for one that is not from the log."""
    return [message.get("seq") for message in messages]

"""The requests to models that a log's lines tell of. A request stays one when its reply is taken back."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, NamedTuple, cast

from ...protocol.jsontext import Object, dumps, is_array, is_object
from ...protocol.times import parse_time
from ..log.events import TRANSCRIPT_EVENTS
from ..log.messages import Message, text_of
from ..sessions.labels import short_name
from .counts import TokenCounts, counts_in

# A field of `usage`: the requests whose tokens it includes besides the reply's own, such as an advisor's.
SIDE_REQUESTS = "side_requests"
# After a model's name: it ran in Anthropic's fast mode, which has other prices.
FAST_SUFFIX = " (fast)"
UNKNOWN_MODEL = ""

_MOST_SIDE_REQUESTS = 100
_IDENTIFYING_CHARACTERS = 200


class Request(NamedTuple):
    """One call of a model, and the tokens that it took."""

    at: int
    # None for an event that names none. Such a request is taken to have gone to the model of the reply before it.
    model: str | None
    counts: TokenCounts
    # A hash that is the same in each copy of its line.
    digest: int
    # Whether the line is marked as a copy of one in the session's parent.
    is_inherited: bool


class Findings(NamedTuple):
    """What some lines in a row say of requests."""

    # By the `seq` of a line: its requests, in the latest version that these lines have of it.
    requests: dict[int, list[Request]]
    # The lines whose earlier versions count no longer.
    amended_seqs: list[int]
    # Whether a new reading of the transcript has withdrawn lines.
    has_superseded: bool


def find_requests(lines: Iterable[Object]) -> Findings:
    requests: dict[int, list[Request]] = {}
    amended_seqs: list[int] = []
    has_superseded = False
    for line in lines:
        kind = "message" if "role" in line else line.get("type")
        if kind == "amend":
            amended_seqs.append(line["of"])
            requests[line["of"]] = _requests_of_message(line["message"], line)
        elif kind == "reread":
            has_superseded = True
        elif kind == "message":
            requests[line["seq"]] = _requests_of_message(line, line)
        elif kind in TRANSCRIPT_EVENTS:
            requests[line["seq"]] = _requests_of_event(line)
    return Findings({seq: found for seq, found in requests.items() if found}, amended_seqs, has_superseded)


def own_counts(usage: Object) -> TokenCounts:
    """The tokens of a reply itself, without those of its side requests."""
    counts = counts_in(usage)
    for side_request in _side_requests(usage):
        counts = counts.minus(counts_in(side_request))
    return counts


def usage_of(reply: Object | Message) -> Object | None:
    """What was reported for a reply, whether it was paid for in this session or in its parent."""
    usage = reply.get("usage") or reply.get("inherited_usage")
    return usage if reply["role"] == "assistant" and is_object(usage) else None


def _requests_of_message(message: Object, line: Object) -> list[Request]:
    """`line` is the message itself, or the event that has it as a new version."""
    usage = usage_of(message)
    if usage is None:
        return []
    model = _model_in(message) or UNKNOWN_MODEL
    name = message.get("id") or text_of(cast("Message", message))[:_IDENTIFYING_CHARACTERS]
    return _requests(usage, model, name, _time_of(message, line), is_inherited=not message.get("usage"))


def _requests_of_event(event: Object) -> list[Request]:
    usage = event.get("usage")
    if not is_object(usage):
        return []
    record: Object = event.get("record", event)
    model = _model_in(usage) or _model_in(record)
    return _requests(usage, model, record.get("id"), parse_time(event["timestamp"]), is_inherited=False)


def _requests(usage: Object, model: str | None, name: Any, at: int, is_inherited: bool) -> list[Request]:
    own_model = model + FAST_SUFFIX if model and usage.get("speed") == "fast" else model
    parts = [(own_model, own_counts(usage))]
    parts += [(_model_in(side_request) or model, counts_in(side_request)) for side_request in _side_requests(usage)]
    return [
        Request(at, part_model, counts, _digest(name, at, position, counts), is_inherited)
        for position, (part_model, counts) in enumerate(parts)
        if any(counts)
    ]


def _side_requests(usage: Object) -> list[Object]:
    listed = usage.get(SIDE_REQUESTS)
    return [each for each in listed[:_MOST_SIDE_REQUESTS] if is_object(each)] if is_array(listed) else []


def _model_in(fields: Object) -> str | None:
    model = fields.get("model")
    return short_name(model) if isinstance(model, str) else None


def _time_of(message: Object, line: Object) -> int:
    """A message in an `amend` event need have no time that can be read."""
    try:
        return parse_time(message["timestamp"])
    except (KeyError, ValueError):
        return parse_time(line["timestamp"])


def _digest(name: Any, at: int, position: int, counts: TokenCounts) -> int:
    """It leaves out the output, which is not final in a copy that was made while the reply was streamed."""
    hashed = blake2b(dumps([name, at, position, counts.prompt]), digest_size=8).digest()
    return int.from_bytes(hashed, signed=True)

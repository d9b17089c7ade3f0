"""`sessions append`."""

from __future__ import annotations

import json
import re
import sys
from argparse import BooleanOptionalAction
from typing import TYPE_CHECKING, Any

from .....protocol.errors import Invalid, NotFound, TooLarge
from .....protocol.json_size import check_request_values
from .....protocol.limits import LIST_ITEMS
from ....display.phrases import counted
from ....replies import reply_target
from ....transport.autostart import connect
from ....transport.connection import Connection
from ...arguments import Options, Parser, add_session, assignment, count, set_handler
from ...output import print_result
from ...standard_input import read_all

if TYPE_CHECKING:
    from .....protocol.results.sessions import Appended

# The start of a JSON object, or of an array of them.
_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_NOT_SPACE = re.compile(r"\S")


def configure_append(parser: Parser) -> None:
    add_session(parser, help="a session, or a key for a new one")
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="without it, standard input: JSON messages, one a line, or text"
    )
    parser.add_argument(
        "--role",
        choices=["user", "assistant", "system", "tool"],
        help="of text (default user); with it, standard input is always text",
    )
    parser.add_argument("--id", help="of text; if the session has a message with it, this one is not stored again")
    parser.add_argument(
        "--wake",
        action=BooleanOptionalAction,
        help="--no-wake starts and wakes no session, and moves no timer; that is the default in its own actions",
    )
    parser.add_argument("--expected-seq", type=count, metavar="SEQ", help="fail if a message lies after SEQ")
    parser.add_argument(
        "--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help="a setting for this session"
    )
    set_handler(parser, run_append)


def run_append(options: Options) -> None:
    messages, line_numbers = _read_messages(options)
    daemon = connect()
    name = reply_target(options.session, options.wake) or _name_to_append_to(daemon, options.session)
    # An action may also have named its session by a title, or by the start of its id.
    is_quiet = options.wake is False or reply_target(name, options.wake) is not None
    try:
        appended: Appended = daemon.call(
            "session.append",
            session=name,
            messages=messages,
            expected_seq=options.expected_seq,
            settings=dict(options.set),
            wake=False if is_quiet else None,
        )
    except Invalid as error:
        raise _with_line_number(error, line_numbers) from None
    sentence = f"{_what_happened(appended)}: {counted(len(messages), 'message')}, up to seq {appended['seq']}"
    print_result(options.json, appended, sentence)


def _name_to_append_to(daemon: Connection, name: str) -> str:
    """Return the id of the session that is meant, or else the key. Only an append by key can start afresh."""
    try:
        entry = daemon.call("session.resolve", name=name, to_append=True)
    except NotFound:
        return name
    return name if entry["key"] == name else entry["id"]


def _what_happened(appended: Appended) -> str:
    session_id = appended["id"]
    match appended["effect"]:
        case "reset":
            return f"Reset {appended['previous']}, and started {session_id}"
        case "new":
            return f"Started {session_id}" + (f" after {appended['previous']}" if appended["previous"] else "")
        case "woken":
            return f"Woke {session_id}"
        case "continued":
            return f"Appended to {session_id}"


def _read_messages(options: Options) -> tuple[list[Any], list[int]]:
    """Return the messages to append and, if they came as JSON, the line on which each begins."""
    if not options.text and sys.stdin.isatty():
        options.usage_error("give the text, or pipe it in")
    from_stdin = options.text in ([], ["-"])
    text = read_all().removesuffix("\n") if from_stdin else " ".join(options.text)
    if not text.strip():
        raise Invalid("there is nothing to append")
    if from_stdin and not options.role and _LOOKS_LIKE_JSON.match(text):
        if options.id is not None:
            options.usage_error('--id is for text; give a JSON message an "id" of its own')
        return _parse_messages(text)
    message = {"role": options.role or "user", "content": text}
    if options.id is not None:
        message["id"] = options.id
    return [message], []


def _parse_messages(text: str) -> tuple[list[Any], list[int]]:
    """Parse objects one after another, or arrays of them. Return them, and the line on which each begins."""
    check_request_values(text.encode())
    messages: list[Any] = []
    line_numbers: list[int] = []
    decoder = json.JSONDecoder()
    line_number = 1
    # Of the last value that was parsed.
    start = end = 0
    while match := _NOT_SPACE.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise Invalid(
                f"line {line_number}: not JSON ({cause}); nothing was appended. With --role it is taken as text"
            ) from None
        is_array = text[start] == "["
        for message in value if is_array else [value]:
            messages.append(message)
            line_numbers.append(line_number)
        if len(messages) > LIST_ITEMS:
            raise TooLarge(f"an append may have {LIST_ITEMS:,} messages; `sessions import -` takes any number")
    return messages, line_numbers


def _with_line_number(error: Invalid, line_numbers: list[int]) -> Invalid:
    """Reword the daemon's error about `messages[N]` as one about that message's line of the input."""
    match = re.match(r"messages\[(\d+)\][.:]? ?", str(error))
    if not (match and line_numbers):
        return error
    line_number = line_numbers[int(match[1])]
    problem = str(error)[match.end() :]
    return Invalid(f"line {line_number}: {problem}; nothing was appended")

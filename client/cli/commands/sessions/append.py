"""`sessions append`."""

import json
import re
import sys
from typing import Any

from .....protocol.errors import Invalid, NotFound
from .....protocol.text import decode
from ....display.phrases import counted
from ....transport.autostart import connect
from ...arguments import Options, Parser, add_session, assignment, count, runs
from ...output import print_json, say


def append_parser(parser: Parser) -> None:
    add_session(parser, help="a session, or a key for a new one")
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="without it, standard input: JSON messages, one a line, or text"
    )
    parser.add_argument(
        "--role",
        choices=["user", "assistant", "system", "tool"],
        help="of text (default user); with it, standard input is always text",
    )
    parser.add_argument("--expected-seq", type=count, metavar="SEQ", help="fail if a message lies after SEQ")
    parser.add_argument(
        "--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help="a setting for this session"
    )
    runs(parser, _append)


def _append(options: Options) -> None:
    lines: list[int] = []
    from_stdin = options.text in ([], ["-"])
    if not options.text and sys.stdin.isatty():
        options.refuse("give the text, or pipe it in")
    text = decode(sys.stdin.buffer.read()).removesuffix("\n") if from_stdin else " ".join(options.text)
    if not text.strip():
        raise Invalid("there is nothing to append")
    if from_stdin and not options.role and re.match(r'\s*(\[\s*)?\{\s*"', text):
        lines, messages = _json_messages(text)
    else:
        messages = [{"role": options.role or "user", "content": text}]

    daemon = connect()
    try:
        target, is_new = daemon.call("session.resolve", name=options.session, to_append=True)["id"], False
    except NotFound:
        target, is_new = options.session, True
    try:
        done = daemon.call(
            "session.append",
            session=target,
            messages=messages,
            expected_seq=options.expected_seq,
            settings=dict(options.set),
        )
    except Invalid as error:
        if lines and (found := re.match(r"messages\[(\d+)\][.:]? ?", str(error))):
            raise Invalid(f"line {lines[int(found[1])]}: {str(error)[found.end() :]}; nothing was appended") from None
        raise
    if options.json:
        print_json(done)
    else:
        verb = "Started" if is_new else "Appended to"
        say(f"{verb} {done['id']}: {counted(len(messages), 'message')}, up to seq {done['seq']}")


def _json_messages(text: str) -> tuple[list[int], list[Any]]:
    """Objects one after another, or arrays of them, and the line on which each begins."""
    lines: list[int] = []
    messages: list[Any] = []
    start, line, end, decoder = 0, 1, 0, json.JSONDecoder()
    while found := re.compile(r"\S").search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise Invalid(
                f"line {line}: not JSON ({cause}); nothing was appended. With --role it is taken as text"
            ) from None
        messages += value if text[start] == "[" else [value]
        lines += [line] * (len(messages) - len(lines))
    return lines, messages

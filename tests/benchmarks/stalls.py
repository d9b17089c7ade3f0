"""The worst request of each kind, and the longest that another client's append waits while it runs.

python -m benchmarks.stalls [INPUT[:REQUEST,...] ...], from the tests' folder: `cjk`, say, or `prose:search,fork`.
"""

import argparse
import json
import multiprocessing
import os
import threading
import time
from base64 import b64decode
from contextlib import closing, contextmanager, suppress
from functools import partial

from sessiond.client.transport.connection import Connection
from sessiond.protocol.errors import Invalid, TooLarge
from sessiond.protocol.limits import JSON_VALUES, MIB, PROMPT_CHARACTERS, REQUEST_BYTES
from support.images import encoded, image_block, png
from support.talk import assistant, calling, result, system, user
from support.transcripts import claude_chat, claude_path, put

from .bench import daemon, settle
from .texts import kilobytes

GOAL_SECONDS = 0.1
# It ends every input, so that a search has to go through all of it.
LAST_WORD = "zebrafish"
FORMATS = ("sessiond", "openai", "openai-responses", "anthropic")


def _repeated(text, size):
    """As many copies of the text as take that many bytes in JSON, and then the last word."""
    return text * (size // len(json.dumps(text * 100, ensure_ascii=False).encode()) * 100) + f" {LAST_WORD}"


def _prose(size):
    text = "\n".join(kilobytes(2000)).encode("ascii", "ignore").decode()
    return (text * (size // len(text) + 1))[: size * len(text) // len(json.dumps(text))] + f" {LAST_WORD}"


def _tool_output(text):
    return [user(), calling("call"), result("call", text)]


def _share(size, most):
    return int(most * size / REQUEST_BYTES)


# By name: the messages of one append of about that many bytes.
INPUTS = {
    "prose": lambda size: _tool_output(_prose(size)),
    "messages": lambda size: [
        *(user(f"Step {n} is done.", id=f"m{n}") for n in range(_share(size, JSON_VALUES // 8))),
        user(LAST_WORD),
    ],
    "anchors": lambda size: [
        *(
            system(f"Note {n}.") if n % 2 else user(f"Step {n} is done.", pinned=True)
            for n in range(_share(size, JSON_VALUES // 8))
        ),
        user(LAST_WORD),
    ],
    "cjk": lambda size: [user(_repeated("请重启服务器并检查日志", size))],
    "escapes": lambda size: [user(), assistant(_repeated('"\\\n\u2028\x01', size))],
    "marks": lambda size: [user("e" + _repeated("\u0301\u0316", size))],
    "word": lambda size: [user(_repeated("a", size))],
    # One emoji makes Python keep four bytes for each character of the text.
    "emoji": lambda size: _tool_output(_prose(size) + " 🐟"),
    "system": lambda size: [system(_prose(size)), user()],
    "arguments": lambda size: [user(), calling("call", name="write", path="a.txt", text=_prose(size)), result("call")],
    "image": lambda size: [
        user([image_block(encoded(b64decode(png()) + os.urandom(size * 3 // 4))), {"type": "text", "text": LAST_WORD}])
    ],
    "values": lambda size: [user(LAST_WORD, rows=[[] for _ in range(_share(size, JSON_VALUES - 100))])],
}
# These meet every request. The others differ only in their text, and meet the requests that look into it.
THOROUGH = ("prose", "messages")
TEXT_REQUESTS = ("read", "search", "context", "context-query", "compact")


class Requests:
    """The requests that can be made of a daemon whose session "big" has the input."""

    def __init__(self, scratch, messages):
        self.scratch = scratch
        self.messages = messages
        self.call = partial(scratch.call, session="big")

    def by_name(self):
        call = self.call
        return {
            "read": partial(call, "session.read", last=1_000_000),
            "log": partial(call, "session.log"),
            "describe": partial(call, "session.describe"),
            "search": self.search,
            "recall": partial(call, "session.recall", query=LAST_WORD),
            "context": partial(self.context, budget=8000),
            "context-query": partial(self.context, budget=8000, query=LAST_WORD),
            **{f"context-{name}": partial(self.context, budget=10_000_000, format=name) for name in FORMATS},
            **{f"query-{name}": partial(self.context, query=LAST_WORD, format=name) for name in FORMATS},
            "long-query": partial(self.context, query=_prose(PROMPT_CHARACTERS)[:PROMPT_CHARACTERS]),
            "brief": partial(call, "session.brief"),
            "compact": partial(call, "session.compact"),
            "fork": partial(call, "session.fork"),
            "archive": partial(call, "session.archive"),
            "wake": partial(call, "session.append", messages=[user()]),
            "export": self.export,
            "import": self.import_chat,
            "follow": self.follow,
            "record": partial(self.add_text, "record.add", session="big", kind="record"),
            "memory": partial(self.add_text, "memory.remember", scope="notes"),
            "rewind": partial(call, "session.rewind", after=2),
            "purge": self.purge,
        }

    def append(self):
        """With a subscriber, who is sent every line."""
        with closing(self.scratch.connect()) as subscriber:
            self.call("session.append", messages=[user()])
            subscriber.call("events.subscribe", session="big")
            lines = (event["line"] for event in iter(subscriber.next_notification, None) if "role" in event["line"])
            listener = threading.Thread(target=lambda: [next(lines) for _ in self.messages])
            listener.start()
            self.call("session.append", messages=self.messages)
            listener.join()

    def search(self):
        assert self.scratch.call("search", query=LAST_WORD)["hits"]

    def context(self, **params):
        # A system message of this size fits no budget.
        with suppress(TooLarge):
            self.call("context.build", **params)

    def export(self):
        assert self.scratch.spawn("sessions", "export", "big", "-o", "big.json").wait() == 0

    def import_chat(self):
        path = put(self.scratch.home / "chat.jsonl", self.messages)
        self.scratch.call("session.import", path=str(path))

    def follow(self):
        said = [message["content"] or "Done." for message in self.messages]
        path = put(claude_path(self.scratch.home), claude_chat(*said))
        self.scratch.call("follow.add", paths=[str(path)])

    def add_text(self, method, **params):
        """The longest text that the method takes, to within a half."""
        text = _prose(PROMPT_CHARACTERS)[:PROMPT_CHARACTERS]
        while len(text) > 100:
            with suppress(Invalid, TooLarge):
                return self.scratch.call(method, content=text, **params)
            text = text[: len(text) // 2]
        return self.scratch.call(method, content=text, **params)

    def purge(self):
        self.scratch.call("store.purge", sessions=[self.call("session.get")["id"]])


def _keep_appending(socket, longest):
    connection = Connection.open(socket)
    while True:
        start = time.perf_counter()
        connection.call("session.append", session="other", messages=[user()])
        longest.value = max(longest.value, time.perf_counter() - start)
        time.sleep(0.01)


@contextmanager
def _other_client(scratch):
    """Give its longest wait. It has a process of its own, where our own work on large requests cannot delay it."""
    longest = multiprocessing.Value("d")
    process = multiprocessing.Process(target=_keep_appending, args=(scratch.socket, longest))
    process.start()
    try:
        yield longest
        assert process.is_alive()
    finally:
        process.kill()
        process.join()


def _measure(input_name, request_names, size, store):
    with daemon(SESSIOND_STORE=store) as scratch, _other_client(scratch) as longest:
        requests = Requests(scratch, INPUTS[input_name](size))
        by_name = {"append": requests.append} | requests.by_name()
        usual = requests.by_name() if input_name in THOROUGH else TEXT_REQUESTS
        for name in ("append", *(request_names or usual)):
            longest.value = 0
            start = time.perf_counter()
            by_name[name]()
            seconds = time.perf_counter() - start
            settle(scratch)
            # An append that is still waiting has yet to be counted.
            time.sleep(0.05)
            verdict = "" if longest.value < GOAL_SECONDS else ", too long"
            print(f"| {input_name} | {name} | {seconds:.2f} s | {longest.value * 1000:.0f} ms{verdict} |", flush=True)


def stalls(cases=tuple(INPUTS), size=REQUEST_BYTES - MIB, store="files"):
    print("| Input | Request | Time | Another client's longest append |")
    for case in cases:
        input_name, _, request_names = case.partition(":")
        _measure(input_name, request_names.split(",") if request_names else (), size, store)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=INPUTS, metavar="INPUT[:REQUEST,...]", help=", ".join(INPUTS))
    parser.add_argument("--megabytes", type=int, default=REQUEST_BYTES // MIB - 1)
    parser.add_argument("--store", default="files")
    options = parser.parse_args()
    stalls(options.cases, options.megabytes * MIB, options.store)


if __name__ == "__main__":
    main()

"""Conversations to measure with."""

import gzip
import json
import random
import re
import string
import sysconfig
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from support.talk import SHARED, assistant, calling, result, user
from support.transcripts import claude, claude_path, put, tool_result


@cache
def _library():
    paths = sorted(Path(sysconfig.get_paths()["stdlib"]).glob("*.py"))
    files = {str(path): path.read_text() for path in paths if path.stat().st_size > 9000}
    return files, " ".join(" ".join(topics.values()).split())


def work(count, seed):
    """A coding session of about 180 tokens a message, made of Python's own source."""
    chance, (files, prose) = random.Random(seed), _library()

    def some(text, length):
        start = chance.randrange(len(text) - length)
        return text[start : start + length]

    messages = []
    while len(messages) < count:
        messages.append(user(some(prose, 300)))
        for name in ("read", "read", "edit", "read"):
            path = chance.choice(list(files))
            messages += [
                calling("c", name=name, path=path, text=some(files[path], 200)),
                result("c", some(files[path], 1400)),
            ]
        messages.append(assistant(some(prose, 600)))
    return messages


@cache
def _coding():
    paths = sorted((SHARED / "data/coding").glob("*.jsonl.gz"))
    texts = [gzip.decompress(path.read_bytes()).decode() for path in paths]
    real = [[one for one in map(json.loads, text.split("\n")[:-1]) if "role" in one] for text in texts]
    if not real:
        print("There is no shared/data/coding beside the checkout, so Python's own source stands in for it.")
    return real or [work(500, seed) for seed in range(24)]


def kilobytes(count):
    """Texts of 1,000 characters, of what people and models said in coding sessions."""
    said = (one["content"] for messages in _coding() for one in messages if one["role"] != "tool")
    text, chance = "\n".join(one for one in said if isinstance(one, str)), random.Random(count)
    return [text[start : start + 1000] for start in (chance.randrange(len(text) - 1000) for _ in range(count))]


def _respelled(value, respell):
    if isinstance(value, dict):
        return {name: _respelled(one, respell) for name, one in value.items()}
    if isinstance(value, list):
        return [_respelled(one, respell) for one in value]
    return re.sub("[a-z]{4,}", respell, value) if isinstance(value, str) else value


def varied(number):
    """A coding session in which all but the commonest words are spelled in a way of its own."""
    chance, letters = random.Random(number), string.ascii_lowercase
    table, common = str.maketrans(letters, "".join(chance.sample(letters, 26))), _common_words()

    def respell(found):
        return found[0] if found[0] in common else found[0].translate(table)

    return [
        one
        | {"content": _respelled(one["content"], respell) if isinstance(one["content"], str) else ""}
        | {
            "tool_calls": [
                call | {"arguments": _respelled(call["arguments"], respell)} for call in one.get("tool_calls", ())
            ]
        }
        for one in _coding()[number % len(_coding())]
    ]


@cache
def _common_words():
    words = Counter(word for messages in _coding() for one in messages for word in re.findall("[a-z]{4,}", str(one)))
    return {word for word, _ in words.most_common(1000)}


def as_claude_wrote_it(messages, session, time="2026-04-06T07:50:00.000Z"):
    """With the fields that Claude Code adds to each record, and its second copy of a tool's output."""
    chance, parent = random.Random(session), None
    about = {"isSidechain": False, "userType": "external", "version": "2.1.0", "gitBranch": "main", "time": time}
    for message in messages:
        name, content = str(uuid.UUID(int=chance.getrandbits(128))), message["content"]
        if message["role"] == "tool":
            blocks = tool_result(message.get("tool_call_id", "c"), content)
            yield claude("user", name, parent, blocks, session, toolUseResult={"stdout": content}, **about)
        elif message["role"] == "assistant":
            blocks = [{"type": "text", "text": content}] * bool(content) + [
                {"type": "tool_use", "id": one["id"], "name": one["name"], "input": one["arguments"]}
                for one in message.get("tool_calls", ())
            ]
            yield claude("assistant", name, parent, blocks, session, requestId=f"req_{name[:24]}", **about)
        else:
            yield claude("user", name, parent, content, session, **about)
        parent = name


def write_transcripts(home, megabytes):
    """Give their ids, the oldest first. They are an hour apart."""
    size, sessions = 0, []
    while size < megabytes * 10**6:
        number = len(sessions)
        sessions.append(session := str(uuid.UUID(int=random.Random(-number).getrandbits(128), version=4)))
        time = f"{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number):%FT%T}.000Z"
        size += put(claude_path(home, session), as_claude_wrote_it(varied(number), session, time)).stat().st_size
    return sessions

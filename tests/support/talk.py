"""Messages and conversations for tests."""

import pytest

from support.project import ROOT

SHARED = ROOT.parent / "shared"


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"../shared/{name} is outside the project, and absent")
    return SHARED / name


def user(content="Why is billing slow?", **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content="Moved the billing job to a queue.", **fields):
    return {"role": "assistant", "content": content, **fields}


def system(content="You are terse.", **fields):
    return {"role": "system", "content": content, **fields}


def calling(*ids, name="bash", **arguments):
    return assistant(
        "", tool_calls=[{"id": one, "name": name, "arguments": arguments or {"command": "ls"}} for one in ids]
    )


def result(call_id, content="job.py", **fields):
    return {"role": "tool", "content": content, "tool_call_id": call_id, **fields}


def chat(turns, start=0, words=30):
    filler = " ".join(["and then we looked at the next part of the report"] * (words // 10))
    return [
        message
        for n in range(start, start + turns)
        for message in (user(f"Question {n}: {filler}?"), assistant(f"Answer {n}: {filler}."))
    ]


def text_of(messages):
    return "\n".join(message["content"] for message in messages)


def contents(messages):
    return [message["content"] for message in messages]


def assert_paired(messages):
    """Each call is followed at once by its result, and no result stands elsewhere."""
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert not awaited
            awaited = [call["id"] for call in message.get("tool_calls") or ()]
    assert not awaited

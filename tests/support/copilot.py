"""Small transcripts in Copilot CLI's format."""

from support.transcripts import ONE, put

HELPER = "cccccccc-0000-4000-8000-000000000003"
COUNTS = {"inputTokens": 100, "outputTokens": 20, "cacheReadTokens": 30, "cacheWriteTokens": 10}
USAGE = {"input_tokens": 60, "output_tokens": 20, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 10}


def event(kind, second, agent=None, **data):
    """Its second stands for its id too."""
    record = {"type": kind, "data": data, "id": f"{kind}-{second}", "timestamp": f"2026-04-06T07:50:{second:02}.000Z"}
    return record | ({"agentId": agent} if agent else {})


def start(session=ONE, second=0, **context):
    return event("session.start", second, sessionId=session, context={"cwd": "/work/shop", **context})


def prompt(second, text, agent=None, **data):
    return event("user.message", second, agent, content=text, transformedContent=f"<now/>\n\n{text}", **data)


def reply(second, text, *calls, agent=None, **data):
    """The record of its usage, and then its own. A call is a command, which is also its id."""
    requests = [{"toolCallId": call, "name": "bash", "arguments": {"command": call}} for call in calls]
    return [
        event("session.usage_record", second, agent, usage={"model": "gpt-9", **COUNTS}),
        event("assistant.message", second, agent, content=text, toolRequests=requests, **data),
    ]


def result(second, call, text, agent=None, **data):
    data = {"toolCallId": call, "success": True, "result": {"content": text}, **data}
    return event("tool.execution_complete", second, agent, **data)


def turn(second, asked, answered):
    return [prompt(second, asked), *reply(second + 1, answered)]


def notice(second, kind, message="Done."):
    return event("session.info", second, infoType=kind, message=message)


def forked(second, parent, fork):
    return notice(second, "fork", f'Forked from "Shop (a) as b" ({parent}) as "Shop (fork)" ({fork}).')


def path_of(home, session=ONE):
    return home / ".copilot/session-state" / session / "events.jsonl"


def replace(path, records):
    """As a rewind does."""
    put(path.with_name("new"), records).replace(path)

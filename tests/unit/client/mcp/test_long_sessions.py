"""A session whose log takes long to check for secrets is withheld meanwhile, and holds up no other."""

import asyncio

import pytest

from sessiond.client.mcp import masking
from sessiond.client.mcp.history_tools import HistoryTools
from sessiond.protocol.errors import Unavailable

PASSWORD = "Vq7xTulip9Zk"
TIME = "2026-04-06T10:00:00Z"


def message(seq, content):
    return {"seq": seq, "role": "user", "content": content, "timestamp": TIME}


class TwoSessions:
    """A scope with the sessions `short` and `long`. The log of `long` has more pages until `may_end` is set."""

    how_to_widen = ""
    may_end = False

    def __init__(self):
        self.first = {"long": message(1, f"Use {PASSWORD}"), "short": message(1, "Use tulips")}

    async def resolve(self, name):
        facts = {"agent": "a", "branch": None, "key": None, "parentId": None, "messageCount": 1, "lastMessageAt": TIME}
        return {"id": name, "title": self.first[name]["content"], "summary": self.first[name]["content"], **facts}

    async def call(self, method, session=None, through=None, **_params):
        await asyncio.sleep(0)
        if method == "session.list":
            return {"sessions": [await self.resolve(name) for name in self.first], "cursor": None}
        if method == "search":
            hits = [
                line
                | {
                    "session": name,
                    "title": "",
                    "agent": None,
                    "project": None,
                    "match": "all",
                    "snippet": line["content"],
                }
                for name, line in self.first.items()
            ]
            return {"hits": hits, "partial": False}
        if method == "session.read":
            return {"messages": [self.first[session]], "more": False}
        if session == "short" or through:
            return {"lines": [self.first[session]], "after": 1, "more": False}
        text = f"DB_PASSWORD={PASSWORD}" if self.may_end else "More"
        return {"lines": [message(2, text)], "after": 2, "more": not self.may_end}


def test_a_long_session_is_withheld_until_its_log_is_read(monkeypatch):
    monkeypatch.setattr(masking, "_WAIT_SECONDS", 0.5)
    scope = TwoSessions()
    tools = HistoryTools(scope, masking.Masker(scope, is_on=True))

    async def main():
        await tools.session_list()
        monkeypatch.undo()
        for text in (await tools.session_list(), await tools.search("use")):
            assert "still being checked" in text and PASSWORD not in text
        with pytest.raises(Unavailable, match="long is long"):
            await tools.session_read("long")
        while "Use tulips" not in await tools.search("use"):
            await asyncio.sleep(0.01)

        scope.may_end = True
        while "still being checked" in await tools.session_list():
            await asyncio.sleep(0.01)
        assert "Use [REDACTED]" in await tools.session_read("long")

    asyncio.run(main())

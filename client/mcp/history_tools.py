"""The tools that find and read past sessions. Their docstrings are what a model is told of them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ...protocol import times
from ...protocol.errors import Invalid, NotFound
from .. import steps
from ..asynchronous import AsyncClient
from .quotation import PAGE_CHARACTERS, message_block, page, short, that_fit

SessionName = Annotated[str, Field(description="A session's id or the start of it, its key, or its title.")]
When = Annotated[str | None, Field(description="An age such as 7d or 3h, or a date such as 2026-04-06.")]
Agent = Annotated[str | None, Field(description="Such as claude, codex, gemini or pi.")]
Limit = Annotated[int, Field(ge=1, le=100)]
Count = Annotated[int, Field(ge=0)]
_EACH_IN_A_PAGE = 1500
_NEIGHBOUR = 500


def _instant(field: str, when: str | None) -> str | None:
    try:
        return when and times.format_time(times.parse_moment(when))
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def _heading(entry: Any) -> str:
    facts = [entry["agent"], entry.get("cwd"), entry["key"] and f"key {entry['key']}"]
    facts += [f"{entry['messageCount']} messages", f"last {entry['lastMessageAt'][:16]}Z"]
    facts += [entry["parentId"] and f"parent {entry['parentId']}"]
    return f'session {entry["id"]} "{short(entry["title"] or "")}" ({", ".join(map(short, filter(None, facts)))})'


class History:
    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def session_list(
        self,
        cwd: Annotated[str | None, Field(description="Only those whose agent worked in this absolute path.")] = None,
        parent: Annotated[str | None, Field(description="Only this session's sub-agents and forks.")] = None,
        agent: Agent = None,
        since: When = None,
        before: When = None,
        limit: Limit = 20,
        cursor: Annotated[str | None, Field(description="From the page before.")] = None,
    ) -> str:
        """List past conversations of the user's with any agent, latest first."""
        parent = parent and (await self._client.session_resolve(parent))["id"]
        filters: dict[str, Any] = {
            "cwd": cwd and (cwd.rstrip("/") or "/"),
            "parent": parent,
            "agent": agent,
            "since": _instant("since", since),
            "before": _instant("before", before),
        }
        while True:
            found = await self._client.session_list(
                limit=limit, cursor=cursor, top_level=not parent, detail=True, **filters
            )
            blocks = that_fit(f"{_heading(entry)}\n  {short(entry['summary'], 200)}" for entry in found["sessions"])
            if len(blocks) == len(found["sessions"]):
                break
            limit = len(blocks)
        more = found["cursor"] and f'There are more: give cursor="{found["cursor"]}".'
        return page(blocks, more or "") if blocks else "No session matches."

    async def search(
        self,
        query: Annotated[str, Field(description='Words that must all be in a message. "A phrase" and prefix* work.')],
        session: Annotated[str | None, Field(description="Only in this session.")] = None,
        role: Literal["user", "assistant", "tool", "record"] | None = None,
        agent: Agent = None,
        since: When = None,
        before: When = None,
        limit: Limit = 10,
        offset: Annotated[int, Field(ge=0, le=5000, description="How many hits to pass over.")] = 0,
    ) -> str:
        """Search every message of all past conversations, also those that were compacted or archived. Use few words."""
        session = session and (await self._client.session_resolve(session))["id"]
        found = await self._client.search(
            query, offset + limit + 1, session, role, agent, _instant("since", since), _instant("before", before)
        )
        blocks = that_fit(
            f"session {hit['session']} seq {hit['seq']}: {hit['role']}, {hit['timestamp'][:16]}Z,"
            f' in "{short(hit["title"] or "")}"\n  {short(hit["snippet"], 300)}'
            for hit in found["hits"][offset : offset + limit]
        )
        partial = "The index is being rebuilt, so some may be missing." * found["partial"]
        if not blocks:
            return f"No message has all of those words. Try fewer, or `session_recall`. {partial}".strip()
        more = f"There are more: give offset={offset + len(blocks)}." * (len(found["hits"]) > offset + len(blocks))
        return page(blocks, "`expand` with a session and a seq gives the whole message.", more, partial)

    async def session_recall(self, session: SessionName, query: str, limit: Limit = 8) -> str:
        """Find the messages of one conversation that bear most on a question, best first. No word has to match."""
        entry = await self._client.session_resolve(session)
        found = (await self._client.session_recall(entry["id"], query, limit))["messages"]
        blocks = that_fit(message_block(message, _EACH_IN_A_PAGE)[0] for message in found)
        return (
            page([_heading(entry), "", *blocks], "`expand` gives any of them whole.")
            if blocks
            else "Nothing bears on that."
        )

    async def session_read(
        self,
        session: SessionName,
        after: Annotated[int | None, Field(ge=0, description="Go on after this seq.")] = None,
        last: Annotated[int | None, Field(ge=1, description="Only the last so many messages.")] = None,
        limit: Limit = 30,
    ) -> str:
        """Read a page of a past conversation, by default its first. Long messages are cut."""
        if after is not None and last is not None:
            raise Invalid("give either after or last")
        entry = await self._client.session_resolve(session)
        found = await self._client.session_read(entry["id"], last and min(last, 100), after, None if last else limit)
        messages = found["messages"][::-1] if last else found["messages"]
        blocks = that_fit(message_block(message, _EACH_IN_A_PAGE)[0] for message in messages)
        more = "This is the end."
        if not last and (found["more"] or len(blocks) < len(messages)):
            more = f"There is more: give after={messages[len(blocks) - 1]['seq']}."
        return page(
            [_heading(entry), "", *(blocks[::-1] if last else blocks)], "`expand` gives a cut message whole.", more
        )

    async def expand(
        self,
        session: SessionName,
        seq: Annotated[int, Field(ge=1, description="As a search hit, a summary's [n] or a cut message gives it.")],
        offset: Annotated[int, Field(ge=0, description="Go on from this character of a long message.")] = 0,
        neighbours: Annotated[int, Field(ge=0, le=5, description="How many messages to add on each side, cut.")] = 1,
    ) -> str:
        """Read one message of a past conversation word for word, with those around it."""
        entry = await self._client.session_resolve(session)
        each_side = 0 if offset else neighbours
        messages = await steps.run_async(steps.around(entry["id"], seq, each_side), self._client.call)
        if not (wanted := next((message for message in messages if message["seq"] == seq), None)):
            raise NotFound(f"seq {seq} of {entry['id']} is no message, or one that was taken back")
        block, rest = message_block(wanted, PAGE_CHARACTERS - (len(messages) - 1) * (_NEIGHBOUR + 150), offset)
        blocks = [block if message is wanted else message_block(message, _NEIGHBOUR)[0] for message in messages]
        return page([_heading(entry), "", *blocks], f"The message goes on: give offset={rest}." if rest else "")

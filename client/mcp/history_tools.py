"""The tools that find and read past sessions. Their docstrings are what a model is told of them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from ...protocol import times
from ...protocol.errors import Invalid, NotFound
from .. import steps
from ..asynchronous import AsyncClient
from ..display.text import hit_label
from .quotation import PAGE_CHARACTERS, blocks_that_fit, message_block, one_line, page

SessionName = Annotated[str, Field(description="A session's id or the start of it, its key, or its title.")]
When = Annotated[str | None, Field(description="An age such as 7d or 3h, or a date such as 2026-04-06.")]
Agent = Annotated[str | None, Field(description="Such as claude, codex, gemini or pi.")]
Limit = Annotated[int, Field(ge=1, le=100)]

# The characters that are shown of each message in a page, and of each neighbour of an expanded one.
_MESSAGE_CHARACTERS = 1500
_NEIGHBOUR_CHARACTERS = 500
_HEADING_CHARACTERS = 150


def _timestamp(field: str, age_or_date: str | None) -> str | None:
    if not age_or_date:
        return age_or_date
    try:
        return times.format_time(times.parse_moment(age_or_date))
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def _session_heading(entry: Any) -> str:
    facts = [entry["agent"], entry.get("cwd")]
    if entry["key"]:
        facts.append(f"key {entry['key']}")
    facts.append(f"{entry['messageCount']} messages")
    facts.append(f"last {entry['lastMessageAt'][:16]}Z")
    if entry["parentId"]:
        facts.append(f"parent {entry['parentId']}")
    title = one_line(entry["title"] or "")
    details = ", ".join(one_line(fact) for fact in facts if fact)
    return f'session {entry["id"]} "{title}" ({details})'


def _session_block(entry: Any) -> str:
    return f"{_session_heading(entry)}\n  {one_line(entry['summary'], 200)}"


def _hit_block(hit: Any) -> str:
    title = one_line(hit["title"] or "")
    heading = f'session {hit["session"]} seq {hit["seq"]}: {hit_label(hit)}, {hit["timestamp"][:16]}Z, in "{title}"'
    return f"{heading}\n  {one_line(hit['snippet'], 300)}"


def _message_blocks(messages: Iterable[Any]) -> list[str]:
    """Show as many of the messages as fit in a page, each cut short."""
    return blocks_that_fit(message_block(message, _MESSAGE_CHARACTERS).text for message in messages)


def _session_page(entry: Any, blocks: Iterable[str], *notes: str) -> str:
    return page([_session_heading(entry), "", *blocks], *notes)


class HistoryTools:
    """The five tools that read history, one for each public method."""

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
        if parent:
            parent = await self._id_of(parent)
        if cwd:
            cwd = cwd.rstrip("/") or "/"
        filters: dict[str, Any] = {
            "cwd": cwd,
            "parent": parent,
            "agent": agent,
            "since": _timestamp("since", since),
            "before": _timestamp("before", before),
        }
        # If they do not all fit, ask again for fewer, so that the cursor follows the last one shown.
        while True:
            found = await self._client.session_list(
                limit=limit, cursor=cursor, top_level=not parent, detail=True, **filters
            )
            blocks = blocks_that_fit(map(_session_block, found["sessions"]))
            if len(blocks) == len(found["sessions"]):
                break
            limit = len(blocks)
        if not blocks:
            return "No session matches."
        more = f'There are more: give cursor="{found["cursor"]}".' if found["cursor"] else ""
        return page(blocks, more)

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
        """Search every message of all past conversations, also those that were compacted or archived. Use few words.

        A hit marked `abandoned` is in a branch that its conversation has left.
        """
        if session:
            session = await self._id_of(session)
        # One hit past the page shows whether there are more.
        found = await self._client.search(
            query,
            limit=offset + limit + 1,
            session=session,
            role=role,
            agent=agent,
            since=_timestamp("since", since),
            before=_timestamp("before", before),
        )
        blocks = blocks_that_fit(map(_hit_block, found["hits"][offset : offset + limit]))
        partial = "The index is being rebuilt, so some may be missing." if found["partial"] else ""
        if not blocks:
            return f"No message has all of those words. Try fewer, or `session_recall`. {partial}".strip()
        next_offset = offset + len(blocks)
        more = f"There are more: give offset={next_offset}." if len(found["hits"]) > next_offset else ""
        return page(blocks, "`expand` with a session and a seq gives the whole message.", more, partial)

    async def session_recall(self, session: SessionName, query: str, limit: Limit = 8) -> str:
        """Find the messages of one conversation that bear most on a question, best first. No word has to match."""
        entry = await self._client.session_resolve(session)
        found = await self._client.session_recall(entry["id"], query, limit)
        blocks = _message_blocks(found["messages"])
        if not blocks:
            return "Nothing bears on that."
        return _session_page(entry, blocks, "`expand` gives any of them whole.")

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
        ending = "This is the end."
        if last:
            found = await self._client.session_read(entry["id"], last=min(last, 100))
            # If they do not all fit, the latest are kept.
            blocks = _message_blocks(reversed(found["messages"]))
            blocks.reverse()
        else:
            found = await self._client.session_read(entry["id"], after=after, limit=limit)
            messages = found["messages"]
            blocks = _message_blocks(messages)
            if found["more"] or len(blocks) < len(messages):
                last_shown = messages[len(blocks) - 1]
                ending = f"There is more: give after={last_shown['seq']}."
        return _session_page(entry, blocks, "`expand` gives a cut message whole.", ending)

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
        target = next((message for message in messages if message["seq"] == seq), None)
        if target is None:
            raise NotFound(f"seq {seq} of {entry['id']} is no message")
        room_for_neighbours = (len(messages) - 1) * (_NEIGHBOUR_CHARACTERS + _HEADING_CHARACTERS)
        expanded = message_block(target, PAGE_CHARACTERS - room_for_neighbours, offset)
        blocks = [
            expanded.text if message is target else message_block(message, _NEIGHBOUR_CHARACTERS).text
            for message in messages
        ]
        more = f"The message goes on: give offset={expanded.next_offset}." if expanded.next_offset else ""
        return _session_page(entry, blocks, more)

    async def _id_of(self, session: str) -> str:
        entry = await self._client.session_resolve(session)
        return entry["id"]

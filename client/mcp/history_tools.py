"""The tools that find and read past sessions. Their docstrings are what a model is told of them."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from ...protocol import days, times
from ...protocol.errors import Invalid, NotFound
from ...protocol.globs import KeyGlob
from ...protocol.methods.search import Mode
from ...protocol.secrets.matching import without_masked_words
from .. import steps
from ..display.hits import STILL_INDEXING, by_session, fallback_note, match_label
from ..display.text import hit_label
from .hits import masked_search
from .masking import STILL_READING, Masker
from .quotation import PAGE_CHARACTERS, blocks_that_fit, message_block, message_text, one_line, page
from .scope import Scope

SessionName = Annotated[str, Field(description="Its id, key or title.")]
Agent = Annotated[str | None, Field(description="Such as claude, codex, gemini, pi, opencode or copilot-cli.")]
When = Annotated[str | None, Field(description="Such as 7d, monday or 2026-04-06.")]
Project = Annotated[str | None, Field(description="A repository's path or name.")]
File = Annotated[str | None, Field(description="Only sessions that changed it.")]
Commit = Annotated[str | None, Field(description="Only the session that made this hash.")]
Limit = Annotated[int, Field(ge=1, le=100)]

# The characters that are shown of each message in a page, and of each neighbour of an expanded one.
_MESSAGE_CHARACTERS = 1500
_NEIGHBOUR_CHARACTERS = 500
_HEADING_CHARACTERS = 150
_REBUILDING = "The index is being rebuilt, so some may be missing."


def timestamp(field: str, age_or_date: str | None) -> str | None:
    if not age_or_date:
        return age_or_date
    try:
        return times.format_time(days.parse_moment(age_or_date))
    except ValueError as error:
        raise Invalid(f"{field}: {error}") from None


def given(**filters: str | None) -> dict[str, str]:
    """A model may send an empty text for a filter that it does not want."""
    return {name: value for name, value in filters.items() if value}


def _session_heading(entry: Any) -> str:
    facts = [entry["agent"], entry.get("cwd"), entry["branch"] and f"branch {entry['branch']}"]
    if entry["key"]:
        facts.append(f"key {entry['key']}")
    elif entry.get("lastKey"):
        facts.append(f"cleared, had the key {entry['lastKey']}")
    facts.append(f"{entry['messageCount']} messages")
    facts.append(f"last {entry['lastMessageAt'][:16]}Z")
    if entry["parentId"]:
        facts.append(f"parent {entry['parentId']}")
    title = one_line(entry["title"] or "")
    details = ", ".join(one_line(fact) for fact in facts if fact)
    return f'session {entry["id"]} "{title}" ({details})'


def _session_block(entry: Any) -> str:
    return f"{_session_heading(entry)}\n  {one_line(entry['summary'], 200)}"


def _hits_heading(hit: Any) -> str:
    facts = [hit["agent"], hit["project"], hit["timestamp"][:10]]
    details = ", ".join(one_line(fact) for fact in facts if fact)
    return f'In "{one_line(hit["title"] or "")}" ({details}):'


def _hit_block(hit: Any) -> str:
    details = ", ".join(filter(None, [hit_label(hit), f"{hit['timestamp'][:16]}Z", match_label(hit)]))
    return f"  session {hit['session']} seq {hit['seq']}: {details}\n    {one_line(hit['snippet'], 300)}"


def _hits_that_fit(hits: list[Any]) -> list[Any]:
    """The first that fit in a page, even if each needs a heading of its own."""
    return hits[: len(blocks_that_fit(f"{_hits_heading(hit)}\n{_hit_block(hit)}" for hit in hits))]


def _session_hits_block(hits: list[Any]) -> str:
    return "\n".join([_hits_heading(hits[0]), *map(_hit_block, hits)])


def _message_blocks(messages: Iterable[Any]) -> list[str]:
    """Show as many of the messages as fit in a page, each cut short."""
    return blocks_that_fit(message_block(message, _MESSAGE_CHARACTERS).text for message in messages)


class HistoryTools:
    """The five tools that read history, one for each public method."""

    def __init__(self, scope: Scope, masker: Masker) -> None:
        self._scope = scope
        self._masker = masker

    async def session_list(
        self,
        cwd: Annotated[str | None, Field(description="Only in this absolute path.")] = None,
        parent: Annotated[str | None, Field(description="Only this session's sub-agents and forks.")] = None,
        agent: Agent = None,
        key: Annotated[str | None, Field(description="A glob, such as cron:*.")] = None,
        since: When = None,
        before: When = None,
        on: Annotated[str | None, Field(description="A day with a message, such as yesterday.")] = None,
        project: Project = None,
        branch: str | None = None,
        file: File = None,
        commit: Commit = None,
        limit: Limit = 20,
        cursor: Annotated[str | None, Field(description="From the page before.")] = None,
    ) -> str:
        """List past conversations with any agent, latest first."""
        if parent:
            parent = await self._id_of(parent)
        if cwd:
            cwd = cwd.rstrip("/") or "/"
        filters: dict[str, Any] = {
            "cwd": cwd,
            "parent": parent,
            "key": key or None,
            "agent": agent,
            "since": timestamp("since", since),
            "before": timestamp("before", before),
            "on": on or None,
            **given(project=project, branch=branch, file=file, commit=commit),
        }
        # If they do not all fit, ask again for fewer, so that the cursor follows the last one shown.
        while True:
            found = await self._scope.call(
                "session.list", limit=limit, cursor=cursor, top_level=not parent, detail=True, **filters
            )
            unread = await self._masker.try_to_read(entry["id"] for entry in found["sessions"])
            entries = [await self._masked_entry(entry, unread) for entry in found["sessions"]]
            if key:
                # A glob that matches only under a mask would spell the secret out.
                glob = KeyGlob(key)
                entries = [entry for entry in entries if glob.matches(entry["key"] or entry["lastKey"])]
            blocks = blocks_that_fit(map(_session_block, entries))
            if len(blocks) == len(entries):
                break
            limit = len(blocks)
        partial = _REBUILDING if found.get("partial") else ""
        if not blocks and not found["cursor"]:
            return self._miss("No session matches.", partial)
        more = f'There are more: give cursor="{found["cursor"]}".' if found["cursor"] else ""
        return page(blocks, more, partial)

    async def search(
        self,
        query: Annotated[str, Field(description='Words, a description, "a phrase" or prefix*.')],
        session: Annotated[str | None, Field(description="Only in this session.")] = None,
        role: Literal["user", "assistant", "tool", "record"] | None = None,
        agent: Agent = None,
        since: When = None,
        before: When = None,
        project: Project = None,
        branch: str | None = None,
        file: File = None,
        commit: Commit = None,
        limit: Limit = 10,
        offset: Annotated[int, Field(ge=0, le=5000, description="How many hits to pass over.")] = 0,
        mode: Mode = "best",
    ) -> str:
        """Search the messages of past conversations. A hit marked `abandoned` was taken back."""
        if session:
            session = await self._id_of(session)
        filters: dict[str, Any] = {
            "session": session,
            "mode": mode,
            "role": role,
            "agent": agent,
            "since": timestamp("since", since),
            "before": timestamp("before", before),
            **given(project=project, branch=branch, file=file, commit=commit),
        }
        # One hit past the page shows whether there are more.
        found = await masked_search(self._scope, self._masker, query, offset + limit + 1, filters)
        hits = _hits_that_fit(found["hits"][offset : offset + limit])
        partial = STILL_INDEXING if found["partial"] else ""
        unread = f"Left out: {min(found['unread'])}, which {STILL_READING}." if found["unread"] else ""
        if not hits:
            return unread or self._miss("No message matches. Try other words, or `session_recall`.", partial)
        next_offset = offset + len(hits)
        more = f"There are more: give offset={next_offset}." if len(found["hits"]) > next_offset else ""
        fallback = fallback_note(found["hits"]) if mode == "best" else ""
        blocks = map(_session_hits_block, by_session(hits))
        return page(
            blocks, fallback, "`expand` with a session and a seq gives the whole message.", more, partial, unread
        )

    async def session_recall(self, session: SessionName, query: str, limit: Limit = 8) -> str:
        """Find the messages of one conversation that bear most on a question, best first. No word has to match."""
        entry = await self._scope.resolve(session)
        # A word that matches only under a mask would show itself to be part of the secret. So ask again without it.
        while True:
            found = await self._scope.call("session.recall", session=entry["id"], query=query, limit=limit)
            messages = await self._masked(entry, found["messages"])
            text = "\n".join(map(message_text, found["messages"]))
            masked_text = "\n".join(map(message_text, messages))
            allowed_query = without_masked_words(query, text, masked_text)
            if allowed_query == query:
                break
            query = allowed_query
        blocks = _message_blocks(messages)
        if not blocks:
            return "Nothing bears on that."
        return await self._session_page(entry, blocks, "`expand` gives any of them whole.")

    async def session_read(
        self,
        session: SessionName,
        after: Annotated[int | None, Field(ge=0, description="Go on after this seq.")] = None,
        last: Annotated[int | None, Field(ge=1, description="Only the last so many messages.")] = None,
        limit: Limit = 30,
        role: Literal["user", "assistant", "tool"] | None = None,
        tools: Annotated[bool, Field(description="False leaves out tools' calls and results.")] = True,
    ) -> str:
        """Read a page of a past conversation, by default its first. Long messages are cut."""
        if after is not None and last is not None:
            raise Invalid("give either after or last")
        entry = await self._scope.resolve(session)
        only: dict[str, Any] = {"role": role, "tools": tools}
        ending = "This is the end."
        if last:
            found = await self._scope.call("session.read", session=entry["id"], last=min(last, 100), **only)
            # If they do not all fit, the latest are kept.
            blocks = _message_blocks(reversed(await self._masked(entry, found["messages"])))
            blocks.reverse()
        else:
            found = await self._scope.call("session.read", session=entry["id"], after=after, limit=limit, **only)
            messages = await self._masked(entry, found["messages"])
            blocks = _message_blocks(messages)
            if found["more"] or len(blocks) < len(messages):
                last_shown = messages[len(blocks) - 1]
                ending = f"There is more: give after={last_shown['seq']}."
        return await self._session_page(entry, blocks, "`expand` gives a cut message whole.", ending)

    async def expand(
        self,
        session: SessionName,
        seq: Annotated[int, Field(ge=1, description="From a search hit, or a summary's [n].")],
        offset: Annotated[int, Field(ge=0, description="Go on from this character of a long message.")] = 0,
        neighbours: Annotated[int, Field(ge=0, le=5, description="How many messages to add on each side, cut.")] = 1,
    ) -> str:
        """Read one message of a past conversation word for word, with those around it."""
        entry = await self._scope.resolve(session)
        each_side = 0 if offset else neighbours
        around = await steps.run_async(steps.around(entry["id"], seq, each_side), self._scope.call)
        messages = await self._masked(entry, around)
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
        return await self._session_page(entry, blocks, more)

    async def _id_of(self, session: str) -> str:
        entry = await self._scope.resolve(session)
        return entry["id"]

    async def _masked_entry(self, entry: Any, unread: set[str]) -> Any:
        if entry["id"] in unread:
            entry = entry | {"title": None, "summary": f"(It {STILL_READING}.)"}
        return await self._masker.entry(entry)

    async def _masked(self, entry: Any, messages: list[Any]) -> list[Any]:
        await self._masker.read([entry["id"]])
        return await self._masker.messages(messages)

    async def _session_page(self, entry: Any, blocks: Iterable[str], *notes: str) -> str:
        return page([_session_heading(await self._masker.entry(entry)), "", *blocks], *notes)

    def _miss(self, *sentences: str) -> str:
        return " ".join(filter(None, [*sentences, self._scope.how_to_widen]))

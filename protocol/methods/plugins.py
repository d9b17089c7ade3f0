"""The methods that OpenClaw's plugin calls."""

from typing import Annotated, Literal

from msgspec import Meta

from ..results import plugins as results
from ..results.search import Hits
from .declaration import Count, Name, Once, Params, PathText, Query, ShortText, declared, doc

_Budget = Annotated[int, Meta(ge=100, le=10_000_000)]
_Everywhere = Annotated[bool, doc("Reach every session in the store.")]


@declared("plugin.sync", local=True)
class SyncConversation(Params[results.Synced], frozen=True):
    """Take in what is new of one conversation, as following would, whether or not it is followed."""

    agent: Annotated[Literal["openclaw"], doc("Whose conversation it is.")]
    database: Annotated[PathText, doc("The agent's database, absolute.")]
    conversation: Annotated[ShortText, doc("The agent's own id.")]
    turn: Annotated[Once, doc("The key of a turn that has just finished. It gets one checkpoint.")] = None
    budget: Annotated[_Budget | None, doc("With `turn`: compact if that is due, for a window of this size.")] = None


@declared("plugin.context", local=True)
class LayOutContext(Params[results.PluginContext], frozen=True):
    """Lay out the context that precedes the prompt in hand. A last turn that was interrupted gets a checkpoint."""

    session: Name
    budget: Annotated[_Budget, doc("In tokens. A smaller `context_window` of the session's own holds.")]
    with_brief: Annotated[bool, doc("Whether to look for an interruption. Not in the middle of a turn.")] = True


@declared("plugin.search", local=True)
class SearchFrom(Params[Hits], frozen=True):
    """Search a session and its sub-agents on behalf of its agent. Hits in any other session have secrets masked."""

    session: Name
    query: Query
    limit: Annotated[int, Meta(ge=1, le=100), doc("At most this many.")] = 10
    everywhere: _Everywhere = False


@declared("plugin.read", local=True)
class ReadFrom(Params[results.Passage], frozen=True):
    """Read a message or a record on behalf of a session's agent, within the reach of `plugin.search`, and as masked."""

    session: Name
    seq: Annotated[Count, doc("The message's or the record's.")]
    of: Annotated[Name | None, doc("The id of the session that has it, if that is another.")] = None
    offset: Annotated[Count, doc("The character to begin at.")] = 0
    everywhere: _Everywhere = False

"""The methods that keep a framework's conversations under its own names."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from ..limits import KEY_CHARACTERS, LIST_ITEMS, PROMPT_CHARACTERS, REQUEST_BYTES
from ..results import bindings as results
from ..results.sessions import Nothing
from .declaration import Cursor, Fields, Limit, LiveSpans, Name, Once, Params, ShortText, at_most, declared, doc

_Key = Annotated[str, at_most(KEY_CHARACTERS)]
_Title = Annotated[str, at_most(PROMPT_CHARACTERS)]
Space = Annotated[str, Meta(min_length=1, max_length=200, description="The framework, or one use of it.")]
BoundName = Annotated[str, Meta(max_length=KEY_CHARACTERS, description="The framework's name for the conversation.")]
ExpectedRevision = Annotated[ShortText | None, Meta(description='A conflict unless it has this one, or with "" none.')]


class TranscriptRecord(Struct, frozen=True, forbid_unknown_fields=True):
    """A line of an agent's transcript."""

    text: Annotated[str, at_most(REQUEST_BYTES)]
    distinct: bool = False


class Transcript(Struct, frozen=True, forbid_unknown_fields=True):
    """Lines of an agent's transcript, to keep in a bound session."""

    agent: Literal["claude"]
    id: Name
    records: Annotated[list[TranscriptRecord], at_most(LIST_ITEMS)]


@declared("binding.write")
class WriteBinding(Params[results.Committed], frozen=True):
    """In one step, set a binding's value and change its session, which begins if there is none."""

    space: Space
    name: BoundName
    value: Annotated[Any, doc("Any JSON.")] = None
    expected_revision: ExpectedRevision = None
    group: Annotated[_Key | None, doc("To list it by.")] = None
    at: Annotated[ShortText | None, doc("The time to order it by. The default is now.")] = None
    keep: LiveSpans = None
    messages: Annotated[list[Fields], at_most(LIST_ITEMS), doc("To append, after `keep`.")] = field(
        default_factory=list[dict[str, Any]]
    )
    transcript: Annotated[
        Transcript | None,
        doc(
            "`{agent, id, records}`: lines of an agent's transcript, each `{text, distinct?}`, to keep and to read as"
            " messages. One that is `distinct` is not kept twice."
        ),
    ] = None
    title: Annotated[_Title | None, doc("For the session. A long one is shortened.")] = None
    key: Annotated[Name | None, doc("For a new session, if it is free.")] = None
    parent: Annotated[BoundName | None, doc("For a new session: the name of the one that it is a fork of.")] = None
    once: Once = None


@declared("binding.get")
class GetBinding(Params[results.Binding], frozen=True):
    """A binding."""

    space: Space
    name: BoundName


@declared("binding.list")
class ListBindings(Params[results.Bindings], frozen=True):
    """Bindings, latest first."""

    space: Space
    group: Annotated[_Key | None, doc("Only those in this group.")] = None
    limit: Annotated[Limit, doc("The size of a page, which holds at most 500.")] = 100
    cursor: Cursor = None


@declared("binding.locate")
class Locate(Params[results.Located], frozen=True):
    """Find a message in any of a space's sessions, also one that was taken back."""

    space: Space
    ref: Annotated[_Key, doc("What the message has in its field `ref`.")]


@declared("binding.remove")
class RemoveBinding(Params[Nothing], frozen=True):
    """Free a name, if it is bound, by moving its session to the trash."""

    space: Space
    name: BoundName
    expected_revision: ExpectedRevision = None

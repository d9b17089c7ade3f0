"""The methods that give what a model sees."""

from typing import Annotated, Literal

from ..limits import PROMPT_CHARACTERS
from ..results import context as results
from .declaration import Count, Name, Params, ShortText, at_most, declared, doc

_Prompt = Annotated[str, at_most(PROMPT_CHARACTERS)]


@declared("context.build")
class BuildContext(Params[results.Context], frozen=True):
    """What a model should see now, within a budget. It writes nothing, unless it is recorded."""

    session: Name
    budget: Annotated[Count | None, doc("In tokens. The default is `context_window`.")] = None
    query: Annotated[
        _Prompt | None, doc("What the model is about to be asked. Older messages are recalled for it.")
    ] = None
    format: Annotated[Literal["sessiond", "openai", "openai-responses", "anthropic"], doc("The messages' shape.")] = (
        "sessiond"
    )
    agent: Annotated[ShortText | None, doc("Only this agent's messages, and those that name no agent.")] = None
    record: Annotated[bool, doc("Record it as an assembly.")] = False

"""The Python names, methods and parameters that the client's and the adapters' pages show in prose and tables exist."""

import fnmatch
import inspect
import pkgutil
import re
import subprocess
import sys

import agents
import pydantic_ai
import pytest

import sessiond.client
from sessiond.client import AsyncClient, Client
from sessiond.client.adapters.claude_agent_sdk import SessiondSessionStore
from sessiond.client.adapters.openai_agents import SessiondSession
from sessiond.client.adapters.pydantic_ai import SessiondConversationStore
from sessiond.protocol.methods.registry import METHODS
from support.docs import inline_code

CLIENT_PAGE, ADAPTERS_PAGE = "docs/client.md", "docs/adapters.md"
ADAPTERS = [SessiondSession, SessiondConversationStore, SessiondSessionStore]
# By a pattern for the whole span, what it is in place of a name of ours.
NOT_OURS = {
    r"(sessions|pip) .*": "a command",
    r"all": "an extra",
    r"help\(\)": "a builtin",
    r"TimeoutError": "a builtin exception",
    r"model_dump": "a method of the caller's object",
    r"abandoned|effect|id|opaque|parentId|seq|uuid": "a field or a value in JSON",
    r"EncryptedSession": "a class of openai-agents that needs an extra of its own",
}
# By page, the parameters that it names by themselves, each with the functions that take it.
PARAMETERS = {
    CLIENT_PAGE: {
        "patience": ["Client", "AsyncClient"],
        "timeout": ["Client", "AsyncClient"],
        "once": ["session_append", "rewind"],
        "events": ["subscribe"],
    },
    ADAPTERS_PAGE: {
        "budget": ["SessiondSession"],
        "limit": ["get_items"],
        "client=": ["SessiondSession", "SessiondConversationStore", "SessiondSessionStore"],
        "timeout=": ["SessiondSession", "SessiondConversationStore", "SessiondSessionStore"],
        "namespace=": ["SessiondConversationStore", "SessiondSessionStore"],
    },
}


def on_both_clients(name):
    """What a name of the client's page is for `Client`, and for `AsyncClient`."""
    found = []
    for client in (Client(), AsyncClient()):
        owners = [client] if name.startswith("client.") else [sessiond.client, client.session("key"), client]
        found.append(attribute_of_first(owners, name.removeprefix("client.")))
    return found


def attribute_of_first(owners, name):
    for owner in owners:
        if hasattr(owner, name):
            return getattr(owner, name)
    raise AssertionError(f"there is no `{name}`; if it is no Python name of ours, add it to NOT_OURS")


def resolve(page, name):
    """Everything that this name stands for on the page."""
    if name.startswith("sessiond."):
        return [pkgutil.resolve_name(name)]
    if page == CLIENT_PAGE:
        return on_both_clients(name)
    modules = [sys.modules[adapter.__module__] for adapter in ADAPTERS]
    return [attribute_of_first([sessiond.client, *ADAPTERS, *modules, agents, pydantic_ai], name)]


def assert_takes(function, arguments):
    """Check arguments as the docs write them: `name`, `name=`, `name=1`, `*names`, `**names` or a literal."""
    signature = inspect.signature(function)
    positional = []
    keywords = {}
    for argument in filter(None, map(str.strip, arguments.split(","))):
        name, equals, _ = argument.partition("=")
        if equals:
            keywords[name] = None
        elif not name.startswith("**"):
            positional.append(name)
    signature.bind_partial(*positional, **keywords)
    assert set(keywords) <= set(signature.parameters)


SPANS = [(page, span) for page in PARAMETERS for span in inline_code(page)]


@pytest.mark.parametrize(
    ("page", "span"), [(page, span) for page, span in SPANS if not re.fullmatch("|".join(NOT_OURS), span)]
)
def test_a_name_in_the_prose_exists(page, span):
    if span in PARAMETERS[page]:
        for name in PARAMETERS[page][span]:
            for function in resolve(page, name):
                assert span.removesuffix("=") in inspect.signature(function).parameters
    elif "." in span and fnmatch.filter(METHODS, span):
        # It is a method of the socket, or a family of them.
        pass
    elif span.startswith(("from ", "import ")):
        exec(span, {})
    else:
        name, parenthesis, arguments = span.removesuffix(")").partition("(")
        for found in resolve(page, name):
            if parenthesis:
                assert_takes(found, arguments)


def test_the_results_types_can_be_imported():
    """In a new process, since an earlier import could have put the module in place."""
    subprocess.run([sys.executable, "-c", "from sessiond.client.results import Entry"], check=True)


def test_a_client_has_every_socket_method_with_an_underscore_for_its_dot():
    # These belong to one connection, so `subscribe()` and `attach()` make the calls.
    of_a_connection = {"events.subscribe", "events.unsubscribe", "session.attach", "session.detach"}
    for client in (Client, AsyncClient):
        lacking = {name for name in METHODS if not hasattr(client, name.replace(".", "_"))}
        assert lacking == of_a_connection

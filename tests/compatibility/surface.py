"""The public surface, a fact a line. `make docs` adds what is new to surface.txt, and never takes a line out."""

import asyncio
import inspect
from importlib import import_module
from pathlib import Path
from typing import get_type_hints, is_typeddict

import sessiond.client
from sessiond.client.cli.commands import COMMANDS
from sessiond.client.cli.main import actions_of, parser_for
from sessiond.client.mcp.server import build
from sessiond.client.web import openapi
from sessiond.protocol import results
from sessiond.protocol.methods import METHODS
from sessiond.protocol.settings import DECLARED

LISTING = Path(__file__).with_name("surface.txt")
ADAPTERS = ("openai_agents", "pydantic_ai", "claude_agent_sdk")


def _parameters(name, function):
    """A place is a promise too, since a parameter can be given by it."""
    yield name
    for n, one in enumerate(inspect.signature(function).parameters.values()):
        if one.name != "self":
            place = f" at {n}" * (one.kind <= one.POSITIONAL_OR_KEYWORD)
            yield f"{name} {one.name}{place}{' optional' * (one.default is not one.empty)}"


def _python():
    for module in (sessiond.client, *(import_module(f"sessiond.client.adapters.{name}") for name in ADAPTERS)):
        for name in module.__all__:
            yield f"python {module.__name__}.{name}"
            if not inspect.isclass(kind := getattr(module, name)) or issubclass(kind, Exception):
                continue
            is_made_by_users = name.endswith("Client") or module is not sessiond.client
            for member, function in inspect.getmembers(kind, inspect.isfunction):
                if member[0] != "_" or (member == "__init__" and is_made_by_users):
                    # Those that are made from a method's declaration have its parameters.
                    is_declared = hasattr(inspect.getattr_static(kind, member), "declared")
                    yield from (
                        [f"python {name}.{member}"] if is_declared else _parameters(f"python {name}.{member}", function)
                    )


def _commands():
    for parser in (parser_for(name, action) for name in COMMANDS for action in actions_of(name)):
        yield parser.prog
        for action in (one for one in parser._actions if one.dest not in ("help", "profile")):
            for flag in action.option_strings or [f"<{action.dest}>"]:
                yield f"{parser.prog} {flag}"
                yield from (f"{parser.prog} {flag} {choice}" for choice in action.choices or ())


def facts():
    found = {*_python(), *_commands(), *(f"setting {name}" for name in DECLARED)}
    for name, method in METHODS.items():
        found |= {*_parameters(f"method {name}", method.params), f"method {name} returns {method.returns.__name__}"}
    found |= {f"route {verb.upper()} {path}" for path, verbs in openapi.document()["paths"].items() for verb in verbs}
    for name, kind in inspect.getmembers(results, is_typeddict):
        found |= {f"result {name} {field}" for field in get_type_hints(kind)}
    for tool in asyncio.run(build(read_only=False).list_tools()):
        found |= {f"tool {tool.name}", *(f"tool {tool.name} {name}" for name in tool.input_schema["properties"])}
    return found


def listed():
    return set(LISTING.read_text().splitlines())


def missing(promised, found):
    """What was required may become optional."""
    return sorted(fact for fact in promised - found if f"{fact} optional" not in found)


if __name__ == "__main__":
    LISTING.write_text("".join(f"{fact}\n" for fact in sorted(listed() | facts())))

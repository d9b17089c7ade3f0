"""The agents' specs, and the answer to "which agent wrote this?"."""

from collections.abc import Generator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ...protocol.agents import AGENTS
from ...protocol.jsontext import is_object
from ..imports.source import Source
from .feeds import Feed, FileFeed, open_regular
from .spec import AgentSpec

_SQLITE_HEADER = b"SQLite format 3\0"


def _load_spec(name: str) -> AgentSpec:
    package = name.replace("-", "_")
    return import_module(f".builtin.{package}.spec", __package__).SPEC


# By the agent's name, one for each row of protocol/agents.py.
SPECS: dict[str, AgentSpec] = {name: _load_spec(name) for name in AGENTS}
# The tools through which sub-agents give their final answers.
ANSWER_TOOLS = tuple(spec.answer_tool for spec in SPECS.values() if spec.answer_tool)
_IN_DETECTION_ORDER = sorted(SPECS.values(), key=lambda spec: spec.detection_order)


def spec_of_file(source: Source, sample: list[Any]) -> AgentSpec | None:
    """The spec of the agent that wrote the file which begins with `sample`."""
    records = [value for value in sample if is_object(value)]
    for spec in _IN_DETECTION_ORDER:
        if spec.recognizes(source, records):
            return spec
    return None


def spec_of_database(path: Path) -> AgentSpec | None:
    """The spec of the agent whose database this is. None if the file is no database."""
    with open_regular(path) as file:
        if file.read(len(_SQLITE_HEADER)) != _SQLITE_HEADER:
            return None
    for spec in _IN_DETECTION_ORDER:
        if spec.recognizes_database(path):
            return spec
    return None


def spec_of_feed(feed: Feed) -> AgentSpec | None:
    """The spec of the agent that wrote the feed's records."""
    if feed.agent:
        return SPECS[feed.agent]
    return spec_of_file(feed.source, feed.source.sample())


def is_agent_index(path: Path) -> bool:
    """Whether the file is some agent's list of the transcripts beside it."""
    return any(spec.is_index(path) for spec in SPECS.values())


def subagent_feeds(source: Source) -> list[Feed]:
    """The feeds of the sub-agents that the file has among its own records.

    Store them before the file's own feed. Once that has its cursor, the file counts as read.
    """
    return [feed for spec in SPECS.values() for feed in spec.subagent_feeds(source)]


@contextmanager
def open_feeds(source: Source) -> Generator[list[Feed]]:
    """Give a feed for each conversation in the file: those of a database, or any sub-agents' and then its own."""
    if spec := spec_of_database(source.path):
        with spec.open_database(source) as feeds:
            yield feeds
    else:
        # Its stamp is taken first, so that it covers no record which the others have missed.
        own_feed = FileFeed(source)
        yield [*subagent_feeds(source), own_feed]

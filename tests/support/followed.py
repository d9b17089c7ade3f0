"""Following agents in a daemon that runs in the test's process, and looking at what it has stored."""

from sessiond.protocol.agents import AGENTS
from support.transcripts import texts


def catch_up(app):
    assert app.call("follow.add", agents=list(AGENTS))["problems"] == []


def said(app, session):
    """The texts of the live messages, once the agents' files have been read as they now are."""
    catch_up(app)
    return texts(app.read(session))


def abandoned(app, session):
    return texts(line for line in app.call("session.log", session=session)["lines"] if line.get("abandoned"))


def events(app, session, kind):
    return [line for line in app.lines(session) if line.get("type") == kind]


def output_tokens(app, session):
    return app.call("session.describe", session=session)["usage"]["output_tokens"]


def family(app):
    """By id, each session's parent and how the two are related."""
    entries = app.call("session.list", detail=True)["sessions"]
    return {entry["id"]: (entry["parentId"], entry["relation"]) for entry in entries}

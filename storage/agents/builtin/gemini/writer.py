"""A chat for `gemini -r`."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....protocol.locations import make_private_folder
from .....state.log.messages import Message, text_of
from ....log import durable
from ...fields import json_in, mapping, text
from ...writer import Conversation, arguments_of, instant_of, js_time, pictures
from .reader import project_hash, project_root


def find_transcript(environ: Mapping[str, str], conversation_id: str) -> Path | None:
    """A file's name has only the start of the id."""
    for path in AGENTS["gemini"].folders(environ)[0].glob(f"*/chats/session-*{conversation_id[:8]}.json*"):
        with suppress(OSError), path.open("rb") as file:
            if path.suffix in (".json", ".jsonl") and conversation_id.encode() in file.read(4096):
                return path
    return None


def _project(environ: Mapping[str, str], cwd: str) -> Path:
    """Gemini CLI adopts a folder whose `.project_root` names the project, so its own list need not be touched."""
    home, projects = AGENTS["gemini"].home(environ), AGENTS["gemini"].folders(environ)[0]
    listed = {root: text(slug) for root, slug in mapping(json_in(home / "projects.json").get("projects")).items()}
    if re.fullmatch(r"[\w-]+", slug := listed.get(cwd, "")) and project_root(projects / slug) in ("", cwd):
        return projects / slug
    for folder in (*projects.glob("*"), *(home / "history").glob("*")):
        if project_root(folder) == cwd:
            return projects / folder.name
    base = re.sub(r"[^a-z0-9]+", "-", Path(cwd).name.lower()).strip("-")[:100] or "project"
    slugs = (f"{base}-{n}" if n else base for n in count())
    return projects / next(
        slug
        for slug in slugs
        if slug not in listed.values() and not any((top / slug).exists() for top in (projects, home / "history"))
    )


def destination(environ: Mapping[str, str], conversation: Conversation) -> Path:
    project = _project(environ, conversation.cwd)
    make_private_folder(project)
    with suppress(FileExistsError), open(project / ".project_root", "xb", opener=durable.private) as marker:
        marker.write(os.fsencode(conversation.cwd))
    return project / "chats" / f"session-{js_time(conversation.now)[:16].replace(':', '-')}-{conversation.id[:8]}.jsonl"


def _parts(message: Message) -> list[Object]:
    said = text_of(message)
    # Gemini CLI takes such a turn for one of its commands, and leaves it out.
    if message["role"] == "user" and said.lstrip().startswith(("/", "?")):
        said = f"> {said}"
    parts: list[Object] = [{"text": said}] if said.strip() else []
    return parts + [{"inlineData": {"mimeType": kind, "data": data}} for kind, data in pictures(message)]


def records(environ: Mapping[str, str], conversation: Conversation) -> Iterator[Object]:
    now, messages = js_time(conversation.now), conversation.messages
    header = {"sessionId": conversation.id, "projectHash": project_hash(conversation.cwd), "startTime": now}
    yield header | {"lastUpdated": now, "kind": "main"}
    for n, message in enumerate(messages):
        if message["role"] == "tool":
            continue
        time = js_time(instant_of(message))
        kind = "user" if message["role"] == "user" else "gemini"
        record: Object = {"id": str(uuid.uuid4()), "timestamp": time, "type": kind, "content": _parts(message)}
        calls: list[Object] = []
        responses: list[Object] = []
        for at, call in enumerate(message.get("tool_calls", ()), n + 1):
            about, failed = {"id": call["id"], "name": call["name"]}, messages[at].get("is_error")
            responses.append(
                {"functionResponse": about | {"response": {"error" if failed else "output": text_of(messages[at])}}}
            )
            outcome = {"status": "error" if failed else "success", "timestamp": time, "result": responses[-1:]}
            calls.append(about | {"args": arguments_of(call)} | outcome)
        yield record | {"toolCalls": calls} if calls else record
        if responses:
            yield {"id": str(uuid.uuid4()), "timestamp": time, "type": "user", "content": responses}
    yield {"$set": {"lastUpdated": now} | ({"summary": conversation.title} if conversation.title else {})}

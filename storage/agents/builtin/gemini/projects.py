"""How Gemini CLI maps a project's working folder to the folder that has its chats, and back."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .....protocol.agents import AGENTS
from .....protocol.jsontext import Object
from .....protocol.locations import make_private_folder
from ....log import durable
from ...fields import as_list, as_object, as_text, read_json_object

_GEMINI = AGENTS["gemini"]
# The file in a project's folder that names its working folder.
_MARKER = ".project_root"
_SLUG_CHARACTERS = 100


def project_hash(cwd: str) -> str:
    return hashlib.sha256(cwd.encode(errors="replace")).hexdigest()


def cwd_of(transcript: Path, header: Object) -> str | None:
    """The working folder of a chat: the one in its project's marker, or else a known one that has the header's hash."""
    project = _project_of(transcript)
    if cwd := _marked_cwd(project):
        return cwd
    home = project.parent.parent
    for candidate in (*_listed_slugs(home), *as_list(header.get("directories"))):
        cwd = as_text(candidate)
        if project_hash(cwd) == header.get("projectHash"):
            return cwd
    return None


def claim_project(environ: Mapping[str, str], cwd: str) -> Path:
    """Return the project's folder for a working folder, making it if need be.

    Gemini CLI adopts a folder whose marker names the project, so its own list need not be touched.
    """
    projects = _GEMINI.folders(environ)[0]
    project = projects / _slug_for(cwd, _GEMINI.home(environ), projects)
    make_private_folder(project)
    with suppress(FileExistsError), open(project / _MARKER, "xb", opener=durable.open_private) as marker:
        marker.write(os.fsencode(cwd))
    return project


def _project_of(transcript: Path) -> Path:
    # A sub-agent's chat lies one folder further down.
    for folder in transcript.parents[:2]:
        if folder.name == "chats":
            return folder.parent
    return transcript.parent


def _marked_cwd(project: Path) -> str:
    with suppress(OSError, ValueError):
        return (project / _MARKER).read_text().strip()
    return ""


def _listed_slugs(home: Path) -> dict[str, str]:
    """The names of the projects' folders by working folder, from Gemini CLI's own list."""
    listed = as_object(read_json_object(home / "projects.json").get("projects"))
    return {cwd: as_text(slug) for cwd, slug in listed.items()}


def _slug_for(cwd: str, home: Path, projects: Path) -> str:
    """The name of the project's folder: the listed one, one whose marker fits, or else a free one."""
    listed = _listed_slugs(home)
    slug = listed.get(cwd, "")
    if re.fullmatch(r"[\w-]+", slug) and _marked_cwd(projects / slug) in ("", cwd):
        return slug
    history = home / "history"
    for folder in (*projects.glob("*"), *history.glob("*")):
        if _marked_cwd(folder) == cwd:
            return folder.name
    base = re.sub(r"[^a-z0-9]+", "-", Path(cwd).name.lower()).strip("-")[:_SLUG_CHARACTERS] or "project"
    slug = base
    number = 0
    while slug in listed.values() or (projects / slug).exists() or (history / slug).exists():
        number += 1
        slug = f"{base}-{number}"
    return slug

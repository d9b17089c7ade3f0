"""Which daemon a client talks to: this machine's, or a remote one. It is on the CLI's fast path."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ...protocol.environment import REMOTE_TOKEN, REMOTE_URL
from ...protocol.errors import Invalid
from ...protocol.locations import Locations, locate

_EXAMPLE_URL = "https://sessions.example.com"


class Server(NamedTuple):
    """A `sessions web` that stands for a remote daemon. `url` has no slash at its end, and nothing secret."""

    url: str
    token: str

    def __repr__(self) -> str:
        return f"Server({self.url!r})"


Address: TypeAlias = Locations | Server


def is_remote() -> bool:
    """Tell whether the environment sends commands and clients to a remote daemon."""
    return bool(os.environ.get(REMOTE_URL))


def refuse_if_remote(what: str) -> None:
    """Raise `Invalid` rather than act on this machine's store, if the environment names another."""
    if is_remote():
        raise Invalid(
            f"{what} works only with the store of this machine, and {REMOTE_URL} names a remote one;"
            f" run it on the server, or unset {REMOTE_URL}"
        )


def find_address(
    home: str | os.PathLike[str] | None = None,
    profile: str | None = None,
    url: str | None = None,
    token: str | None = None,
) -> Address:
    """Find the daemon that the arguments name, or else the one that the environment does."""
    names_local_store = home is not None or profile is not None
    if names_local_store and (url is not None or token is not None):
        raise Invalid("give either url and token, or home and profile, which name a store on this machine")
    if url is not None:
        return Server(_parse_url("url", url), _chosen_token(token))
    if is_remote() and not names_local_store:
        return Server(_parse_url(REMOTE_URL, os.environ[REMOTE_URL]), _chosen_token(token))
    if token is not None:
        raise Invalid(f"token: it is for a remote daemon, so give url too, or set {REMOTE_URL}")
    return _locate(home, profile)


def _locate(home: str | os.PathLike[str] | None, profile: str | None) -> Locations:
    """Find the store. A `home` that is given overrides the whole environment, its profile too."""
    environ = dict(os.environ) if home is None else {"SESSIOND_HOME": str(Path(home))}
    if profile is not None:
        environ["SESSIOND_PROFILE"] = profile
    return locate(environ)


def _parse_url(name: str, url: str) -> str:
    """Check a server's URL. No error quotes it, since it may be a link with the token in it."""
    from urllib.parse import urlsplit

    url = str(url).strip()
    malformed = Invalid(f"{name}: expected the address of a server, such as {_EXAMPLE_URL}")
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise malformed from None
    if parts.scheme not in ("http", "https") or not has_host or " " in url or not url.isprintable():
        raise malformed
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise Invalid(f"{name}: give it with no user, password or query; the token goes in {REMOTE_TOKEN}, or token=")
    return parts.geturl().rstrip("/")


def _chosen_token(given: str | None) -> str:
    """Return the token that was given, or else the environment's."""
    token = (os.environ.get(REMOTE_TOKEN, "") if given is None else given).strip()
    if not token:
        raise Invalid(f"a remote daemon needs its server's token: set {REMOTE_TOKEN}, or give token= to the client")
    if not re.fullmatch("[ -~]*", token):
        raise Invalid("the token must be printable ASCII, since it is sent in a header")
    return token

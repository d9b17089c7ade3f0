"""Appends from inside an action. What a script says to its own session must not wake that, and so run it again."""

import os
from collections.abc import Mapping
from typing import Any

from ..protocol.environment import ACTION_KEY, ACTION_SESSION


def reply_target(name: object, wake: bool | None) -> str | None:
    """The id of the session that this process is an action for, if an append to `name` is a reply to it.

    By now its key may be free, or another session's. With `wake`, an append is like any other.
    """
    session_id = os.environ.get(ACTION_SESSION)
    if session_id is None:
        return None
    is_reply = bool(name) and name in (session_id, os.environ.get(ACTION_KEY)) and not wake
    return session_id if is_reply else None


def reply_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """What must change in the parameters of `session.append`, if it is such a reply."""
    session_id = reply_target(params.get("session"), params.get("wake"))
    return {"session": session_id, "wake": False} if session_id else {}

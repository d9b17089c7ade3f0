"""Giving a request's times the caller's zone, since the daemon's may be another. It imports nothing heavy."""

from typing import Any, cast

# The parameters that hold a time, an age or a day's name, where they are no `seq`.
_PERIOD_PARAMETERS = ("since", "before")


def with_local_zone(method: str, params: dict[str, Any]) -> dict[str, Any]:
    """Copy a request's parameters, with this process's zone on each time that has none."""
    params = dict(params)
    for name in _PERIOD_PARAMETERS:
        if name in params:
            params[name] = _time_with_zone(params[name], may_be_relative=True)
    if isinstance(params.get("on"), str) and all(params.get(name) is None for name in _PERIOD_PARAMETERS):
        params |= _day_as_period(params["on"])
    if "at" in params:
        params["at"] = _time_with_zone(params["at"])
    if isinstance(params.get("messages"), list | tuple):
        params["messages"] = [_message_with_zone(message) for message in params["messages"]]
    if method == "session.import" and params.get("time_zone") is None:
        from ...protocol.zones import local_zone_name

        params["time_zone"] = local_zone_name()
    if method == "usage.report" and params.get("time_zone") is None:
        from ...protocol.zones import portable_zone_name

        params["time_zone"] = portable_zone_name()
    return params


def _day_as_period(day: str) -> dict[str, str | None]:
    """What is no day is left for the daemon to refuse."""
    from ...protocol.days import parse_day
    from ...protocol.times import format_time

    try:
        since, before = map(format_time, parse_day(day))
    except ValueError:
        return {}
    return {"on": None, "since": since, "before": before}


def _message_with_zone(message: Any) -> Any:
    if hasattr(message, "model_dump"):
        message = message.model_dump(mode="json", exclude_none=True)
    if not hasattr(message, "keys") or "timestamp" not in message:
        return message
    return cast("dict[str, Any]", {**message, "timestamp": _time_with_zone(message["timestamp"])})


def _time_with_zone(value: Any, may_be_relative: bool = False) -> Any:
    """Convert a time with no zone to UTC. Any other value is left for the daemon to take or refuse."""
    text = value.isoformat() if hasattr(value, "isoformat") else value
    if not isinstance(text, str) or text.endswith("Z"):
        return value
    from ...protocol.days import parse_moment
    from ...protocol.times import format_time, parse_local_time

    try:
        return format_time(parse_moment(text) if may_be_relative else parse_local_time(text))
    except ValueError:
        return value

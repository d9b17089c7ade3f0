"""Replies that have cost something, and what a report says of them."""

from .talk import assistant

MODEL = "claude-sonnet-4-5"


def paid(output=10, *, input=100, at=None, model=MODEL, cache=None, **fields):
    usage = {"input_tokens": input, "output_tokens": output, **(cache or {})}
    optional = {"timestamp": at, "model": model}
    return assistant(usage=usage, **{name: value for name, value in optional.items() if value}, **fields)


def report(app, by="day", **params):
    """The whole report, once the index is complete."""
    while (answer := app.call("usage.report", by=by, **params))["partial"]:
        pass
    return answer


def column(app, field, by="session", **params):
    """One field of each row, by its key if it has one, or else by its name."""
    return {row.get("key") or row["name"]: row[field] for row in report(app, by, **params)["rows"]}


def outputs(app, by="session", **params):
    return column(app, "output_tokens", by, **params)

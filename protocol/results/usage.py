"""What the method of `methods.usage` returns."""

from typing import Literal, NotRequired, TypedDict

Grouping = Literal["day", "project", "model", "agent", "session"]


class UsageTotal(TypedDict):
    """The tokens of some requests to models, and their price.

    `input_tokens` leaves out the cache, and `output_tokens` includes reasoning. `cost_usd` is the API's list price of
    the tokens that have one, and null if none has. `unpriced_tokens` counts the others.
    """

    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    cost_usd: float | None
    unpriced_tokens: int
    requests: int


class UsageRow(UsageTotal):
    """The usage of one day, project, model, agent or session.

    `name` is a date, a folder, a name or an id, and null for what has none. A session has its `key` and `title` too.
    """

    name: str | None
    key: NotRequired[str | None]
    title: NotRequired[str | None]


class UsageReport(TypedDict):
    """A report of usage.

    `total` includes the rows that `limit` has `left_out`. `unpriced_models` names up to 100 models that have no price,
    with null for replies that name none. `partial` says that the index is still being rebuilt.
    """

    rows: list[UsageRow]
    total: UsageTotal
    left_out: int
    unpriced_models: list[str | None]
    partial: bool

"""What the methods of `methods.admin` return."""

from typing import Any, TypedDict

from .sessions import Status


class UnknownRecords(TypedDict):
    """How many records of a type that sessiond does not know an agent has written."""

    agent: str
    type: str
    count: int


class Rebuild(TypedDict):
    """How far the daemon is with rebuilding its catalog, for which requests wait.

    Both are numbers of logs. `total` is null while it looks for those that it must read.
    """

    done: int
    total: int | None


class Pong(TypedDict):
    """The answer to a ping.

    `disk_wait` is 0, or for how many seconds the store's disk has not answered.
    """

    pid: int
    rebuild: Rebuild | None
    disk_wait: float


class UncleanStop(TypedDict):
    """The death of the daemon before this one, as by a kill, a crash or a power cut.

    It came after `last_alive_at`, which is renewed each minute, and before `found_at`.
    """

    last_alive_at: str
    found_at: str


class SharedDatabase(TypedDict):
    """The PostgreSQL database of a store, and the other hosts whose daemons ran on it a few seconds ago."""

    location: str
    other_hosts: list[str]


class DaemonStatus(TypedDict):
    """The running daemon and the state of its store."""

    version: str
    pid: int
    started_at: str
    home: str
    store: str
    database: SharedDatabase | None
    socket: str
    systemd: bool
    sessions: dict[Status, int]
    next_deadline: str | None
    following: list[str]
    unknown_records: list[UnknownRecords]
    problems: list[str]
    unusable_logs: list[str]
    rebuild: Rebuild | None
    unclean_stop: UncleanStop | None


class TransitionCount(TypedDict):
    """How often sessions have gone from one state, or from `new`, to another."""

    source: str
    to: str
    count: int


class MethodMetrics(TypedDict):
    """The requests for one method.

    `buckets` has how many fell under each of `bucket_seconds` but not the one before, and last how many took longer.
    `seconds` is the time of them all. `refusals` are by their kind.
    """

    buckets: list[int]
    seconds: float
    refusals: dict[str, int]


class Metrics(TypedDict):
    """The daemon and its store, for monitors."""

    sessions: dict[Status, int] | None
    actions_owed: int | None
    problems: int | None
    transitions: list[TransitionCount]
    bucket_seconds: list[float]
    requests: dict[str, MethodMetrics]


class DaemonVersion(TypedDict):
    """The release that a daemon is of."""

    version: str


class Setting(TypedDict):
    """A setting's value, and where it came from."""

    name: str
    value: Any
    source: str


class RuleSettings(TypedDict):
    """A rule of config.toml, by the name that it has as a source, and what it sets."""

    name: str
    settings: dict[str, Any]


class DaemonConfig(TypedDict):
    """The settings in force.

    `rules` are all of them, or those that match the session.
    """

    path: str
    error: str | None
    settings: list[Setting]
    rules: list[RuleSettings]


class Reindexed(TypedDict):
    """The store after a reindex.

    `sessions` is their number.
    """

    sessions: int


class Stopping(TypedDict):
    """The daemon that is about to exit."""

    pid: int
    systemd: bool


class BackedUp(TypedDict):
    """A finished backup."""

    path: str
    sessions: int
    bytes: int
    problems: list[str]


class Day(TypedDict):
    """A day, with the number of sessions that had a message on it."""

    start: str
    sessions: int


class Disk(TypedDict):
    """What each part of the store takes on disk, and what is free.

    Each is in bytes.
    """

    logs: int
    archive: int
    trash: int
    cache: int
    other: int
    free: int


class Statistics(TypedDict):
    """The store in numbers."""

    sessions: dict[Status, int]
    agents: dict[str, int]
    days: list[Day]
    disk: Disk

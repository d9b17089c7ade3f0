"""What the methods of `methods.admin` return."""

from typing import Any, TypedDict

from .sessions import Status


class UnknownRecords(TypedDict):
    agent: str
    type: str
    count: int


class DaemonStatus(TypedDict):
    version: str
    pid: int
    started_at: str
    home: str
    store: str
    socket: str
    systemd: bool
    sessions: dict[Status, int]
    next_deadline: str | None
    following: list[str]
    unknown_records: list[UnknownRecords]
    problems: list[str]


class Setting(TypedDict):
    name: str
    value: Any
    source: str


class DaemonConfig(TypedDict):
    path: str
    error: str | None
    settings: list[Setting]


class Reindexed(TypedDict):
    sessions: int


class Stopping(TypedDict):
    pid: int
    systemd: bool


class BackedUp(TypedDict):
    path: str
    sessions: int
    bytes: int
    problems: list[str]


class Day(TypedDict):
    start: str
    sessions: int


class Disk(TypedDict):
    logs: int
    archive: int
    trash: int
    cache: int
    other: int
    free: int


class Statistics(TypedDict):
    sessions: dict[Status, int]
    agents: dict[str, int]
    days: list[Day]
    disk: Disk

"""The daemon's parts, wired together."""

import asyncio
from collections.abc import Mapping

from ..protocol import times
from ..protocol.locations import Locations
from ..state.events import ThreadSet
from ..storage.catalog import Catalog
from ..storage.files import FileStore
from ..storage.memory import LoggedMemory
from ..storage.note_files import NoteFiles
from ..storage.system_log import SystemLog
from .attachments import Attachments
from .compactor import Compactor
from .connection import Connection
from .contexts import Contexts
from .follow_list import FollowList
from .follower import Follower
from .generations import Generations
from .importer import Importer
from .index import Index
from .journals import Journal
from .live_config import LiveConfig
from .memory import Memory
from .mirrors import Mirrors
from .resumer import Resumer
from .search import Search
from .sessions import Sessions
from .subscriptions import Subscriptions
from .summaries import Summaries
from .timers import Timers
from .tokenizers import Tokenizers


class Services:
    """The caller holds the store's lock."""

    def __init__(self, locations: Locations, config: LiveConfig, environ: Mapping[str, str]) -> None:
        self.locations, self.config, self.environ = locations, config, environ
        self.under_systemd = "NOTIFY_SOCKET" in environ or "LISTEN_FDS" in environ
        self.started_at = times.now()
        self.stopping = asyncio.Event()

        store = FileStore(locations.home / "sessions")
        store.discard_unfinished()
        cache = locations.home / "cache"
        self.sessions = Sessions(store, Catalog(cache / "catalog.sqlite"), lambda: config.current.settings)
        self.timers = Timers(self.sessions)
        self.index = Index(self.sessions, locations.home / "sessions" / "sessions.json")
        self.summaries = Summaries(self.sessions, NoteFiles(cache / "notes"), environ)
        self.tokenizers = Tokenizers()
        self.search = Search(self.sessions, cache / "search.sqlite")
        self.compactor = Compactor(self.sessions, self.summaries)
        self.mirrors = mirrors = Mirrors(self.sessions, cache)
        self.importer = Importer(self.sessions, mirrors, cache)
        system = FileStore(locations.home / "system")
        system.discard_unfinished()
        self.follower = Follower(self.sessions, mirrors, FollowList(SystemLog(system, "follow")))
        self.resumer = Resumer(self.sessions, mirrors, self.summaries)
        self.threads = Journal(SystemLog(system, "threads"), ThreadSet, lambda event: event.name)
        self.generations = Generations(SystemLog(system, "settings"))
        engine = LoggedMemory(SystemLog(system, "memory"), cache / "memory.sqlite")
        self.system_logs = (self.threads.log, self.generations.journal.log, engine.log)
        self.memory = Memory(self.sessions, self.summaries, self.timers, engine)
        self.contexts = Contexts(
            self.sessions, self.summaries, self.search, self.memory, self.tokenizers, locations.home / "notes"
        )
        self.attachments = Attachments(self.sessions)
        self.subscriptions = Subscriptions()
        self.sessions.listeners.append(self.subscriptions.publish)
        config.on_change = self.timers.recheck

    def disconnected(self, connection: Connection) -> None:
        self.subscriptions.drop(connection)
        self.attachments.vanished(connection)

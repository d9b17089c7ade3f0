"""The daemon's parts, wired together."""

import asyncio
from collections.abc import Mapping

from ..protocol import times
from ..protocol.locations import Locations
from ..state.events import ThreadSet
from ..storage import home, index_file, seal
from ..storage.catalog import Catalog
from ..storage.disk_use import DiskUse
from ..storage.memory import LoggedMemory
from ..storage.note_files import NoteFiles
from ..storage.store import Backend
from ..storage.system_log import SystemLog
from .attachments import Attachments
from .backups import Backups
from .compactor import Compactor
from .connection import Connection
from .contexts import Contexts
from .follow_list import FollowList
from .follower import Follower
from .generations import Generations
from .importer import Importer
from .index import Index
from .live_config import LiveConfig
from .memory import Memory
from .mirrors import Mirrors
from .purging import Holders, Purger
from .registers import Register
from .resumer import Resumer
from .retention import Retention
from .search import Search
from .sessions import Sessions
from .subscriptions import Subscriptions
from .summaries import Summaries
from .timers import Timers
from .tokenizers import Tokenizers
from .trash import Trash


class Services:
    """The caller holds the store's lock."""

    def __init__(self, locations: Locations, backend: Backend, config: LiveConfig, environ: Mapping[str, str]) -> None:
        self.backend = backend
        self.locations, self.config, self.environ = locations, config, environ
        self.under_systemd = "NOTIFY_SOCKET" in environ or "LISTEN_FDS" in environ
        self.started_at = times.now()
        self.stopping = asyncio.Event()

        cache = locations.home / "cache"
        self.was_stopped_cleanly = seal.take(locations.home, backend.area("sessions"))
        self.sessions = Sessions(backend, Catalog(cache / "catalog.sqlite"), lambda: config.current.settings)
        self.is_trusting = self.was_stopped_cleanly and self.sessions.trust_the_catalog()
        self.timers = Timers(self.sessions)
        self.index = Index(self.sessions, index_file.path_in(locations.home), self.is_trusting)
        self.summaries = Summaries(self.sessions, NoteFiles(cache / "notes"), environ)
        self.tokenizers = Tokenizers()
        self.search = Search(self.sessions, cache / "search.sqlite")
        self.compactor = Compactor(self.sessions, self.summaries)
        self.trash = Trash(self.sessions, backend)
        self.mirrors = mirrors = Mirrors(self.sessions, self.trash, cache)
        self.importer = Importer(self.sessions, mirrors, cache)
        system = backend.area("system")
        self.follower = Follower(self.sessions, mirrors, FollowList(SystemLog(system, "follow")))
        self.resumer = Resumer(self.sessions, mirrors, self.summaries)
        self.threads = Register(SystemLog(system, "threads"), ThreadSet, lambda event: event.name)
        self.generations = Generations(SystemLog(system, "settings"))
        engine = LoggedMemory(SystemLog(system, "memory"), cache / "memory.sqlite")
        self.memory = Memory(self.sessions, self.summaries, self.timers, engine)
        self.contexts = Contexts(
            self.sessions, self.summaries, self.search, self.memory, self.tokenizers, locations.home / "notes"
        )
        self.backups = Backups(self.sessions, backend, self.trash)
        holders = Holders(self.memory, self.search, self.summaries, self.contexts, self.index, self.backups)
        self.purger = Purger(self.sessions, backend, self.trash, holders)
        self.retention = Retention(self.sessions, self.trash, self.purger)
        self.registers = (
            self.threads,
            self.generations.register,
            self.trash.register,
            self.trash.tombstones.register,
            self.backups.register,
        )
        self.system_logs = (engine.log, *(register.log for register in self.registers))
        found = home.sessions_elsewhere(backend)
        self.elsewhere = f"{found.problem}; {found.advice}" if found else None
        self.disk_use = DiskUse(locations.home)
        self.attachments = Attachments(self.sessions)
        self.subscriptions = Subscriptions()
        self.sessions.listeners.append(self.subscriptions.publish)
        config.on_change = self.timers.recheck

    def disconnected(self, connection: Connection) -> None:
        self.subscriptions.drop(connection)
        self.attachments.vanished(connection)

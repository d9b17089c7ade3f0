"""The daemon's parts, wired together."""

import asyncio
from collections.abc import Mapping

from ..protocol import times
from ..protocol.locations import Locations
from ..state.log.events import ThreadSet
from ..storage import home
from ..storage.admin.disk_use import DiskUse
from ..storage.compaction import NoteFiles
from ..storage.log.store import Backend
from ..storage.log.system_log import SystemLog
from ..storage.memory.index import LoggedMemory
from ..storage.sessions import clean_stop, index_file
from ..storage.sessions.catalog import Catalog
from .admin.backups import Backups
from .agents.follow_list import FollowList
from .agents.follower import Follower
from .agents.resumer import Resumer
from .agents.sync import TranscriptSync
from .compaction.compactor import Compactor
from .compaction.summaries import Summaries
from .context.builder import Contexts
from .context.tokenizers import Tokenizers
from .imports import Importer
from .index.indexer import Search
from .log.system_table import SystemTable
from .memory.learner import Memory
from .records.attachments import Attachments
from .retention.cleanup import Retention
from .retention.purge import Holders, Purger
from .retention.trash import Trash
from .rpc.connection import Connection
from .rpc.subscriptions import Subscriptions
from .runtime.config import LiveConfig
from .sessions.generations import Generations
from .sessions.index_file import Index
from .sessions.loader import Sessions
from .sessions.timers import Timers


class Services:
    """The caller holds the store's lock."""

    def __init__(self, locations: Locations, backend: Backend, config: LiveConfig, environ: Mapping[str, str]) -> None:
        self.backend = backend
        self.locations, self.config, self.environ = locations, config, environ
        self.under_systemd = "NOTIFY_SOCKET" in environ or "LISTEN_FDS" in environ
        self.started_at = times.now()
        self.stopping = asyncio.Event()

        cache = locations.home / "cache"
        self.was_stopped_cleanly = clean_stop.take(locations.home, backend.area("sessions"))
        self.sessions = Sessions(backend, Catalog(cache / "catalog.sqlite"), lambda: config.current.settings)
        self.is_trusting = self.was_stopped_cleanly and self.sessions.trust_the_catalog()
        self.timers = Timers(self.sessions)
        self.index = Index(self.sessions, index_file.path_in(locations.home), self.is_trusting)
        self.summaries = Summaries(self.sessions, NoteFiles(cache / "notes"), environ)
        self.tokenizers = Tokenizers()
        self.search = Search(self.sessions, cache / "search.sqlite")
        self.compactor = Compactor(self.sessions, self.summaries)
        self.trash = Trash(self.sessions, backend)
        self.sync = sync = TranscriptSync(self.sessions, self.trash, cache)
        self.importer = Importer(self.sessions, sync, cache)
        system = backend.area("system")
        self.follower = Follower(self.sessions, sync, FollowList(SystemLog(system, "follow")))
        self.resumer = Resumer(self.sessions, sync, self.summaries)
        self.threads = SystemTable(SystemLog(system, "threads"), ThreadSet, lambda event: event.name)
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

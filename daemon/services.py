"""The daemon's parts, wired together."""

import asyncio
from collections.abc import Mapping

from ..protocol import times
from ..protocol.locations import Locations
from ..storage.catalog import Catalog
from ..storage.files import FileStore
from ..storage.note_files import NoteFiles
from .compactor import Compactor
from .importer import Importer
from .index import Index
from .live_config import LiveConfig
from .search import Search
from .sessions import Sessions
from .subscriptions import Subscriptions
from .summaries import Summaries
from .timers import Timers
from .tokenizers import Tokenizers


class Services:
    """The caller holds the store's lock."""

    def __init__(self, locations: Locations, config: LiveConfig, environ: Mapping[str, str]) -> None:
        self.locations, self.config = locations, config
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
        self.importer = Importer(self.sessions, cache)
        self.subscriptions = Subscriptions()
        self.sessions.listeners.append(self.subscriptions.publish)
        config.on_change = self.timers.recheck

"""The daemon's parts wired together, and its life from start to stop."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..protocol import text
from ..protocol.config import Decoder
from ..protocol.errors import Invalid
from ..protocol.locations import Locations, locate
from ..storage import home
from ..storage.claim import Claim
from ..storage.compaction import NoteFiles
from ..storage.hooks import SecretPlaceFiles
from ..storage.log.admin import LogAdmin
from ..storage.log.backends import open_backend, postgres_backend
from ..storage.log.store import LogStore
from ..storage.memory.index import MemoryIndex
from ..storage.search.fulltext import FullTextIndex
from ..storage.sessions import clean_stop
from ..storage.sqlite_support import check_sqlite
from ..storage.usage.index import UsageIndex
from .actions.commands import Launcher
from .actions.delivery import Delivery
from .actions.problems import ProblemReporter
from .actions.runner import ActionRunner
from .admin.backups import Backups
from .admin.methods import ConfigMethod, DaemonMethods, StoreMethods
from .admin.store_choice import StoreChoice
from .agents.follow_list import FollowList
from .agents.follower import Follower
from .agents.handoff import HandoffBuilder
from .agents.methods import FollowMethods, ResumeMethod
from .agents.prebuilder import Prebuilder
from .agents.rereader import Rereader
from .agents.resumer import Resumer
from .agents.sync import TranscriptSync
from .cluster.erasures import Erasures
from .cluster.membership import Membership
from .cluster.shared_feed import SharedFeed
from .cluster.upkeep import Upkeep
from .compaction.compactor import Compactor
from .compaction.methods import CompactMethod, HandoverMethod
from .compaction.summaries import Summaries
from .context.agent_views import AgentViews
from .context.builder import ContextBuilder
from .context.methods import ContextMethod
from .context.sent import SentContexts
from .context.tokenizers import Tokenizers
from .embeddings.embedder import Embedder
from .embeddings.memory_vectors import MemoryVectors
from .embeddings.session_vectors import SessionVectors
from .forecast import ForecastMethod
from .hooks.methods import HookMethods
from .hooks.preparer import Preparer
from .hooks.recaps import Recaps
from .hooks.reminders import Reminders
from .hooks.secrets import SessionSecrets
from .imports.conversations import ConversationStorer
from .imports.importer import Importer
from .index.indexer import Indexer
from .log.announcer import LocalAnnouncer
from .log.change_feed import ChangeFeed
from .log.system_logs import SystemLogs
from .memory import engine
from .memory.eraser import MemoryEraser
from .memory.items import MemoryItems
from .memory.learner import Learner
from .memory.methods import MemoryMethods
from .memory.recall import MemoryRecall
from .metrics import MetricsMethod
from .plugins.contexts import LayoutMethod
from .plugins.history import HistoryMethods
from .plugins.turns import TurnMethod
from .pulls.arrivals import Arrivals
from .pulls.copies import Copies
from .pulls.marks import Marks
from .pulls.methods import PullMethods
from .pulls.offers import OfferMethods
from .records.attachments import Attachments
from .records.briefs import Briefs
from .records.decisions import Decisions
from .records.items import Items
from .records.methods.assemblies import AssemblyMethods
from .records.methods.briefs import BriefMethod
from .records.methods.checkpoints import CheckpointMethods
from .records.methods.delegations import DelegationMethods
from .records.methods.records import RecordMethods
from .records.methods.threads import ThreadMethods
from .records.todos import AgentTodos
from .retention.cleanup import Cleaner
from .retention.leftovers import Leftovers
from .retention.methods import CleanupMethod, PurgeMethod, TrashMethods
from .retention.purge import Purger
from .retention.selection import SelectionMethods
from .retention.sparing import Sparing
from .retention.tombstones import Tombstones
from .retention.traces import TraceEraser
from .retention.trash import Trash
from .retention.trash_log import TrashLog
from .rpc import takeover
from .rpc.dispatch import Dispatcher
from .rpc.request_counts import RequestCounts
from .rpc.server import Server
from .rpc.sockets import Listeners
from .rpc.subscriptions import Subscriptions
from .runtime import systemd
from .runtime.config import LiveConfig
from .runtime.health import Health
from .runtime.heap import HeapTrimmer
from .runtime.run_record import RunRecord
from .runtime.scheduler import Scheduler
from .runtime.store_guard import StoreGuard
from .runtime.stray_daemon import refuse_beside_stray_daemon
from .runtime.worker import Workers
from .search.finder import Finder
from .search.footprints import FootprintMethod, WorkFinder
from .search.methods import SearchMethods
from .search.recall import SessionRecall
from .sessions.admission import Admission
from .sessions.generations import Generations
from .sessions.index_file import IndexFileWriter
from .sessions.loader import SessionLoader
from .sessions.locks import Locks
from .sessions.methods.append import AppendMethod
from .sessions.methods.bindings import BindingMethods
from .sessions.methods.fork import ForkMethod
from .sessions.methods.provenance import ProvenanceMethod
from .sessions.methods.queries import QueryMethods
from .sessions.methods.reads import ReadMethods
from .sessions.methods.rewind import RewindMethod
from .sessions.methods.updates import UpdateMethods
from .sessions.reader import SessionReader
from .sessions.scanner import Scanner
from .sessions.tails import Tails
from .sessions.timers import Timers, log_transitions
from .sessions.writer import SessionWriter
from .usage.methods import UsageMethod
from .usage.price_list import PriceList

logger = logging.getLogger(__name__)


class ClusterParts(NamedTuple):
    """The workers that a daemon has only where several hosts share its store."""

    membership: Membership
    feed: SharedFeed
    upkeep: Upkeep
    erasures: Erasures


class App:
    """Every part of the daemon, each made with the parts that it uses. No part is ever given the `App`.

    A feature's `_make_…` makes its parts, and adds its handlers. A worker is also named in `start`.
    """

    def __init__(
        self,
        locations: Locations,
        environ: Mapping[str, str],
        config: LiveConfig,
        admin: LogAdmin,
        store: LogStore,
        guard: StoreGuard,
        was_stopped_cleanly: bool,
    ) -> None:
        self.locations = locations
        self.environ = environ
        self.config = config
        self.admin = admin
        self.store = store
        self.guard = guard
        self.catalog = store.catalog
        self.cache_folder = locations.home / "cache"
        # Set to have the daemon stop.
        self.shutdown = asyncio.Event()
        self.health = Health()
        self.run_record = RunRecord(locations.home)
        self.workers = Workers(self.health, self.shutdown)
        self.scheduler = Scheduler()
        self.heap_trimmer = HeapTrimmer(self.scheduler)
        self.feed = ChangeFeed()
        self.system_logs = SystemLogs(store, admin, is_after_crash=not was_stopped_cleanly)
        self._handlers: list[object] = []

        self._make_sessions(was_stopped_cleanly)
        self._make_compaction()
        self._make_search()
        self._make_memory()
        self._make_usage()
        self._make_context()
        self._make_agents()
        self._make_hooks()
        self._make_records()
        self._make_plugins()
        self._make_session_methods()
        self._make_imports()
        self._make_retention()
        self._make_cluster()
        self._make_admin()
        self._make_actions()
        self._make_rpc()

    def _add_handlers(self, *handlers: object) -> None:
        self._handlers += handlers

    def _make_sessions(self, was_stopped_cleanly: bool) -> None:
        """The paths by which every feature reads, writes and deletes sessions."""
        locks = Locks(self.store.cluster.leases if self.store.cluster else None)
        self.compacting_ids: set[str] = set()
        self.tombstones = Tombstones(self.system_logs)
        self.trash_log = TrashLog(self.store, self.admin, self.system_logs, self.tombstones)
        self.loader = SessionLoader(
            self.store, self.admin, self.config, self.feed, locks, self.compacting_ids, on_lost=self.trash_log.note_loss
        )
        self.reader = SessionReader(self.store, self.loader, locks, self.config)
        self.writer = SessionWriter(self.store, self.loader, locks, self.feed)
        self.trash = Trash(self.store, self.admin, self.reader, self.writer, self.trash_log, self.tombstones)
        self.scanner = Scanner(self.store, self.loader, locks, self.scheduler, self.shutdown, was_stopped_cleanly)
        self.index_file = IndexFileWriter(
            self.catalog, self.feed, self.locations.home, self.scanner.trusts_catalog, self.heap_trimmer.note_activity
        )
        self.heap_trimmer.before_trim(self.catalog.release_memory)
        self.timers = Timers(
            self.catalog, self.writer, self.config, self.scheduler, self.feed, self.index_file.mark_behind
        )
        self.follow_list = FollowList(self.system_logs)
        self.generations = Generations(self.system_logs)
        self.sent_contexts = SentContexts()
        self.admission = Admission(
            self.config, self.generations, self.sent_contexts, self.follow_list.is_followed_anywhere
        )
        self.feed.on_change(log_transitions)

    def _make_compaction(self) -> None:
        self.summaries = Summaries(self.reader, NoteFiles(self.cache_folder / "notes"), self.environ, self.feed)
        self.compactor = Compactor(
            self.catalog, self.reader, self.writer, self.config, self.summaries, self.timers, self.compacting_ids
        )
        self._add_handlers(CompactMethod(self.reader, self.compactor), HandoverMethod(self.reader, self.summaries))

    def _make_search(self) -> None:
        self.search_index = FullTextIndex(self.cache_folder / "search.sqlite")
        self.search_indexer = Indexer(self.search_index, self.catalog, self.reader, self.feed)
        self.heap_trimmer.before_trim(self.search_indexer.release_memory)
        self.work_finder = WorkFinder(self.catalog, self.search_indexer)
        self._add_handlers(FootprintMethod(self.catalog, self.reader, self.search_indexer))
        self.embedder = Embedder(self.config)
        self.session_vectors = SessionVectors(
            self.cache_folder / "vectors.sqlite", self.embedder, self.catalog, self.reader, self.feed
        )
        self.heap_trimmer.before_trim(self.session_vectors.release_memory)
        self.finder = Finder(self.reader, self.search_indexer, self.embedder, self.session_vectors)
        self.session_recall = SessionRecall(self.search_indexer, self.embedder, self.session_vectors)
        self._add_handlers(SearchMethods(self.catalog, self.reader, self.finder, self.session_recall, self.work_finder))

    def _make_memory(self) -> None:
        index = MemoryIndex(self.cache_folder / "memory.sqlite")
        logged_memory = engine.LoggedMemory(self.system_logs.open(engine.LOG_NAME), index)
        self.memory = MemoryItems(logged_memory, self.config, self.writer.locks)
        self.memory_vectors = MemoryVectors(self.embedder, logged_memory)
        self.memory_recall = MemoryRecall(self.memory.engine, self.embedder, self.memory_vectors, self.config)
        self.trace_eraser = TraceEraser(
            self.locations.home, self.config, self.store, self.admin, self.memory.engine, self.feed
        )
        self.learner = Learner(
            self.memory, self.catalog, self.reader, self.writer, self.summaries, self.timers, self.scheduler, self.feed
        )
        self.memory_eraser = MemoryEraser(
            self.admin, self.memory.engine, self.trace_eraser, self.trash.lock, self.learner.has_withdrawn
        )
        notes_folder = home.notes_folder(self.locations.home)
        self._add_handlers(
            MemoryMethods(
                self.memory,
                self.memory_recall,
                self.learner,
                self.memory_eraser,
                self.catalog,
                self.reader,
                notes_folder,
            )
        )

    def _make_usage(self) -> None:
        index = UsageIndex(self.cache_folder / "usage.sqlite")
        self.usage_indexer = Indexer(index, self.catalog, self.reader, self.feed, waits_for_lull=True)
        self.heap_trimmer.before_trim(self.usage_indexer.release_memory)
        self.price_list = PriceList(self.config)
        self._add_handlers(
            UsageMethod(self.catalog, self.reader, self.usage_indexer, self.price_list, self.work_finder)
        )

    def _make_context(self) -> None:
        tokenizers = Tokenizers()
        self.health.add(tokenizers.problems)
        self.context_builder = ContextBuilder(
            self.reader,
            self.config,
            self.summaries,
            self.session_recall,
            self.memory_recall,
            self.learner,
            tokenizers,
            AgentViews(self.feed),
            home.notes_folder(self.locations.home),
        )
        self._add_handlers(ContextMethod(self.reader, self.writer, self.context_builder, self.sent_contexts))

    def _make_agents(self) -> None:
        self.sync = TranscriptSync(
            self.catalog, self.reader, self.writer, self.config, self.trash, self.tombstones, self.cache_folder
        )
        self.prebuilder = Prebuilder(self.catalog, self.config, self.cache_folder)
        self.follower = Follower(
            self.follow_list,
            self.sync,
            self.catalog,
            self.tombstones,
            self.scheduler,
            self.prebuilder,
            self.search_indexer,
        )
        self.rereader = Rereader(
            self.catalog, self.reader, self.sync.corrector, self.follow_list, self.scheduler, self.cache_folder
        )
        resumer = Resumer(self.reader, self.writer, self.sync, HandoffBuilder(self.reader, self.config, self.summaries))
        self._add_handlers(
            FollowMethods(self.follow_list, self.follower, self.catalog, self.locations.home, self.environ),
            ResumeMethod(self.catalog, self.reader, self.writer, resumer, self.follow_list, self.environ),
        )

    def _make_hooks(self) -> None:
        self.secrets = SessionSecrets(self.reader, SecretPlaceFiles(self.cache_folder / "secret_places"), self.feed)
        self.preparer = Preparer(self.reader, self.config, self.summaries, self.secrets, self.feed)
        user_home = Path(self.environ.get("HOME") or Path.home())
        recaps = Recaps(self.catalog, self.reader, self.secrets, self.preparer, user_home)
        self._add_handlers(
            HookMethods(
                self.catalog,
                self.reader,
                self.config,
                self.follower,
                self.tombstones,
                Reminders(self.reader, self.summaries, self.preparer),
                recaps,
                self.preparer,
            )
        )

    def _make_records(self) -> None:
        items = Items(self.catalog, self.reader, self.writer)
        self.briefs = Briefs(self.catalog, self.reader, self.config, self.summaries)
        self.attachments = Attachments(self.reader, self.writer)
        self._add_handlers(
            self.attachments,
            AssemblyMethods(self.catalog, self.reader, items),
            BriefMethod(self.catalog, self.reader, self.writer, items, self.briefs),
            CheckpointMethods(self.reader, self.writer),
            DelegationMethods(self.catalog, self.reader, items, self.admission),
            RecordMethods(
                self.catalog,
                self.reader,
                items,
                Decisions(self.catalog, self.reader, self.writer, items),
                AgentTodos(self.catalog, self.reader, self.search_indexer),
            ),
            ThreadMethods(self.catalog, self.system_logs),
        )

    def _make_plugins(self) -> None:
        self._add_handlers(
            TurnMethod(self.catalog, self.reader, self.writer, self.config, self.sync, self.compactor),
            LayoutMethod(self.reader, self.writer, self.config, self.context_builder, self.briefs),
            HistoryMethods(self.catalog, self.reader, self.finder, self.secrets),
        )

    def _make_session_methods(self) -> None:
        self._add_handlers(
            AppendMethod(
                self.catalog, self.reader, self.writer, self.config, self.admission, self.briefs, self.compactor
            ),
            BindingMethods(
                self.catalog, self.reader, self.writer, self.admission, self.sync, self.compactor, self.trash
            ),
            ForecastMethod(self.catalog, self.config, self.timers, self.trash_log, self.tombstones),
            ForkMethod(self.catalog, self.reader, self.writer),
            ProvenanceMethod(self.reader, self.generations),
            QueryMethods(
                self.catalog, self.reader, self.config, self.timers, self.admission, self.trash_log, self.work_finder
            ),
            ReadMethods(self.reader, Tails(self.feed)),
            RewindMethod(self.catalog, self.reader, self.writer, self.admission),
            UpdateMethods(self.catalog, self.reader, self.writer, self.compactor),
        )

    def _make_imports(self) -> None:
        storer = ConversationStorer(self.catalog, self.reader, self.writer, self.config, self.trash)
        self._add_handlers(Importer(self.reader, self.sync, self.prebuilder, storer, self.cache_folder))
        marks = Marks(self.system_logs, self.trash_log)
        copies = Copies(self.catalog, self.reader, self.tombstones, marks)
        arrivals = Arrivals(self.reader, self.writer, storer, copies, marks, self.cache_folder)
        self._add_handlers(
            OfferMethods(self.catalog, self.reader, self.loader.problems),
            PullMethods(self.reader, copies, marks, arrivals),
        )

    def _make_admin(self) -> None:
        folder = self.locations.home
        self.health.add(StoreChoice(folder, self.admin, self.config).problems)
        daemon_methods = DaemonMethods(
            self.locations,
            self.environ,
            self.admin,
            self.cluster.membership if self.cluster else None,
            self.catalog,
            self.scanner,
            self.config,
            self.timers,
            self.follow_list,
            self.health,
            self.run_record,
            self.shutdown,
        )
        self._add_handlers(
            self.backups,
            daemon_methods,
            ConfigMethod(self.config, self.catalog, self.reader),
            StoreMethods(self.catalog, self.timers, folder, self.admin),
        )

    def _make_retention(self) -> None:
        folder = self.locations.home
        self.backups = Backups(folder, self.store, self.admin, self.system_logs, self.trash.lock)
        leftovers = Leftovers(self.catalog, self.reader, self.trash_log, self.backups)
        self.purger = Purger(
            self.store, self.admin, self.trash, self.trash_log, self.learner, leftovers, self.trace_eraser
        )
        sparing = Sparing(self.catalog, self.config)
        self.cleaner = Cleaner(
            self.catalog,
            self.admin,
            self.config,
            sparing,
            self.trash,
            self.trash_log,
            self.tombstones,
            self.purger,
            self.scheduler,
        )
        self.health.add(self.trash.problems)
        self.health.add(self.purger.problems)
        self.health.add(self.trash_log.problems)
        self._add_handlers(
            TrashMethods(self.reader, self.trash, self.trash_log, self.follow_list, self.follower, self.sync),
            PurgeMethod(self.reader, self.trash_log, self.tombstones, self.purger, folder),
            CleanupMethod(self.learner, self.cleaner),
            SelectionMethods(
                self.catalog, self.reader, self.writer, self.timers, self.learner, self.admission, sparing, self.trash
            ),
        )

    def _make_cluster(self) -> None:
        self.cluster: ClusterParts | None = None
        if cluster := self.store.cluster:
            self.cluster = ClusterParts(
                Membership(cluster, self.config, self.follow_list, self.shutdown),
                SharedFeed(self.store, cluster.changes, self.feed),
                Upkeep(
                    cluster, self.catalog, self.reader, self.scheduler, self._finish_intents, self._has_failed_deleting
                ),
                Erasures(cluster, self.trace_eraser),
            )
            for listener in (self.scanner.verify_soon, self.timers.wake, self.learner.wake):
                self.cluster.membership.on_recovery(listener)

    def _make_actions(self) -> None:
        self.reporter = ProblemReporter(
            self.system_logs, self.health, self.run_record.unclean_stop, self.config, self.scheduler, self.feed
        )
        launcher = Launcher(self.locations, self.environ)
        disagreeing_hosts = self.cluster.membership.hosts_with_other_settings if self.cluster else list[str]
        delivery = Delivery(self.catalog, self.reader, self.writer, self.reporter, launcher, disagreeing_hosts)
        self.actions = ActionRunner(self.catalog, delivery, self.reporter, self.config, self.scheduler, self.feed)

    def _make_rpc(self) -> None:
        announcer = self.cluster.feed if self.cluster else LocalAnnouncer(self.feed, self.locations.home)
        self.subscriptions = Subscriptions(self.reader, announcer)
        requests = RequestCounts()
        self._add_handlers(self.subscriptions, MetricsMethod(self.catalog, self.feed, self.health, requests))
        self.dispatcher = Dispatcher(self.locations.home, self._handlers, self.guard.check, requests)

    async def start(self, listeners: Listeners) -> None:
        """Begin to serve. Each group of workers goes on until the groups after it have stopped."""
        await self.follow_list.load()
        if self.cluster:
            await self.cluster.membership.begin()
            await self.cluster.feed.begin()
            self.workers.start(self.cluster.membership)

        self.heap_trimmer.note_activity()
        self.feed.on_change(lambda _session, _lines: self.heap_trimmer.note_activity())
        on_disconnect = [self.subscriptions.drop, self.attachments.interrupt_all_of]
        server = Server(listeners, self.dispatcher, self.heap_trimmer.note_activity, on_disconnect)

        self.workers.start(systemd.Watchdog(self.environ), self.guard, self.run_record)
        serving = self.workers.start(server)
        # What is left may wait for a rebuild, which is no part of the time that systemd allows for a start.
        systemd.notify(self.environ, "READY=1")
        with self.dispatcher.holding_requests():
            if self.store.cluster is None or await self.store.cluster.has_intents():
                await self._finish_intents()
            else:
                # Its lock may be another host's for long, so requests do not wait for this.
                self.learner.has_withdrawn.set()

        # Those that only follow the logs, and so see the last write.
        self.workers.start(self.subscriptions, self.search_indexer, self.index_file)
        self.workers.start(self.usage_indexer, self.price_list)
        # It writes, and requests wait for it.
        self.workers.start(self.learner)
        # These use memory's index, which the learner closes.
        self.workers.start(self.embedder, self.session_vectors, self.memory_vectors)
        if self.cluster:
            self.workers.start(self.cluster.feed, self.cluster.upkeep, self.cluster.erasures)
        # Following and imports wait for it.
        self.workers.start(self.prebuilder)
        # Those that start work.
        self.workers.start(
            self.config,
            self.scheduler,
            self.system_logs,
            self.scanner,
            self.timers,
            self.compactor,
            self.attachments,
            self.follower,
            self.rereader,
            self.preparer,
            self.cleaner,
            self.memory_eraser,
            self.actions,
            self.reporter,
            joining=serving,
        )

    async def _finish_intents(self) -> None:
        """Finish any deleting that was cut short."""
        async with self.trash.lock:
            await self.trash.resume()
            await self.purger.resume()
        await self.memory_eraser.resume()

    def _has_failed_deleting(self) -> bool:
        return any(part.problems() for part in (self.trash, self.purger, self.memory_eraser))

    def are_caches_current(self) -> bool:
        """Whether the next start may take the catalog and sessions.json as they are."""
        is_whole = self.catalog.is_current and self.catalog.generation == 0
        return is_whole and not self.index_file.problems() and not self.admin.is_shared


@asynccontextmanager
async def running(
    environ: Mapping[str, str], replaces: int | None = None, decode_config: Decoder = text.decode
) -> AsyncGenerator[App]:
    """Serve while the block runs, and stop cleanly after it. `replaces` is the pid of a daemon to take over from."""
    check_sqlite()
    locations = locate(environ)
    config = LiveConfig(locations.config, environ, decode_config)
    taken = {} if replaces is None else takeover.take_over(locations, replaces)
    with ExitStack() as stack:
        claim = stack.enter_context(Claim(locations))
        refuse_beside_stray_daemon(locations)
        if config.defaults.postgres_url:
            # A purge opens a former database, and by then an upgrade may have replaced the code's files.
            with suppress(Invalid):
                postgres_backend()
        admin = stack.enter_context(
            closing(open_backend(config.defaults.store, locations.home, config.defaults.postgres_url))
        )
        admin.prepare()
        for path in admin.anchors():
            claim.anchor(path)
        home.write_marker(locations.home, admin.kind)
        listeners = stack.enter_context(closing(Listeners(locations, environ, taken)))
        was_stopped_cleanly = clean_stop.take_marker(locations.home, admin)
        store = stack.enter_context(closing(admin.open_store()))

        guard = StoreGuard(claim, admin, listeners.restore)
        app = App(locations, environ, config, admin, store, guard, was_stopped_cleanly)
        if replaces is not None:
            await asyncio.sleep(takeover.SUBSCRIBERS_SECONDS)
        await app.start(listeners)
        # Only now: until the block begins, a signal to stop ends the process at once.
        app.run_record.note_start()
        logger.info("serving %s at %s, pid %d", locations.home, locations.socket, os.getpid())
        try:
            yield app
        finally:
            systemd.notify(environ, "STOPPING=1")
            await app.workers.stop()
            if app.are_caches_current():
                store.close()
                clean_stop.leave_marker(locations.home, admin)
            app.run_record.note_clean_stop()
            logger.info("stopped")

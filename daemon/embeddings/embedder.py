"""The model that the settings ask for, and the worker processes that run it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from importlib import invalidate_caches
from importlib.util import find_spec

from ...protocol.errors import DaemonStopping, Invalid, Unavailable
from ...storage.embeddings import encoder
from ...storage.embeddings.model import Model
from ...storage.embeddings.vectors import Embedding
from ..runtime.config import LiveConfig
from ..runtime.health import Problem
from ..runtime.process_pool import ProcessPool
from ..runtime.worker import wait_for_any

logger = logging.getLogger(__name__)

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_NICENESS = 10
# Loading the model takes a hundred times as long as a query, so a process stays for the next one.
_IDLE_SECONDS = 120
# After so long, a query is answered by its words alone.
_QUERY_TIMEOUT_SECONDS = 5
_QUERY_CHARACTERS = 2000
# The wait after a failure doubles from the first to the last of these.
FIRST_RETRY_SECONDS = 30
_LONGEST_RETRY_SECONDS = 3600
_FAILURE = "search goes by words alone"

Embed = Callable[[Model, Sequence[Sequence[str]]], Awaitable[list[Embedding] | None]]


class Embedder:
    """The service that makes vectors. As a worker, it loads the model whenever the settings name another."""

    def __init__(self, config: LiveConfig) -> None:
        self._config = config
        self._loading = ProcessPool(encoder.load_model)
        self._background = ProcessPool(encoder.embed, niceness=_NICENESS, idle_seconds=_IDLE_SECONDS)
        # A query has a process of its own, so that it waits behind no batch.
        self._foreground = ProcessPool(encoder.embed, idle_seconds=_IDLE_SECONDS)
        # The value of `embeddings_model` that is in force, or None while embeddings are off.
        self._source = self._wanted_source()
        # None while it is off, being loaded, or has failed.
        self.model: Model | None = None
        self._failure: str | None = None
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._has_changed = asyncio.Event()
        self._listeners: list[Callable[[], None]] = []
        config.on_change(self._follow_settings)

    @property
    def is_working(self) -> bool:
        """Whether there is a model, or is about to be one."""
        return self._source is not None and self._failure is None

    def check_is_working(self) -> None:
        if self._source is None:
            raise Invalid('mode: search by meaning is off; set embeddings = "local" in config.toml')
        if self._failure:
            raise Invalid(f"mode: there is no search by meaning, since {self._failure}")

    def on_ready(self, listener: Callable[[], None]) -> None:
        """It is called each time a model has been loaded."""
        self._listeners.append(listener)

    async def embed(self, model: Model, texts: Sequence[Sequence[str]]) -> list[Embedding] | None:
        """Embed texts at low priority, each given as its passages. None if the model has failed."""
        return await self._embed(self._background.run, model, texts)

    async def embed_now(self, model: Model, texts: Sequence[Sequence[str]]) -> list[Embedding] | None:
        """As `embed`, for a caller who waits. It is also None if it takes too long."""
        try:
            return await asyncio.wait_for(self._embed(self._foreground.run, model, texts), _QUERY_TIMEOUT_SECONDS)
        except TimeoutError:
            return None

    async def embed_query(self, model: Model, query: str) -> Embedding | None:
        embeddings = await self.embed_now(model, [[query[:_QUERY_CHARACTERS]]])
        return embeddings[0] if embeddings else None

    async def _embed(self, run: Embed, model: Model, texts: Sequence[Sequence[str]]) -> list[Embedding] | None:
        try:
            return await run(model, texts)
        except DaemonStopping:
            return None
        except Unavailable as error:
            if model == self.model:
                self._fail(str(error))
                self._has_changed.set()
            return None

    async def run(self, stop: asyncio.Event) -> None:
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._keep_loaded())
            await stop.wait()
            # A download may take minutes.
            following.cancel()
        self.model = None
        for pool in (self._loading, self._background, self._foreground):
            await pool.close()

    def problems(self) -> list[Problem]:
        return [Problem(f"{_FAILURE}, since {self._failure}", gist=_FAILURE)] if self._failure else []

    def _wanted_source(self) -> str | None:
        settings = self._config.defaults
        return settings.embeddings_model if settings.embeddings == "local" else None

    def _follow_settings(self) -> None:
        source = self._wanted_source()
        if source != self._source:
            self._source = source
            self.model = None
            self._failure = None
            self._retry_seconds = FIRST_RETRY_SECONDS
            self._has_changed.set()

    async def _keep_loaded(self) -> None:
        while True:
            self._has_changed.clear()
            if self._source and not self.model:
                await self._load(self._source)
            if not self._failure:
                await self._has_changed.wait()
            if self._failure:
                await self._wait_to_retry()

    async def _wait_to_retry(self) -> None:
        """A change of the settings ends the wait."""
        self._has_changed.clear()
        if not await wait_for_any(self._has_changed, timeout=self._retry_seconds):
            self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)

    async def _load(self, source: str) -> None:
        try:
            await asyncio.to_thread(_check_extra)
            model = await self._loading.run(source)
        except (Unavailable, OSError) as error:
            if source == self._source:
                self._fail(str(error))
            return
        if source == self._source:
            logger.info("search by meaning uses %s", model.graph)
            self.model = model
            self._failure = None
            for listener in self._listeners:
                listener()

    def _fail(self, failure: str) -> None:
        if failure != self._failure:
            logger.error("%s, since %s", _FAILURE, failure)
        self.model = None
        self._failure = failure


def _check_extra() -> None:
    """It imports none of the libraries, and sees those that were installed since the daemon started."""
    invalidate_caches()
    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
        raise Unavailable(
            f"embeddings need the extra `semantic` (no module {missing[0]}); in a clone, `pip install '.[semantic]'`"
        )

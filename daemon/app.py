"""The daemon from start to stop."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncGenerator, Awaitable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from ..protocol.errors import SessiondError
from ..protocol.jsontext import Object
from ..protocol.locations import Locations, locate
from ..state.sessions.session import Session
from ..storage import home
from ..storage.sessions import clean_stop
from .rpc import dispatch
from .rpc.connection import Connection
from .rpc.handler import Call
from .rpc.server import Server, listening
from .runtime import systemd
from .runtime.config import LiveConfig
from .runtime.heap import Tidier
from .services import Services

log = logging.getLogger(__name__)


def _log_transitions(session: Session, lines: list[Object]) -> None:
    for line in lines:
        if line.get("type") == "state":
            log.info("%s: %s -> %s (%s)", session.id, line["from"], line["to"], line["reason"])


def _listeners(locations: Locations, environ: Mapping[str, str], stack: AsyncExitStack) -> list[socket.socket]:
    if inherited := systemd.inherited_socket(environ):
        listeners, path = [stack.enter_context(inherited)], Path(os.fsdecode(inherited.getsockname()))
    else:
        path = locations.socket
        # Two stores can be given one socket path, so the store's lock does not cover it.
        stack.enter_context(home.lock(path.with_suffix(".sock.lock"), f"the socket {path}"))
        listeners = [stack.enter_context(listening(path))]
    if path.resolve() != locations.spare_socket.resolve():
        # Not every file system can hold a socket.
        with suppress(OSError):
            listeners.append(stack.enter_context(listening(locations.spare_socket)))
    return listeners


async def _verify_later(services: Services) -> None:
    """For logs that were changed in place while the daemon was stopped. The first requests go first."""
    with suppress(TimeoutError):
        await asyncio.wait_for(services.stopping.wait(), 1)
        return
    await services.sessions.verify()


async def _mend_system_logs(services: Services) -> None:
    """Reading one sets aside what a crash left of a line. Until then, `doctor` would take that for damage."""
    for register in services.registers:
        with suppress(SessiondError, OSError):
            await register.latest()


@asynccontextmanager
async def running(environ: Mapping[str, str]) -> AsyncGenerator[Services]:
    """Serves while the block runs, and stops cleanly after it."""
    locations = locate(environ)
    config = LiveConfig(locations.config, environ)
    async with AsyncExitStack() as stack:
        stack.enter_context(home.claim(locations))
        backend = stack.enter_context(closing(home.BACKENDS[config.current.settings.store](locations.home)))
        backend.prepare()
        home.mark(locations.home, backend.kind)
        listeners = _listeners(locations, environ, stack)
        services = Services(locations, backend, config, environ)
        if services.elsewhere:
            log.warning("%s", services.elsewhere)
        stack.callback(services.sessions.catalog.close)
        services.sessions.listeners.append(_log_transitions)
        services.sessions.listeners.append((tidier := Tidier()).stir)
        tidier.stir()

        def answer(client: Connection, line: bytes | SessiondError) -> Awaitable[bytes | None]:
            tidier.stir()
            return dispatch.answer(Call(services, client), line)

        server = Server(answer, services.disconnected)
        await services.purger.resume()

        writers = [asyncio.create_task(part.run()) for part in (services.timers, services.follower, services.retention)]
        parts = (services.memory, services.index, services.search, config)
        memory, *others = (asyncio.create_task(part.run()) for part in parts)
        for task in (*writers, memory, *others):
            # Better to exit, and be restarted, than to serve on with a part missing.
            task.add_done_callback(lambda _: services.stopping.set())
        watchdog = asyncio.create_task(systemd.feed_watchdog(environ))
        for listener in listeners:
            await server.start(listener)
        log.info("serving %s at %s, pid %d", locations.home, locations.socket, os.getpid())
        systemd.notify(environ, "READY=1")
        if services.is_trusting:
            writers.append(asyncio.create_task(_verify_later(services)))
        if not services.was_stopped_cleanly:
            writers.append(asyncio.create_task(_mend_system_logs(services)))
        try:
            yield services
        finally:
            systemd.notify(environ, "STOPPING=1")
            config.stop()
            services.timers.stop()
            services.follower.stop()
            services.retention.stop()
            services.compactor.cancel_all()
            await services.attachments.stop()
            await server.stop()
            await services.compactor.finish()
            await asyncio.gather(*writers)
            services.memory.stop()
            await memory
            services.index.stop()
            services.search.stop()
            await asyncio.gather(*others)
            watchdog.cancel()
            if services.sessions.is_scanned and not (
                services.index.problem or services.sessions.catalog.cache.generation
            ):
                services.sessions.catalog.close()
                clean_stop.put(locations.home, services.sessions.store)
            log.info("stopped")

"""Running a function in worker processes, which have interpreters of their own and so can use other cores.

The standard library's pools would fork this threaded process, or keep a helper process alive beside an idle daemon.
"""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar, TypeVarTuple

from ...protocol.errors import DaemonStopping, Unavailable
from ...storage.claim import check_claims
from . import worker_process
from .child import environment_for_commands
from .worker_process import Reply, code_stamps

logger = logging.getLogger(__name__)
Arguments = TypeVarTuple("Arguments")
T = TypeVar("T")

IDLE_SECONDS = 3
# How many processes may die on one call, or while they start, before that is given up.
_ATTEMPTS = 3
_PROGRAM = f"import sys; from {worker_process.__name__} import serve; serve(int(sys.argv[1]))"


class WorkerDied(Unavailable):
    """The error of a call on which one process after another died. It is not tried in the daemon, which might too."""


class _Ended(Exception):
    """A process ended before it answered. The message says how."""


class _Job(NamedTuple):
    """A call that is to be made, and the future of its result."""

    arguments: tuple[Any, ...]
    future: Future[Any]


class _Process:
    """The daemon's end of one worker process. It inherits no open file but standard error."""

    def __init__(self, niceness: int) -> None:
        lifeline, self._lifeline = os.pipe()
        environ = environment_for_commands(os.environ) | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            # In a group of its own, it does not get the terminal's Ctrl-C.
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(lifeline)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[lifeline],
                env=environ,
                process_group=0,
            )
        except OSError:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._child.pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)

    def ask(self, request: object) -> Reply:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            return pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.kill()
            status = self._child.wait()
            raise _Ended(f"signal {-status}" if status < 0 else f"status {status}") from None

    @property
    def was_asked_to_end(self) -> bool:
        """As by systemd, which tells each process of a service that it stops."""
        return self._child.returncode == -signal.SIGTERM

    def kill(self) -> None:
        """Any thread may call it."""
        self._child.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._child:
            os.close(self._lifeline)
        self._child.wait()


class ProcessPool(Generic[*Arguments, T]):
    """Up to `size` processes that run one function. They start when there is work, and end when there is none.

    The function is one of a module's own, and a process imports that module, so it should import little. Arguments,
    results and errors are pickled, which holds the interpreter, so they should be of a bounded size.

    A call is made again if its process dies, and in a thread of the daemon if no process can be started. So the
    function must be safe to repeat. It never writes to the store, on which it has no claim.
    """

    def __init__(
        self, function: Callable[[*Arguments], T], size: int = 1, niceness: int = 0, idle_seconds: float | None = None
    ) -> None:
        """Make it as the daemon starts, while the files on the disk are those that the daemon has imported.

        `niceness` is by how much its processes give way to the daemon, as for `nice`. `idle_seconds` is how long one
        waits for more work, if that is not `IDLE_SECONDS`.
        """
        self._function: Callable[..., T] = function
        self._size = size
        self._niceness = niceness
        self._idle_seconds = idle_seconds
        self._own_code = code_stamps()
        # None tells a thread to end.
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._unfinished = 0
        # The threads that take jobs. Each has at most one process.
        self._threads: set[threading.Thread] = set()
        self._processes: dict[threading.Thread, _Process] = {}
        self._is_closed = False
        self._has_warned = False

    async def run(self, *arguments: *Arguments) -> T:
        """Give the function's result, or raise its error, or `WorkerDied`."""
        return await asyncio.wrap_future(self.submit(*arguments))

    def submit(self, *arguments: *Arguments) -> Future[T]:
        """As `run`, from any thread. Calls begin in the order in which they were submitted."""
        job = _Job(arguments, Future())
        with self._lock:
            self._check_open()
            if len(self._threads) < min(self._size, self._unfinished + 1):
                thread = threading.Thread(target=self._take_jobs, name="process pool", daemon=True)
                thread.start()
                self._threads.add(thread)
            self._unfinished += 1
            self._jobs.put(job)
        return job.future

    async def close(self) -> None:
        """End the processes now. Calls that are unfinished raise `DaemonStopping`."""
        with self._lock:
            self._is_closed = True
            threads = list(self._threads)
            for process in self._processes.values():
                process.kill()
            for _ in threads:
                self._jobs.put(None)
        for thread in threads:
            await asyncio.to_thread(thread.join)

    def _check_open(self) -> None:
        if self._is_closed:
            raise DaemonStopping("the daemon is stopping")

    # All that follows runs in the pool's threads.

    def _take_jobs(self) -> None:
        can_start = True
        try:
            while job := self._next_job():
                can_start = self._do(job, can_start)
                # Its arguments and its result may be large.
                del job
        finally:
            self._end_process()

    def _next_job(self) -> _Job | None:
        """None if this thread is to end."""
        while True:
            with suppress(Empty):
                return self._jobs.get(timeout=self._idle_seconds or IDLE_SECONDS)
            self._end_process()
            with self._lock:
                if self._jobs.empty():
                    self._threads.remove(threading.current_thread())
                    return None

    def _do(self, job: _Job, can_start: bool) -> bool:
        """Say whether a process is worth trying for the next job."""
        reply = None
        if job.future.set_running_or_notify_cancel():
            try:
                reply = self._call_in_process(job.arguments) if can_start else None
                if reply is None:
                    can_start = False
                    self._check_open()
                    reply = Reply(self._function(*job.arguments), None, [])
                # What was read by its path may be another store's.
                check_claims()
            except Exception as error:
                reply = Reply(None, error, [])
        # First, so that a caller's next job does not start another process.
        with self._lock:
            self._unfinished -= 1
        if reply and reply.error:
            job.future.set_exception(reply.error)
        elif reply:
            job.future.set_result(reply.result)
        return can_start

    def _call_in_process(self, arguments: tuple[Any, ...]) -> Reply | None:
        """None if no process can be started."""
        for _ in range(_ATTEMPTS):
            process = self._processes.get(threading.current_thread()) or self._start_process()
            if process is None:
                return None
            try:
                return self._ask(process, arguments)
            except _Ended as how:
                if not process.was_asked_to_end:
                    logger.warning("a worker process ended with %s; its work is done again", how)
        raise WorkerDied(f"{_ATTEMPTS} worker processes in a row died on the same work; see the daemon's log")

    def _ask(self, process: _Process, request: object) -> Reply:
        try:
            reply = process.ask(request)
        except Exception:
            self._end_process()
            self._check_open()
            raise
        for name, level, text in reply.messages:
            logging.getLogger(name).log(level, "%s", text)
        return reply

    def _start_process(self) -> _Process | None:
        reason = ""
        for _ in range(_ATTEMPTS):
            self._check_open()
            # A process would import the new files, or fail to.
            if not self._own_code.items() <= code_stamps().items():
                reason = "sessiond's files have been replaced since it started"
                break
            try:
                process = _Process(self._niceness)
                with self._lock:
                    self._processes[threading.current_thread()] = process
                if self._ask(process, self._function).result.items() <= self._own_code.items():
                    self._check_open()
                    return process
                reason = "they find other files of sessiond than the daemon has imported"
                self._end_process()
            except _Ended as how:
                reason = f"they end with {how}"
            except OSError as error:
                reason = str(error)
        if not self._has_warned:
            self._has_warned = True
            logger.warning("cannot start worker processes, so the daemon does their work itself: %s", reason)
        return None

    def _end_process(self) -> None:
        with self._lock:
            process = self._processes.pop(threading.current_thread(), None)
        if process:
            process.close()

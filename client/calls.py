"""The socket's methods as Python methods. Each has its signature, result and documentation from its declaration."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, get_args, get_type_hints, overload

from msgspec import Meta

from ..protocol import continuity, methods, upkeep
from ..protocol.methods import METHODS, Params

P = ParamSpec("P")
R = TypeVar("R")


class Blocks:
    """Marks a class whose calls return their results."""


class Awaits:
    """Marks a class whose calls are awaited."""


class _Caller(Protocol):
    def call(self, method: str, /, **params: Any) -> Any: ...


def description_in(hint: Any) -> str:
    own = [one.description for one in getattr(hint, "__metadata__", ()) if isinstance(one, Meta) and one.description]
    return own[-1] if own else "".join(description_in(inner) for inner in get_args(hint))


def _function(declared: Any, skipped: int, is_async: bool) -> Callable[..., Any]:
    method = next(method for method in METHODS.values() if method.params is declared)
    plain, annotated = get_type_hints(declared), get_type_hints(declared, include_extras=True)
    parameters = [one.replace(annotation=plain[one.name]) for one in inspect.signature(declared).parameters.values()][
        skipped:
    ]
    signature = inspect.Signature(parameters)

    def blocking(self: _Caller, *args: Any, **kwargs: Any) -> Any:
        return self.call(method.name, **signature.bind(*args, **kwargs).arguments)

    async def awaited(self: _Caller, *args: Any, **kwargs: Any) -> Any:
        return await blocking(self, *args, **kwargs)

    function: Any = awaited if is_async else blocking
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    function.__signature__ = inspect.Signature([own, *parameters], return_annotation=method.returns)
    described = "".join(f"\n    {one.name}: {description_in(annotated[one.name])}" for one in parameters)
    function.__doc__ = (
        f"{inspect.getdoc(declared)}\n" + f"\nArgs:{described}\n" * bool(parameters) + f"\nReturns {method.result}."
    )
    return function


class Call(Generic[P, R]):
    def __init__(self, declared: Callable[P, Params[R]], skipped: int = 0) -> None:
        self.declared = declared
        self._functions = [_function(declared, skipped, is_async) for is_async in (False, True)]

    def __set_name__(self, owner: type, name: str) -> None:
        for function in self._functions:
            function.__name__ = function.__qualname__ = name

    @overload
    def __get__(self, instance: Blocks, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, instance: Awaits, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self._functions[issubclass(owner, Awaits)].__get__(instance, owner)


def _of_session(declared: Callable[Concatenate[str, P], Params[R]]) -> Call[P, R]:
    any_declared: Any = declared
    return Call[P, R](any_declared, skipped=1)


class ClientCalls:
    """Every method that needs no connection of its own, with an underscore for its dot."""

    session_append = Call(methods.Append)
    session_rewind = Call(methods.Rewind)
    session_get = Call(methods.Get)
    session_describe = Call(methods.Describe)
    session_timeline = Call(methods.Timeline)
    session_resolve = Call(methods.Resolve)
    session_list = Call(methods.List)
    session_read = Call(methods.Read)
    session_log = Call(methods.Log)
    session_archive = Call(methods.Archive)
    session_restore = Call(methods.Restore)
    session_clear = Call(methods.Clear)
    session_title = Call(methods.Title)
    session_pin = Call(methods.Pin)
    session_configure = Call(methods.Configure)
    session_compact = Call(methods.Compact)
    session_recall = Call(methods.Recall)
    session_import = Call(methods.Import)
    session_fork = Call(methods.Fork)
    session_resume = Call(methods.Resume)
    context_build = Call(methods.BuildContext)
    search = Call(methods.Search)
    follow_add = Call(methods.Follow)
    follow_remove = Call(methods.Unfollow)
    follow_list = Call(methods.ListFollowed)
    binding_write = Call(methods.WriteBinding)
    binding_get = Call(methods.GetBinding)
    binding_list = Call(methods.ListBindings)
    binding_locate = Call(methods.Locate)
    binding_remove = Call(methods.RemoveBinding)
    record_add = Call(continuity.AddRecord)
    record_get = Call(continuity.GetRecord)
    record_list = Call(continuity.ListRecords)
    task_update = Call(continuity.UpdateTask)
    flag_list = Call(continuity.ListFlags)
    flag_review = Call(continuity.ReviewFlag)
    thread_set = Call(continuity.SetThread)
    thread_list = Call(continuity.ListThreads)
    session_checkpoint = Call(continuity.SaveCheckpoint)
    session_checkpoints = Call(continuity.ListCheckpoints)
    session_interrupt = Call(continuity.Interrupt)
    session_complete = Call(continuity.Complete)
    session_brief = Call(continuity.Brief)
    assembly_feedback = Call(continuity.GiveFeedback)
    assembly_list = Call(continuity.ListAssemblies)
    delegation_add = Call(continuity.Delegate)
    delegation_update = Call(continuity.UpdateDelegation)
    delegation_list = Call(continuity.ListDelegations)
    memory_remember = Call(continuity.Remember)
    memory_recall = Call(continuity.RecallMemory)
    memory_list = Call(continuity.ListMemory)
    memory_forget = Call(continuity.Forget)
    memory_notes = Call(continuity.ReadNotes)
    session_provenance = Call(continuity.Provenance)
    session_delete = Call(upkeep.Delete)
    session_undelete = Call(upkeep.Undelete)
    trash_list = Call(upkeep.ListTrash)
    store_purge = Call(upkeep.Purge)
    store_cleanup = Call(upkeep.Cleanup)
    store_backup = Call(upkeep.Backup)
    store_stats = Call(upkeep.Stats)
    daemon_status = Call(methods.DaemonStatus)
    daemon_config = Call(methods.DaemonConfig)
    daemon_reindex = Call(methods.Reindex)
    daemon_stop = Call(methods.Stop)


class SessionCalls:
    """The methods that are about one session, without that parameter."""

    context = _of_session(methods.BuildContext)
    rewind = _of_session(methods.Rewind)
    get = _of_session(methods.Get)
    describe = _of_session(methods.Describe)
    timeline = _of_session(methods.Timeline)
    log = _of_session(methods.Log)
    archive = _of_session(methods.Archive)
    restore = _of_session(methods.Restore)
    clear = _of_session(methods.Clear)
    title = _of_session(methods.Title)
    pin = _of_session(methods.Pin)
    configure = _of_session(methods.Configure)
    compact = _of_session(methods.Compact)
    recall = _of_session(methods.Recall)
    fork = _of_session(methods.Fork)
    resume = _of_session(methods.Resume)
    record = _of_session(continuity.AddRecord)
    checkpoint = _of_session(continuity.SaveCheckpoint)
    checkpoints = _of_session(continuity.ListCheckpoints)
    interrupt = _of_session(continuity.Interrupt)
    complete = _of_session(continuity.Complete)
    brief = _of_session(continuity.Brief)
    delegate = _of_session(continuity.Delegate)
    delegations = _of_session(continuity.ListDelegations)
    provenance = _of_session(continuity.Provenance)
    delete = _of_session(upkeep.Delete)
    undelete = _of_session(upkeep.Undelete)
